# Gate-Transformer+FT on the enlarged chats.
extends: 3-flat-mmt.yaml
name: Gate-Transformer+FT (BT)
stages:
  - {name: intermediate, skip: true}
  - {name: finetune, context: {encoder: gate}, losses: {ud: null, ud_mono: null}}
