# No utterance discrimination on the source side of the chats.
extends: ../en-de.yaml
name: w/o UD on source chats
stages:
  - {name: finetune, losses: {ud: {sides: target}}}
