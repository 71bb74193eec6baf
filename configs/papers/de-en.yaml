# Flat-NCT+MMT, German to English.
extends: en-de.yaml
name: mmt-de-en
languages: {source: de, target: en}

data:
  mono: [{translate: taskmaster, with: {job: en-de.yaml, stage: pretrain}, clean: {max_words: 80}}]
  newstest2019:
    - format: parallel
      files: {de: newstest2019/deu-eng/newstest2019.deu, en: newstest2019/deu-eng/newstest2019.eng}

stages:                   # the factors of Table 4
  - {name: intermediate, losses: {ud_mono: {weight: 0.8}, sd_mono: {weight: 0.1}}}
  - name: finetune
    losses: {ud_mono: {weight: 0.8}, sd_mono: {weight: 0.1}, ud: {weight: 0.7}, sd: {weight: 0.7}}
