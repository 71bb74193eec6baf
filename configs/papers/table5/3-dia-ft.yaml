# Stage 1, then the chats, with one more encoder layer over the history as it was spoken.
extends: ../en-de.yaml
name: Dia-Transformer+FT
stages:
  - {name: intermediate, skip: true}
  - name: finetune
    context: {encoder: dia}
    losses: {ud: null, sd: null, ud_mono: null, sd_mono: null}
