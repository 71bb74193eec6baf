# What bench/gpu.sh times: one GPU's share of the paper's Base recipe. With no --data-dir, the
# script writes synthetic files under these names.
extends: ../../configs/small/mmt-en-de.yaml
name: base

data:
  general:
    - {format: parallel, files: {en: "newstest/en-de/*.eng.gz", de: "newstest/en-de/*.deu.gz"}}
  mono:
    - {format: dailydialog, path: xdailydialog/dialogues_text_En.txt, language: en}
    - {format: dailydialog, path: xdailydialog/dialogues_text_De.txt, language: de}

vocabulary: {size: 32000}
model: {width: 512, ffn: 2048, heads: 8, layers: 6, norm: post, tie_output: false}
optimizer: {learning_rate: 0.0007, warmup: 400}

stages:
  - {name: pretrain, batch: {tokens: 4096, shards: 1}}
  - {name: intermediate, skip: true}
  - {name: finetune, batch: {tokens: 4096, shards: 1}, optimizer: null, validate: null}

evaluate: null
