# CONTRASTIVE1 of Bao et al., which has every stage. The systems in umd/ are changes to this job.
name: umd
seed: 1
languages: {source: en, target: de}

# `sample` validates on a part of `chat`, which stays whole. Turns of over 80 words are dropped.
decontaminate: false
data:
  general: [{format: parallel, files: {en: wmt17/en-de/*.en, de: wmt17/en-de/*.de}}]
  news:    [{format: parallel, files: {en: wmt19/en-de/*.en, de: wmt19/en-de/*.de}}]
  similar: [{retrieve: news, like: chat, top: 2, limit: 4750}]    # Chat-Similar News
  chat:    [{format: bcontrast, path: bcontrast/train.json, clean: {max_words: 80}}]
  sample:  [{format: bcontrast, path: bcontrast/train.json, slice: [0, 0.1]}]
  valid:   [{format: bcontrast, path: bcontrast/dev.json}]
  test:    [{format: bcontrast, path: bcontrast/test1_corpus-with_gold_references.json}]

vocabulary: {size: 36628}
model: {preset: base, norm: pre, tie_output: true}

stages:
  - name: pretrain        # in place of the WMT17 model that they downloaded
    steps: 200000
    batch: {tokens: 4096, shards: 8}
    losses:
      sent: {task: translate, data: general}

  - name: prewarm
    epochs: 65
    batch: &batch {tokens: 2048, shards: 1}
    context: {encoder: multi-encoder, turns: 1}
    optimizer: &optimizer
      learning_rate: 0.0002
      warmup: 0
      betas: [0.9, 0.999]
      schedule: {plateau: {factor: 0.7, patience: 8}}
    losses:
      nct: {task: translate, data: similar}
    validate: {data: sample, every: 100, metric: perplexity}

  - name: adapt
    epochs: 65
    batch: *batch
    context: {encoder: multi-encoder, turns: 1}
    optimizer: *optimizer
    losses:
      nct: {task: translate, data: chat}
    validate: {data: valid, every: 100, metric: perplexity}

evaluate: {data: [test, valid], beam: 5, length_penalty: 1.0, protect: false}
