# Fine-tunes t5-base on BConTrasT, English to German. docs/results.md has the scores and the time.
extends: t5-small-bcontrast.yaml
name: t5-base-bcontrast
init: hf:google-t5/t5-base

optimizer: {learning_rate: 0.0006}
stages:
  - {name: finetune, epochs: 2, validate: {every: 250, average: null}}
checkpoint: {every: 10m, keep: 1}
