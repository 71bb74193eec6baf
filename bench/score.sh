#!/usr/bin/env bash
# Times BLEU, chrF and TER of WMT22 English-German output, repeated to LINES, beside sacreBLEU.
# Usage: bench/score.sh DATA_DIR [LINES [PROGRAMS_DIR]]
set -euo pipefail
data="${1:?name the folder of corpora that docs/results.md describes}"
lines="${2:-100000}"
programs="${3:-$(dirname "$0")/../target/release}"
work="$(mktemp -d)"
trap 'rm -r "$work"' EXIT

# Each line gets its number, or sacreBLEU would find the repeats in its caches.
repeat() {
  awk -v lines="$lines" '{ text[NR] = $0 } END { for (n = 0; n < lines; n++) print n, text[n % NR + 1] }' \
    "$data/wmt22-scores/generaltest2022.en-de.$1.de"
}
repeat hyp.Online-B >"$work/hyp"
repeat ref.A >"$work/ref"

TIMEFORMAT='%R s, %U s of CPU'
time "$programs/mmtctl" score --hyp "$work/hyp" --ref "$work/ref"
time "${PYTHON:-python3}" -m sacrebleu "$work/ref" --input "$work/hyp" \
  --metrics bleu chrf ter --format text --width 4
