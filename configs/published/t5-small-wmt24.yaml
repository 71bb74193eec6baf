# Fine-tunes t5-small on the support chats of the WMT24 chat task, English to German.
# docs/results.md has the scores and the time, and says where the data is.
extends: t5-small-bcontrast.yaml
name: t5-small-wmt24

data:
  train: [{format: wmt-chat, path: wmt24-chat/train.en-de.csv}]
  valid: [{format: wmt-chat, path: wmt24-chat/valid.en-de.csv}]
  test:  [{format: wmt-chat, path: wmt24-chat/test.en-de.csv}]

stages:
  - {name: finetune, validate: {every: 300}}
