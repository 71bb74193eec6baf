# No speaker discrimination on monolingual dialogues.
extends: ../en-de.yaml
name: w/o SD on mono
stages:
  - {name: intermediate, losses: {sd_mono: null}}
  - {name: finetune, losses: {sd_mono: null}}
