#!/usr/bin/env bash
# Trains Table 5's systems from t5-small on BConTrasT, and compares them, as docs/trial.md tells.
source "$(dirname "$0")/common/runs.sh"

# The cluster serves the runs in this order, and the tables list them by name.
runs="
1-transformer-ft-1  table5/2-transformer-ft  trial/t5-small  1
4-flat-ft-1         table5/5-flat-ft         trial/t5-small  1
5-flat-mmt-1        table5/6-flat-mmt        trial/t5-small  1
2-dia-ft-1          table5/3-dia-ft          trial/t5-small  1
3-gate-ft-1         table5/4-gate-ft         trial/t5-small  1
1-transformer-ft-2  table5/2-transformer-ft  trial/t5-small  2
4-flat-ft-2         table5/5-flat-ft         trial/t5-small  2
5-flat-mmt-2        table5/6-flat-mmt        trial/t5-small  2
1-transformer-ft-3  table5/2-transformer-ft  trial/t5-small  3
4-flat-ft-3         table5/5-flat-ft         trial/t5-small  3
5-flat-mmt-3        table5/6-flat-mmt        trial/t5-small  3
"

shrink() {
  settings+=(evaluate.beam=1 data.{news,chat,valid,test}".0.slice=[0, 0.03]")
  settings+=(stages.{intermediate,finetune}.steps=3)
}

compare_all() {
  cd "$work/results"
  table scores compare ./*/
  table mmt compare [45]-*/
  table coherence coherence ./*/ --train "$data/bcontrast/train.json" --train-format bcontrast
  cd "$work/outputs"
  contrastive [1-5]-*
}

main
