# shellcheck shell=bash
# What bench/papers.sh and bench/trial.sh share: it trains `runs` on one cluster, and compares them.
# Each line of `runs` has a run's name, its system in configs/papers, the job in configs that the
# system extends, and perhaps its fine-tuning seed. The script also defines `shrink` and
# `compare_all`, and then calls `main`.
set -euo pipefail
shopt -s nullglob
root="$(realpath "$(dirname "$0")/..")"

usage() {
  cat >&2 <<END
Usage: $0 DATA_DIR WORK_DIR [OPTION]...
  --device D       cpu (default), cuda, or cuda:N. All workers share it.
  --workers N      2 by default
  --programs DIR   where the three programs are; target/release by default
  --only PATTERN   just the runs whose names match this regular expression
  --rehearse       a few steps of each stage, on little data; give it its own WORK_DIR
  --tables         train nothing, and compare the runs that have finished
  --no-tables      only train
Run again, it carries on. WORK_DIR/results has the translations, reports and tables.
END
  exit 2
}

(($# >= 2)) || usage
data="$(realpath "$1")" work="$(realpath -m "$2")"
shift 2
device=cpu workers=2 programs="$root/target/release" only="" rehearse=false train=true
compare=true
while (($#)); do
  case "$1" in
    --device) device="${2?}" && shift ;;
    --workers) workers="${2?}" && shift ;;
    --programs) programs="$(realpath "${2?}")" && shift ;;
    --only) only="${2?}" && shift ;;
    --rehearse) rehearse=true ;;
    --tables) train=false ;;
    --no-tables) compare=false ;;
    *) usage ;;
  esac
  shift
done
[[ $device =~ ^(cpu|cuda(:[0-9]+)?)$ && $workers =~ ^[1-9][0-9]*$ ]] || usage
mmtctl="$programs/mmtctl"

unfinished() {
  while read -r name rest; do
    if [[ $name && $name =~ $only && ! -d results/$name ]]; then echo "$name $rest"; fi
  done <<<"$runs"
}

start_cluster() {
  rm -f state/address
  "$programs/mmt-coordinator" --state state --listen 127.0.0.1:0 >/dev/null 2>>logs/coordinator &
  until [[ -s state/address ]]; do
    kill -0 $! || { cat logs/coordinator >&2 && exit 1; }
    sleep 0.05
  done
  MMT_COORDINATOR="$(<state/address)"
  export MMT_COORDINATOR MMT_TOKEN_FILE=state/user.token

  local devices="$device" threads=$(($(nproc) > workers ? $(nproc) / workers : 1))
  case "$device" in cpu) devices=cpu:1 ;; cuda) devices=cuda:0 ;; esac
  for ((worker = 1; worker <= workers; worker++)); do
    "$programs/mmt-worker" --token-file state/worker.token --name "worker-$worker" \
      --data-root "$data" --devices "$devices" --threads "$threads" 2>>"logs/worker-$worker" &
  done
  # A worker that cannot use the device exits, and the jobs would wait for ever.
  until [[ $("$mmtctl" workers) == *"worker-$workers"* ]]; do
    kill -0 $! || { cat "logs/worker-$workers" >&2 && exit 1; }
    sleep 0.05
  done
}

# Prints the job's id. For a rehearsal, `shrink` adds to its `settings`.
submit() {
  local system="$1" base="$2" seed="$3"
  local settings=("extends=$root/configs/$base.yaml" "resources.device=${device%:*}")
  # NCCL cannot join two ranks on one GPU.
  [[ $device == cpu ]] || settings+=(resources.max=1)
  [[ -z $seed ]] || settings+=("stages.finetune.seed=$seed")
  if $rehearse; then shrink; fi
  "$mmtctl" submit "$root/configs/papers/$system.yaml" --data-dir "$data" "${settings[@]/#/--set=}"
}

# Keeps the job's output, and copies what the tables need of it.
collect() {
  local name="$1" job="$2"
  if ! "$mmtctl" wait "$job" &>"logs/$name"; then
    echo "$name did not finish: $(tail -n 1 "logs/$name")" >&2
    return 1
  fi
  "$mmtctl" download "$job" "outputs/$name" --replace >/dev/null
  "$mmtctl" download "$job" "partial/$name" --no-model --replace >/dev/null
  mv "partial/$name" "results/$name"
  echo "$name finished after $SECONDS s" >&2
}

stop_cluster() {
  # shellcheck disable=SC2046
  kill $(jobs -pr) 2>/dev/null || true
  wait
}

train_all() {
  local name system base seed job collectors=()
  trap stop_cluster EXIT
  trap 'exit 130' INT TERM
  start_cluster
  while read -r name system base seed; do
    job="$(submit "$system" "$base" "$seed" 2>"logs/$name")" || { cat "logs/$name" >&2 && exit 1; }
    collect "$name" "$job" </dev/null &
    collectors+=($!)
  done <<<"$(unfinished)"
  for collector in "${collectors[@]}"; do
    wait "$collector" || status=1
  done
  stop_cluster
}

# table NAME COMMAND RUN... OPTION...
table() {
  local name="$1"
  shift
  [[ -d ${2-} ]] || return 0
  printf '\n## %s\n\n' "$name"
  "$mmtctl" "$@" --table markdown | tee "$work/results/$name.md" || status=1
}

# contrastive OUTPUT_DIR...
contrastive() {
  local umd="$data/umd/coherence"
  table contrastive contrast "$@" --device "${device%:*}" \
    --ref "$umd/manual_coher.json" --format bcontrast \
    --incorrect "$umd/coherIncorr_rev.tags.bpe.wmt-ende-best.de" --tokenized
}

main() {
  status=0
  mkdir -p "$work"/{logs,outputs,results}
  cd "$work"
  if $train && [[ $(unfinished) ]]; then train_all; fi
  if $compare; then compare_all; fi
  exit "$status"
}
