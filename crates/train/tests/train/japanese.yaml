# A few sentences that a tiny model learns by heart. The vocabulary is little more than the bytes.
name: japanese
languages: {source: en, target: ja}

data:
  pairs: [{format: tsv, path: japanese-train.tsv, columns: [en, ja]}]
  valid: [{format: tsv, path: japanese-valid.tsv, columns: [en, ja]}]

vocabulary: {size: 262}
model: {width: 32, ffn: 64, heads: 2, layers: 1, dropout: 0}
optimizer: {learning_rate: 0.01, warmup: 10}

stages:
  - name: pretrain
    steps: 100
    batch: {tokens: 512, shards: 1}
    losses:
      sent: {task: translate, data: pairs}

evaluate: {data: [valid], beam: 1}
