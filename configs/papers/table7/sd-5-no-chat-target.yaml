# No speaker discrimination on the target side of the chats.
extends: ../en-de.yaml
name: w/o SD on target chats
stages:
  - {name: finetune, losses: {sd: {sides: source}}}
