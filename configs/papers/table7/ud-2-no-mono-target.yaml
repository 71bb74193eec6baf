# No utterance discrimination on monolingual dialogues in the target language.
extends: ../en-de.yaml
name: w/o UD on target mono
stages:
  - {name: intermediate, losses: {ud_mono: {sides: source}}}
  - {name: finetune, losses: {ud_mono: {sides: source}}}
