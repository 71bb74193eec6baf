# Taskmaster's dialogues, translated into Chinese, join the chats.
extends: ../../zh-en.yaml
name: Flat-NCT+MMT (BT) w/o SD
stages:
  - {name: intermediate, losses: {sd_mono: null}}
  - name: finetune
    losses:
      nct: {data: [chat, mono]}
      ud:  {data: [chat, mono]}
      sd: null
      sd_mono: null
