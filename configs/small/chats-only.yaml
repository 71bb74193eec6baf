# A very small model that learns from BConTrasT alone, in under a minute on one core.
# docs/results.md ensembles two of its seeds, and docs/performance.md serves it.
name: chats-only
languages: {source: en, target: de}

data:
  chat:  [{format: bcontrast, path: bcontrast/train.json}]
  valid: [{format: bcontrast, path: bcontrast/dev.json}]

vocabulary: {size: 2000}
model: {width: 64, ffn: 256, heads: 4, layers: 2, norm: pre, tie_output: true}
optimizer: {learning_rate: 0.005, warmup: 100, schedule: linear}
stages:
  - name: train
    steps: 1200
    batch: {tokens: 1024, shards: 1}
    losses:
      translate: {task: translate, data: chat}
evaluate: {data: valid}
