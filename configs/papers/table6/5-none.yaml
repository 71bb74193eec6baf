# No monolingual dialogues in either stage.
extends: ../en-de.yaml
name: w/o mono
stages:
  - {name: intermediate, losses: {ud_mono: null, sd_mono: null}}
  - {name: finetune, losses: {ud_mono: null, sd_mono: null}}
