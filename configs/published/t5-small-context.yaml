# Fine-tunes t5-small to continue from the earlier turns of a chat, English to German. It learns from
# WMT24's support chats, which are formal, and from half of MSCTD's film dialogues, which mostly are not.
# docs/context.md has the scores and the time, and docs/results.md says where the data is.
extends: t5-small-bcontrast.yaml
name: t5-small-context

data:
  train:
    - {format: wmt-chat, path: wmt24-chat/train.en-de.csv}
    - format: msctd
      path: msctd/en-de/image_index_train.txt
      files: {en: msctd/en-de/english_train.txt, de: msctd/en-de/german_train.txt}
      slice: [0, 0.5]
  valid:
    - {format: wmt-chat, path: wmt24-chat/valid.en-de.csv, slice: [0, 0.25]}
    - format: msctd
      path: msctd/en-de/image_index_dev.txt
      files: {en: msctd/en-de/english_dev.txt, de: msctd/en-de/german_dev.txt}
      slice: [0, 0.05]
  test: [{format: wmt-chat, path: wmt24-chat/test.en-de.csv}]
  msctd:
    - format: msctd
      path: msctd/en-de/image_index_test.txt
      files: {en: msctd/en-de/english_test.txt, de: msctd/en-de/german_test.txt}

stages:
  - name: finetune
    epochs: null
    steps: 1200
    context: {encoder: concat, turns: 3, dropout: 0.2}
    validate: {every: 300}
evaluate: {data: [test, msctd], before: false}
