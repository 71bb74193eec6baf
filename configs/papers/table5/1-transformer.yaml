# Stage 1 alone.
extends: ../en-de.yaml
name: Transformer
stages:
  - {name: intermediate, skip: true}
  - {name: finetune, skip: true}
