# Flat-NCT+MMT, Chinese to English.
extends: en-zh.yaml
name: mmt-zh-en
languages: {source: zh, target: en}

data:
  mono: [{translate: taskmaster, with: {job: en-zh.yaml, stage: pretrain}, clean: {max_words: 80}}]
  newstest2019:
    - format: parallel
      files: {zh: newstest2019/zho-eng/newstest2019.zho, en: newstest2019/zho-eng/newstest2019.eng}

stages:                   # the factors of Table 4
  - {name: intermediate, losses: {ud_mono: {weight: 0.5}, sd_mono: {weight: 0.3}}}
  - name: finetune
    losses: {ud_mono: {weight: 0.5}, sd_mono: {weight: 0.3}, ud: {weight: 0.8}, sd: {weight: 0.3}}

evaluate: {bleu_tokenizer: null}
