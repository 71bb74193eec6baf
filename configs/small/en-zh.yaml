# The two-core stand-in for ../papers/en-zh.yaml.
extends: en-de.yaml
name: small-en-zh
languages: {source: en, target: zh}

data:
  general:
    - {format: tsv, path: tatoeba/cmn.txt.gz, columns: [en, zh]}
    - {format: parallel, files: {en: newstest/en-zh/*.eng.gz, zh: newstest/en-zh/*.zho.gz}}
  mono:
    - {format: dailydialog, path: xdailydialog/dialogues_text_En.txt, language: en, clean: {max_words: 80}}
    - {format: dailydialog, path: xdailydialog/dialogues_text_Zh.txt, language: zh, clean: {max_words: 80}}
    - {format: dailydialog, path: xdailydialog/en_*_human.txt, language: en, clean: {max_words: 80}}
    - {format: dailydialog, path: xdailydialog/zh_*_human.txt, language: zh, clean: {max_words: 80}}
  chat:  [{format: bmeld, path: bmeld/train_sent_emo.csv, clean: {max_words: 80}}]
  valid: [{format: bmeld, path: bmeld/dev_sent_emo.csv}]
  test:  [{format: bmeld, path: bmeld/test_sent_emo.csv}]

stages:
  - {name: pretrain, steps: 1400}    # on a sixth as many pairs
  - {name: intermediate, losses: {ud_mono: {weight: 0.5}, sd_mono: {weight: 0.1}}}
  - name: finetune
    losses: {ud_mono: {weight: 0.5}, sd_mono: {weight: 0.1}, ud: {weight: 0.5}, sd: {weight: 0.1}}

evaluate: {bleu_tokenizer: char}
