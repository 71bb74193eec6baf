# Machine-translated Chinese dialogues, without speaker discrimination.
extends: ../en-zh.yaml
name: Flat-NCT+MMT (pseudo) w/o SD
stages:
  - {name: intermediate, losses: {sd_mono: null}}
  - {name: finetune, losses: {sd: null, sd_mono: null}}
