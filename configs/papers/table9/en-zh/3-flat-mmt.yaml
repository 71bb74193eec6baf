# MSCTD's Chinese dialogues, translated into English, join the chats.
extends: ../../en-zh.yaml
name: Flat-NCT+MMT (BT) w/o SD
data:
  back_translated: [{translate: msctd, with: {job: ../../zh-en.yaml, stage: pretrain}, clean: {max_words: 80}}]
stages:
  - {name: intermediate, losses: {sd_mono: null}}
  - name: finetune
    losses:
      nct: {data: [chat, back_translated]}
      ud:  {data: [chat, back_translated]}
      sd: null
      sd_mono: null
