# The job of soak.py: the small model and its three stages, on the corpora for which common/corpus.py
# writes stand-ins. The script sets the steps.
name: soak
languages: {source: en, target: de}

data:
  news: [{format: parallel, files: {en: "newstest/en-de/*.eng.gz", de: "newstest/en-de/*.deu.gz"}}]
  mono:
    - {format: dailydialog, path: xdailydialog/dialogues_text_En.txt, language: en}
    - {format: dailydialog, path: xdailydialog/dialogues_text_De.txt, language: de}
  chat:  [{format: bcontrast, path: bcontrast/train.json, slice: [0, 0.98]}]
  valid: [{format: bcontrast, path: bcontrast/train.json, slice: [0.98, 1]}]

vocabulary: {size: 6000}
model: {width: 128, ffn: 512, heads: 4, layers: 2, dropout: 0.1, norm: pre, tie_output: true}
optimizer: {learning_rate: 0.004, warmup: 400}
resources: {device: cpu}
checkpoint: {every: 2s}

stages:
  - name: pretrain
    steps: 20
    batch: &batch {tokens: 1024, shards: 2}
    losses:
      sent: {task: translate, data: news}
  - name: intermediate
    steps: 20
    batch: *batch
    context: {encoder: flat, turns: 3}
    losses:
      sent:    {task: translate, data: news}
      ud_mono: {task: utterance, data: mono, weight: 1.0}
      sd_mono: {task: speaker,   data: mono, weight: 0.2}
  - name: finetune
    steps: 20
    batch: *batch
    context: {encoder: flat, turns: 3}
    losses:
      nct:     {task: translate, data: chat}
      ud:      {task: utterance, data: chat, weight: 0.2, ramp: up}
      sd:      {task: speaker,   data: chat, weight: 0.6, ramp: up}
      ud_mono: {task: utterance, data: mono, weight: 1.0, ramp: down}
      sd_mono: {task: speaker,   data: mono, weight: 0.2, ramp: down}
    validate: {data: valid, every: 100, metric: perplexity}
