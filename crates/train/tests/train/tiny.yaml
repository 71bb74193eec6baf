# The paper's first and last stage on synthetic data, at a size that trains in a moment.
name: tiny
languages: {source: en, target: de}

data:
  pairs: [{format: synthetic, kind: pairs, dialogues: 200, seed: 1}]
  extra: [{format: synthetic, dialogues: 20, seed: 2}]
  chat:  [{format: synthetic, dialogues: 30, seed: 3}]
  valid: [{format: synthetic, dialogues: 40, seed: 4}]

vocabulary: {size: 400, data: [pairs, chat]}
model: {width: 32, ffn: 64, heads: 2, layers: 2, dropout: 0.1}
optimizer: {learning_rate: 0.005, warmup: 5}

stages:
  - name: pretrain
    steps: 6
    batch: {tokens: 128, shards: 2}
    losses:
      sent: {task: translate, data: pairs}

  - name: finetune
    steps: 20
    batch: {tokens: 192, shards: 2}
    context: {encoder: flat, turns: 3}
    losses:
      nct:     {task: translate, data: chat}
      ud:      {task: utterance, data: chat,  weight: 0.2, ramp: up}
      sd:      {task: speaker,   data: chat,  weight: 0.6, ramp: up}
      ud_mono: {task: utterance, data: extra, weight: 1.0, ramp: down}
      sd_mono: {task: speaker,   data: extra, weight: 0.2, ramp: down}

evaluate: {data: [valid], beam: 2}
