# Flat-NCT+MMT, English to Chinese.
extends: en-de.yaml
name: mmt-en-zh
languages: {source: en, target: zh}

data:
  news:  [{format: parallel, files: {en: wmt20/en-zh/*.en, zh: wmt20/en-zh/*.zh}}]
  chat:  [{format: bmeld, path: bmeld/train_sent_emo.csv, clean: {max_words: 80}}]
  valid: [{format: bmeld, path: bmeld/dev_sent_emo.csv}]
  test:  [{format: bmeld, path: bmeld/test_sent_emo.csv}]
  newstest2019:
    - format: parallel
      files: {en: newstest2019/eng-zho/newstest2019.eng, zh: newstest2019/eng-zho/newstest2019.zho}
  msctd:                  # its Chinese side alone, for Tables 8 and 9
    - {format: msctd, path: msctd/en-zh/image_index_train.txt, files: {zh: msctd/en-zh/chinese_train.txt}, clean: {max_words: 80}}

stages:                   # the factors of Table 4
  - {name: intermediate, losses: {ud_mono: {weight: 0.5}, sd_mono: {weight: 0.1}}}
  - name: finetune
    losses: {ud_mono: {weight: 0.5}, sd_mono: {weight: 0.1}, ud: {weight: 0.5}, sd: {weight: 0.1}}

evaluate: {bleu_tokenizer: char}
