# Stage 1, then the chats, with a context encoder behind gates.
extends: ../en-de.yaml
name: Gate-Transformer+FT
stages:
  - {name: intermediate, skip: true}
  - name: finetune
    context: {encoder: gate}
    losses: {ud: null, sd: null, ud_mono: null, sd_mono: null}
