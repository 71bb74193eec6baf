# The job that finished.
name: finished
languages: {source: en, target: de}
data:
  chat: [{format: synthetic, dialogues: 60, seed: 3}]
  test: [{format: synthetic, dialogues: 2, seed: 4}]
vocabulary: {size: 400}
model: {width: 32, ffn: 32, heads: 2, layers: 1, dropout: 0.1, tie_output: true}
optimizer: {learning_rate: 0.01, warmup: 20, clip: 1}
resources: {device: cpu}
checkpoint: {every: 50, keep: 1}
stages:
  - name: finetune
    steps: 300
    batch: {tokens: 256, shards: 2}
    context: {encoder: flat, turns: 2}
    losses:
      nct: {task: translate, data: chat}
      ud: {task: utterance, data: chat, weight: 0.1, tokens: 256}
    validate: {data: test, every: 50}
evaluate: {data: test, beam: 2}
