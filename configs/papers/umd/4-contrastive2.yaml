# Two encoders, adapted to both at once.
extends: ../umd.yaml
name: CONTRASTIVE2
stages:
  - {name: prewarm, skip: true}
  - {name: adapt, losses: {nct: {data: [chat, similar]}}}
