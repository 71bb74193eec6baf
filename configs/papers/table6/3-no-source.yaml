# No monolingual dialogues in the source language.
extends: ../en-de.yaml
name: w/o source mono
stages:
  - {name: intermediate, losses: {ud_mono: {sides: target}, sd_mono: {sides: target}}}
  - {name: finetune, losses: {ud_mono: {sides: target}, sd_mono: {sides: target}}}
