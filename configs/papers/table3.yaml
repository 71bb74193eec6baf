# The model after stage 1, on news.
extends: en-de.yaml
name: Transformer
stages:
  - {name: intermediate, skip: true}
  - {name: finetune, skip: true}
evaluate: {data: [newstest2019]}
