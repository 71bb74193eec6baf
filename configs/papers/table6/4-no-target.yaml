# No monolingual dialogues in the target language.
extends: ../en-de.yaml
name: w/o target mono
stages:
  - {name: intermediate, losses: {ud_mono: {sides: source}, sd_mono: {sides: source}}}
  - {name: finetune, losses: {ud_mono: {sides: source}, sd_mono: {sides: source}}}
