# The search of section 4.4.2 for the balancing factors: 121 points in each of two rounds.
extends: en-de.yaml
name: balancing-factors

sweep:
  - stage: intermediate
    validate: {data: valid, metric: bleu}
    grid:
      - set: [stages.intermediate.losses.ud_mono.weight, stages.finetune.losses.ud_mono.weight]  # α1
        values: &tenths [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
      - set: [stages.intermediate.losses.sd_mono.weight, stages.finetune.losses.sd_mono.weight]  # β1
        values: *tenths

  - stage: finetune
    validate: {data: valid, metric: bleu}
    grid:
      - {set: [stages.finetune.losses.ud.weight], values: *tenths}    # α2
      - {set: [stages.finetune.losses.sd.weight], values: *tenths}    # β2
