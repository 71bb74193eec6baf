# No speaker discrimination on the source side of the chats.
extends: ../en-de.yaml
name: w/o SD on source chats
stages:
  - {name: finetune, losses: {sd: {sides: target}}}
