# No utterance discrimination on the chats.
extends: ../en-de.yaml
name: w/o UD on chats
stages:
  - {name: finetune, losses: {ud: null}}
