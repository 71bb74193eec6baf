#!/usr/bin/env bash
# Times a step of the small model on all cores, beside PyTorch on the same samples.
# Usage: bench/cpu.sh DATA_DIR [PROGRAMS_DIR]
set -euo pipefail
root="$(dirname "$0")/.."
data="${1:?name the folder of corpora that docs/results.md describes}"
programs="${2:-$root/target/release}"
python="${PYTHON:-python3}"
work="$(mktemp -d)"
trap 'rm -r "$work"' EXIT

show() {
  "$python" -c '
import json, sys
found = json.load(sys.stdin)
padding = found.get("padding_share", 0)
print("{:<24}{ms_per_step:7.1f} ms {:4.0%} padding".format(sys.argv[1], padding, **found))' "$1"
}

for stage in pretrain finetune; do
  "$programs/mmt-worker" bench "$root/configs/small/mmt-en-de.yaml" --data-dir "$data" \
    --stage "$stage" --device cpu --warmup 3 --steps 50 --work "$work/data" --dump "$work/$stage" |
    show "$stage mmt f32"
  for precision in f32 bf16; do
    # PyTorch is faster when glibc keeps the memory that it frees.
    MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=17179869184 \
      "$python" "$root/bench/torch_step.py" "$work/$stage" --precision "$precision" |
      show "$stage PyTorch $precision"
  done
done
