#!/usr/bin/env bash
# Times the preparation of generated sentence pairs, and a rank's start on 45 million of them.
#
#   bench/preparation.sh NEWS_FOLDER [PAIRS...]
#
# NEWS_FOLDER has line-aligned *.eng.gz and *.deu.gz. A million pairs take 0.9 GB under $TMPDIR.
set -euo pipefail

news=$(realpath "${1:?usage: bench/preparation.sh NEWS_FOLDER [PAIRS...]}")
shift
(($#)) || set -- 1000000 10000000
cd "$(dirname "$0")/.."
cargo build --quiet --release --locked --workspace --example preparation
program=${CARGO_TARGET_DIR:-target}/release/examples/preparation
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

printf '%9s %-12s %8s %9s\n' pairs step seconds 'peak MiB'
for pairs; do
    for step in generate fingerprint vocabulary corpus; do
        "$program" $step "$news" "$work" "$pairs"
    done | tee "$work/times"
    awk '$2 != "generate" { all += $3 } END { printf "%9d %-12s %8.2f %9s  %d pairs/s\n", $1, "all three", all, "", $1 / all }' "$work/times"
    # A rank on another machine has none of the corpus in its page cache.
    sync "$work"/*.bin
    for file in "$work"/*.bin; do dd if="$file" iflag=nocache count=0 status=none; done
    "$program" open "$news" "$work" "$pairs"
    rm "$work"/*
done
