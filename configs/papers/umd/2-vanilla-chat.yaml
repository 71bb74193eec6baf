# Two encoders, adapted to the chats.
extends: ../umd.yaml
name: Vanilla Chat
stages:
  - {name: prewarm, skip: true}
