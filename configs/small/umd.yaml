# The two-core stand-in for ../papers/umd.yaml. It shares the first stage of en-de.yaml.
extends: en-de.yaml
name: small-umd

data:
  news:    [{format: parallel, files: {en: newstest/en-de/*.eng.gz, de: newstest/en-de/*.deu.gz}}]
  similar: [{retrieve: news, like: chat, top: 2, limit: 4750}]
  sample:  [{format: bcontrast, path: bcontrast/train.json, slice: [0, 0.1]}]

stages:
  - {name: intermediate, skip: true}
  - {name: finetune, skip: true}

  - name: prewarm
    epochs: 2
    batch: &batch {tokens: 1024, shards: 2}
    context: {encoder: multi-encoder, turns: 1}
    optimizer: &optimizer
      learning_rate: 0.002
      warmup: 100
      betas: [0.9, 0.999]
      schedule: {plateau: {factor: 0.7, patience: 1}}
    losses:
      nct: {task: translate, data: similar}
    validate: {data: sample, every: 100, metric: perplexity}

  - name: adapt
    epochs: 8
    batch: *batch
    context: {encoder: multi-encoder, turns: 1}
    optimizer: *optimizer
    losses:
      nct: {task: translate, data: chat}
    validate: {data: valid, every: 100, metric: perplexity}

evaluate: {beam: 5, length_penalty: 1.0}
