# MSCTD's Chinese dialogues, which name no speakers.
extends: ../en-zh.yaml
name: Flat-NCT+MMT (authentic) w/o SD
stages:
  - {name: intermediate, losses: {ud_mono: {data: [taskmaster, msctd]}, sd_mono: null}}
  - {name: finetune, losses: {ud_mono: {data: [taskmaster, msctd]}, sd: null, sd_mono: null}}
