# Flat-NCT+MMT, English to German, as in Zhou et al. Their other systems are changes to this job.
# docs/papers.md has the command for each table, and says which files the data folder must hold.
name: mmt-en-de
seed: 1
languages: {source: en, target: de}

# As in the paper, the published training sets stay whole, and turns of over 80 words are dropped.
decontaminate: false
data:
  news: [{format: parallel, files: {en: wmt20/en-de/*.en, de: wmt20/en-de/*.de}}]
  # BConTrasT was drawn from Taskmaster-1.
  taskmaster:
    - {format: taskmaster, path: taskmaster-1/*-dialogs.json, language: en, exclude: [valid, test], clean: {max_words: 80}}
  mono:  [{translate: taskmaster, with: pretrain, clean: {max_words: 80}}]
  chat:  [{format: bcontrast, path: bcontrast/train.json, clean: {max_words: 80}}]
  valid: [{format: bcontrast, path: bcontrast/dev.json}]
  test:  [{format: bcontrast, path: bcontrast/test1_corpus-with_gold_references.json}]
  newstest2019:
    - format: parallel
      files: {en: newstest2019/eng-deu/newstest2019.eng, de: newstest2019/eng-deu/newstest2019.deu}

vocabulary: {size: 32000}
model: {preset: base}
optimizer: {warmup: 4000}

stages:
  - name: pretrain        # Eq. 5
    steps: 200000
    batch: {tokens: 4096, shards: 8}
    losses:
      sent: {task: translate, data: news}

  - name: intermediate    # Eq. 12
    steps: 5000
    batch: {tokens: 4096, shards: 4}
    context: {encoder: flat, turns: 3}
    losses:
      sent:    {task: translate, data: news}
      ud_mono: {task: utterance, data: mono, weight: 1.0}    # α1
      sd_mono: {task: speaker,   data: mono, weight: 0.2}    # β1

  - name: finetune        # Eq. 14
    steps: 5000
    batch: {tokens: 4096, shards: 4}
    context: {encoder: flat, turns: 3}
    losses:
      nct:     {task: translate, data: chat}
      ud:      {task: utterance, data: chat, weight: 0.2, ramp: up}      # α2
      sd:      {task: speaker,   data: chat, weight: 0.6, ramp: up}      # β2
      ud_mono: {task: utterance, data: mono, weight: 1.0, ramp: down}    # α1
      sd_mono: {task: speaker,   data: mono, weight: 0.2, ramp: down}    # β1
    validate: {data: valid, every: 250, metric: bleu}

# The paper's systems translate each turn as it stands, with no protection of numbers or layout.
evaluate: {data: [test, valid], beam: 4, protect: false, ter_normalized: true, ter_case_sensitive: true}
