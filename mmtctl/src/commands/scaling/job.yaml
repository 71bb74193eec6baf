# What `mmtctl scaling` trains: the paper's Base model, on synthetic sentence pairs.
name: scaling
seed: 1
languages: {source: en, target: de}

data:
  pairs: [{format: synthetic, kind: pairs, dialogues: 50000, seed: 1}]

vocabulary: {size: 1000}
model: {width: 512, ffn: 2048, heads: 8, layers: 6, dropout: 0.1, norm: pre}
optimizer: {learning_rate: 0.0005, warmup: 400, clip: 1}
resources: {device: cuda}
checkpoint: {every: 1h}

stages:
  - name: train
    steps: 400
    batch: {tokens: 4096, shards: 32}
    losses:
      sent: {task: translate, data: pairs}
