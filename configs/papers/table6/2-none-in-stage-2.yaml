# No monolingual dialogues in stage 2, which goes on translating sentences.
extends: ../en-de.yaml
name: w/o mono in stage 2
stages:
  - {name: intermediate, losses: {ud_mono: null, sd_mono: null}}
