# No utterance discrimination at all.
extends: ../en-de.yaml
name: w/o UD
stages:
  - {name: intermediate, losses: {ud_mono: null}}
  - {name: finetune, losses: {ud: null, ud_mono: null}}
