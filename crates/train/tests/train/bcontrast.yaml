# The two discrimination tasks alone, on BConTrasT (Farajian et al., CC BY-SA 4.0).
name: discrimination
languages: {source: en, target: de}

data:
  chat:  [{format: bcontrast, path: bcontrast/train.json}]
  valid: [{format: bcontrast, path: bcontrast/dev.json}]

vocabulary: {size: 2000}
model: {width: 32, ffn: 64, heads: 4, layers: 1, dropout: 0, norm: pre, tie_output: true}
optimizer: {learning_rate: 0.01, warmup: 50, schedule: linear}

stages:
  - name: heads
    steps: 600
    batch: {tokens: 2048, shards: 1}
    context: {encoder: flat, turns: 3}
    losses:
      ud: {task: utterance, data: chat, sides: source, tokens: 8192}
      sd: {task: speaker, data: chat, sides: source}
    validate: {data: valid, every: 1000000, metric: perplexity}
