# No utterance discrimination on the target side of the chats.
extends: ../en-de.yaml
name: w/o UD on target chats
stages:
  - {name: finetune, losses: {ud: {sides: source}}}
