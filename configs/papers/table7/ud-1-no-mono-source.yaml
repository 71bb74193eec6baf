# No utterance discrimination on monolingual dialogues in the source language.
extends: ../en-de.yaml
name: w/o UD on source mono
stages:
  - {name: intermediate, losses: {ud_mono: {sides: target}}}
  - {name: finetune, losses: {ud_mono: {sides: target}}}
