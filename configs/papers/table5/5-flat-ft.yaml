# Stage 1, then the chats, with the flat encoder and no auxiliary task.
extends: ../en-de.yaml
name: Flat-NCT+FT
stages:
  - {name: intermediate, skip: true}
  - name: finetune
    losses: {ud: null, sd: null, ud_mono: null, sd_mono: null}
