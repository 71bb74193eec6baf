# No utterance discrimination on monolingual dialogues.
extends: ../en-de.yaml
name: w/o UD on mono
stages:
  - {name: intermediate, losses: {ud_mono: null}}
  - {name: finetune, losses: {ud_mono: null}}
