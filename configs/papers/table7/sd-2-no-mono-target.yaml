# No speaker discrimination on monolingual dialogues in the target language.
extends: ../en-de.yaml
name: w/o SD on target mono
stages:
  - {name: intermediate, losses: {sd_mono: {sides: source}}}
  - {name: finetune, losses: {sd_mono: {sides: source}}}
