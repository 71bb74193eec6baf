# Flat-NCT+MMT with t5-small as stage 1. It stands in for ../papers/en-de.yaml, and the systems of
# Table 5 are changes to it. docs/trial.md has the results, and says where it departs from the paper.
name: t5-small-trial
languages: {source: en, target: de}
init: hf:google-t5/t5-small
trim_vocabulary: true

decontaminate: false      # as in the paper, the published training sets stay whole
data:
  news:
    - format: parallel
      files: {en: "newstest/en-de/*.eng.gz", de: "newstest/en-de/*.deu.gz"}
      slice: [0, 0.2]
  chat:  [{format: bcontrast, path: bcontrast/train.json, clean: {max_words: 80}}]
  valid: [{format: bcontrast, path: bcontrast/dev.json}]
  test:  [{format: bcontrast, path: bcontrast/test1_corpus-with_gold_references.json}]

optimizer: {learning_rate: 0.002, warmup: 10, schedule: linear, clip: 1}
checkpoint: {every: 1m}

stages:
  - name: intermediate
    steps: 600
    batch: &batch {tokens: 1024, shards: 1}
    context: {encoder: flat, turns: 3}
    dropout: 0
    freeze: [embeddings]
    optimizer: {learning_rate: 0.001}
    losses:
      sent:    {task: translate, data: news, tokens: 256}
      ud_mono: {task: utterance, data: chat, weight: 1.0, sides: source, head: pooled, tokens: 1536}
      sd_mono: {task: speaker,   data: chat, weight: 0.2, sides: source, head: pooled, tokens: 256}
    validate: {data: valid, every: 600, metric: perplexity}

  - name: finetune
    steps: 80
    batch: *batch
    context: {encoder: flat, turns: 3}
    dropout: 0
    freeze: [embeddings]
    losses:
      nct:     {task: translate, data: chat, turns: spoken}
      ud:      {task: utterance, data: chat, weight: 0.05, ramp: up,   sides: source, head: pooled, tokens: 768}
      sd:      {task: speaker,   data: chat, weight: 0.15, ramp: up,   sides: source, head: pooled, tokens: 192}
      ud_mono: {task: utterance, data: chat, weight: 0.25, ramp: down, sides: source, head: pooled, tokens: 768}
      sd_mono: {task: speaker,   data: chat, weight: 0.05, ramp: down, sides: source, head: pooled, tokens: 192}
    validate: {data: valid, every: 80, metric: perplexity}

evaluate: {data: test, beam: 4, protect: false, before: false, ter_normalized: true, ter_case_sensitive: true}
