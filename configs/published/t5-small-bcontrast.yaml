# Fine-tunes t5-small on BConTrasT, English to German. docs/results.md has the scores and the time.
#
#   mmtctl data fetch bcontrast
#   mmtctl submit t5-small-bcontrast.yaml --data-dir . --local --output out
name: t5-small-bcontrast
languages: {source: en, target: de}
init: hf:google-t5/t5-small
trim_vocabulary: true
precision: bf16

data:
  train: [{format: bcontrast, path: bcontrast/train.json}]
  valid: [{format: bcontrast, path: bcontrast/dev.json}]
  test:  [{format: bcontrast, path: bcontrast/test1_corpus-with_gold_references.json}]
augment: {spans: 1, glossary: 0.05, noise: 0.05}

optimizer: {learning_rate: 0.001, warmup: 40, schedule: linear, clip: 1}
stages:
  - name: finetune
    epochs: 3
    batch: {tokens: 1024, shards: 1}
    dropout: 0
    freeze: [embeddings]
    losses:
      translate: {task: translate, data: train}
    validate: {data: valid, every: 150, average: 2}
evaluate: {data: test}
