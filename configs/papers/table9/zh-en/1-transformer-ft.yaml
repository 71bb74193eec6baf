# Transformer+FT on the enlarged chats.
extends: 3-flat-mmt.yaml
name: Transformer+FT (BT)
stages:
  - {name: intermediate, skip: true}
  - {name: finetune, context: null, losses: {ud: null, ud_mono: null}}
