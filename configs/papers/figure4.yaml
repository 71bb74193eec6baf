# Flat-NCT+FT with contexts of each length.
extends: table5/5-flat-ft.yaml
name: context-length
sweep:
  - stage: finetune
    validate: {data: valid, metric: bleu}
    grid:
      - {set: [stages.finetune.context.turns], values: [1, 2, 3, 4, 5, 6]}
