#!/usr/bin/env bash
# Trains the systems of both papers at two-core size on one cluster, and compares them.
source "$(dirname "$0")/common/runs.sh"

# The cluster serves the runs in this order, and the tables list them by name.
runs="
en-de-1-transformer     table5/1-transformer     small/en-de
en-de-5-flat-ft-1       table5/5-flat-ft         small/en-de  1
en-de-6-flat-mmt-1      table5/6-flat-mmt        small/en-de  1
en-de-2-transformer-ft  table5/2-transformer-ft  small/en-de
en-de-4-gate-ft         table5/4-gate-ft         small/en-de
en-de-3-dia-ft          table5/3-dia-ft          small/en-de
umd-1-primary           umd/1-primary            small/umd
umd-2-vanilla-chat      umd/2-vanilla-chat       small/umd
umd-3-contrastive1      umd/3-contrastive1       small/umd
umd-4-contrastive2      umd/4-contrastive2       small/umd
en-zh-5-flat-ft         table5/5-flat-ft         small/en-zh
en-zh-6-flat-mmt        table5/6-flat-mmt        small/en-zh
en-de-5-flat-ft-2       table5/5-flat-ft         small/en-de  2
en-de-6-flat-mmt-2      table5/6-flat-mmt        small/en-de  2
en-de-5-flat-ft-3       table5/5-flat-ft         small/en-de  3
en-de-6-flat-mmt-3      table5/6-flat-mmt        small/en-de  3
"

shrink() {
  settings+=("model={width: 32, ffn: 32, heads: 2}" vocabulary.size=1000 evaluate.beam=1)
  settings+=(data.{general.0,general.1,chat.0,valid.0,test.0}".slice=[0, 0.05]")
  settings+=(stages.{pretrain,intermediate,finetune}.steps=3)
  [[ $base != small/umd ]] || settings+=(stages.{prewarm,adapt}"={epochs: null, steps: 3}")
}

compare_all() {
  local paper=(--ter-normalized --ter-case-sensitive)
  local german=(--train "$data/bcontrast/train.json" --train-format bcontrast)
  local chinese=(--train "$data/bmeld/train_sent_emo.csv" --train-format bmeld)
  cd "$work/results"
  table en-de compare en-de-[1-4]-*/ en-de-*-1/ "${paper[@]}" --against best
  table en-de-seeds compare en-de-[56]-*/ "${paper[@]}"
  table en-de-coherence coherence en-de-*/ "${german[@]}" --against best
  table en-zh compare en-zh-*/ "${paper[@]}"
  table en-zh-coherence coherence en-zh-*/ "${chinese[@]}"
  table umd compare umd-*/
  cd "$work/outputs"
  contrastive umd-* en-de-[2-4]-* en-de-[56]-*-1
}

main
