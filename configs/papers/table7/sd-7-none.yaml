# No speaker discrimination at all.
extends: ../en-de.yaml
name: w/o SD
stages:
  - {name: intermediate, losses: {sd_mono: null}}
  - {name: finetune, losses: {sd: null, sd_mono: null}}
