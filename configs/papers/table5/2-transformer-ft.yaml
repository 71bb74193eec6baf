# Stage 1, then the chats as single sentences.
extends: ../en-de.yaml
name: Transformer+FT
stages:
  - {name: intermediate, skip: true}
  - name: finetune
    context: null
    losses: {ud: null, sd: null, ud_mono: null, sd_mono: null}
