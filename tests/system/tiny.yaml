# Every stage and loss, with dropout, at a size that trains in moments.
name: tiny
languages: {source: en, target: de}

data:
  pairs: [{format: synthetic, kind: pairs, dialogues: 200, seed: 1}]
  extra: [{format: synthetic, dialogues: 20, seed: 2}]
  chat:  [{format: synthetic, dialogues: 20, seed: 3}]
  test:  [{format: synthetic, dialogues: 2, seed: 4}]

vocabulary: {size: 500}
model: {width: 32, ffn: 32, heads: 2, layers: 2, dropout: 0.1, attention_dropout: 0.1, relu_dropout: 0.1}
optimizer: {learning_rate: 0.005, warmup: 20, clip: 1}
resources: {device: cpu}
checkpoint: {every: 20}

stages:
  - name: pretrain
    steps: 4
    batch: &batch {tokens: 128, shards: 2}
    losses:
      sent: {task: translate, data: pairs}
  - name: intermediate
    steps: 3
    batch: *batch
    context: {encoder: flat, turns: 3}
    losses:
      sent:    {task: translate, data: pairs}
      ud_mono: {task: utterance, data: extra}
      sd_mono: {task: speaker,   data: extra, weight: 0.2}
  - name: finetune
    steps: 4
    batch: *batch
    context: {encoder: flat, turns: 3}
    losses:
      nct:     {task: translate, data: chat}
      ud:      {task: utterance, data: chat,  weight: 0.2, ramp: up}
      sd:      {task: speaker,   data: chat,  weight: 0.6, ramp: up}
      ud_mono: {task: utterance, data: extra, weight: 1.0, ramp: down}
      sd_mono: {task: speaker,   data: extra, weight: 0.2, ramp: down}
    validate: {data: test, every: 50, metric: perplexity}

evaluate: {data: test, beam: 2}
