name: mmt-en-de
languages: {source: en, target: de}

data:
  news:
    - {format: parallel, files: {en: news.en.gz, de: news.de.gz}}
    - {format: tsv, path: deu.txt, columns: [en, de]}
  mono: [{format: dailydialog, path: "daily/*.txt", language: en}]
  chat: [{format: bcontrast, path: train.json}]
  test: [{format: synthetic, dialogues: 10}]

model: {preset: base}
optimizer: {warmup: 200}

stages:
  - name: pretrain
    steps: 2000
    batch: {tokens: 4096, shards: 8}
    losses:
      sent: {task: translate, data: news}
  - name: finetune
    steps: 500
    batch: {tokens: 4096, shards: 4}
    context: {encoder: flat, turns: 3}
    losses:
      nct: {task: translate, data: chat}
      ud: {task: utterance, data: [chat, mono], weight: 0.2, ramp: up}
    validate: {data: test, every: 250}

evaluate: {data: [test]}
