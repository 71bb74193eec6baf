# One encoder, adapted to the chats.
extends: ../umd.yaml
name: PRIMARY
stages:
  - {name: prewarm, skip: true}
  - {name: adapt, context: null}
