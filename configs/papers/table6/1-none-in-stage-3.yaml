# No monolingual dialogues in stage 3.
extends: ../en-de.yaml
name: w/o mono in stage 3
stages:
  - {name: finetune, losses: {ud_mono: null, sd_mono: null}}
