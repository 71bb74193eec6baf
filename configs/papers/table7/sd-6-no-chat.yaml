# No speaker discrimination on the chats.
extends: ../en-de.yaml
name: w/o SD on chats
stages:
  - {name: finetune, losses: {sd: null}}
