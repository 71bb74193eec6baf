# Flat-NCT+MMT, English to German: the paper's recipe, sized for two cores.
#
#   mmtctl submit configs/small/mmt-en-de.yaml --data-dir DATA --local --workers 2
#
# docs/results.md says where to get the corpora.
name: small-mmt-en-de
seed: 1
languages: {source: en, target: de}

# The recipe drops turns of over 80 words. For your own chats, leave `clean` out and keep them.
data:
  general:
    - {format: tsv, path: tatoeba/deu.txt.gz, columns: [en, de]}
    - {format: parallel, files: {en: "newstest/en-de/*.eng.gz", de: "newstest/en-de/*.deu.gz"}}
  mono:
    - {format: dailydialog, path: xdailydialog/dialogues_text_En.txt, language: en, clean: {max_words: 80}}
    - {format: dailydialog, path: xdailydialog/dialogues_text_De.txt, language: de, clean: {max_words: 80}}
    - {format: dailydialog, path: "xdailydialog/en_*_human.txt", language: en, clean: {max_words: 80}}
    - {format: dailydialog, path: "xdailydialog/de_*_human.txt", language: de, clean: {max_words: 80}}
  chat:  [{format: bcontrast, path: bcontrast/train.json, clean: {max_words: 80}}]
  valid: [{format: bcontrast, path: bcontrast/dev.json}]
  test:  [{format: bcontrast, path: bcontrast/test1_corpus-with_gold_references.json}]

vocabulary: {size: 6000, data: [general, chat]}
model: {width: 128, ffn: 512, heads: 4, layers: 2, dropout: 0.1, norm: pre, tie_output: true}
optimizer: {learning_rate: 0.004, warmup: 400}
checkpoint: {every: 1m}

stages:
  - name: pretrain
    steps: 4500
    batch: {tokens: 1024, shards: 2}
    losses:
      sent: {task: translate, data: general}

  - name: intermediate
    steps: 300
    batch: {tokens: 1024, shards: 2}
    context: {encoder: flat, turns: 3}
    losses:
      sent:    {task: translate, data: general}
      ud_mono: {task: utterance, data: mono, weight: 1.0}
      sd_mono: {task: speaker,   data: mono, weight: 0.2}

  - name: finetune
    steps: 2000
    batch: {tokens: 1024, shards: 2}
    context: {encoder: flat, turns: 3}
    optimizer: {learning_rate: 0.002, warmup: 100, schedule: linear}
    losses:
      nct:     {task: translate, data: chat}
      ud:      {task: utterance, data: chat, weight: 0.2, ramp: up}
      sd:      {task: speaker,   data: chat, weight: 0.6, ramp: up}
      ud_mono: {task: utterance, data: mono, weight: 1.0, ramp: down}
      sd_mono: {task: speaker,   data: mono, weight: 0.2, ramp: down}
    validate: {data: valid, every: 250, metric: bleu}

evaluate: {data: [test], beam: 4, protect: false}
