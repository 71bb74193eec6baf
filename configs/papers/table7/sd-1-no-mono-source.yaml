# No speaker discrimination on monolingual dialogues in the source language.
extends: ../en-de.yaml
name: w/o SD on source mono
stages:
  - {name: intermediate, losses: {sd_mono: {sides: target}}}
  - {name: finetune, losses: {sd_mono: {sides: target}}}
