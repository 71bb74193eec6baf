#!/usr/bin/env bash
# Writes the files in this folder with the programs of release 0.1.0. The tests open what it wrote,
# so it is not run again; a later release gets a folder of its own.
#
#   make.sh FOLDER_OF_THE_PROGRAMS PYTHON_WITH_TRANSFORMERS
set -euo pipefail
PATH="$(realpath "$1"):$PATH"
python="$2" here="$(realpath "$(dirname "$0")")" work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$here"/*.yaml .

echo '{"stage": "interrupted", "effect": "freeze", "before": "step", "number": 130}' > fault
mmt-coordinator --state state --listen 127.0.0.1:0 > address &
coordinator=$!
until [ -s address ]; do sleep 0.1; done
MMT_COORDINATOR="$(cat address)"
export MMT_COORDINATOR MMT_TOKEN_FILE=state/user.token
MMT_FAULT_FILE=fault mmt-worker --token-file state/worker.token --name node --devices cpu:1 &
worker=$!
mmtctl submit finished.yaml --output finished
job="$(mmtctl submit interrupted.yaml)"
until mmtctl logs "$job" | grep 'checkpoint at step 100'; do sleep 0.1; done
sleep 1
kill -KILL "$coordinator" "$worker"
wait || true
unset MMT_COORDINATOR MMT_TOKEN_FILE
tar --create --gzip --owner 0 --group 0 --exclude '*.token' --file "$here/state.tar.gz" state

mmtctl submit interrupted.yaml --local --output undisturbed
cp undisturbed/report.json "$here/undisturbed.json"
cp -r finished/model "$here/trained"
cp -r "$(dirname "$(grep -rl '"name": "test"' state/artifacts --include corpus.json)")" "$here/corpus"
cp finished/references/test.jsonl "$here/chats.jsonl"
mmtctl translate --model finished/model --format jsonl "$here/chats.jsonl" > "$here/trained.txt"

# SentencePiece's usual normalisation table would take a megabyte. This one has two rules.
printf 'FB01\t66 69\nA0\t20\n' > rules.tsv
PYTHONPATH="$here/.." "$python" - . safetensors <<'PYTHON'
from functools import partial
from sentencepiece import SentencePieceTrainer as Trainer
from oracles import marian
Trainer.train = partial(Trainer.train, normalization_rule_tsv="rules.tsv")
marian.main()
PYTHON
mmtctl import safetensors "$here/imported"
printf '%s\n' 'the bag arrives on Thursday .' 'hey, is it a lamp' 'the order was 12' > "$here/lines.txt"
mmtctl translate --model "$here/imported" --beam 1 "$here/lines.txt" > "$here/imported.txt"

mmtctl ratings write finished undisturbed --sample 4 --raters 2 --output "$here/ratings"
