#!/usr/bin/env bash
# Lends an allocation to a running coordinator, as one worker on each node:
#
#   export MMT_COORDINATOR=https://HOST:7070 MMT_CA_FILE=ca.pem MMT_DATA_ROOT=/shared/data
#   sbatch --nodes 2 --gpus-per-node 8 --time 4:00:00 workers.sbatch --token-file worker.token
#
# Jobs may read data only under MMT_DATA_ROOT, which is by default the folder `data` where sbatch was
# run. Options after the script's name go to mmt-worker. Before the time limit the workers checkpoint
# and leave, and the allocation queues again. `scancel` ends it for good.
#
# --exclusive gives all of a node's cores, but only --mem=0 all of its memory. Without --propagate,
# the workers would get the login node's limits, whose little locked memory InfiniBand cannot use.
#
#SBATCH --job-name=mmt
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --propagate=NONE
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@180
set -uo pipefail
export MMT_DATA_ROOT="${MMT_DATA_ROOT:-$SLURM_SUBMIT_DIR/data}"

out_of_time=false
# Sent to srun itself, SIGTERM would reach the workers as SIGKILL.
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1

# The job's id keeps the names of two allocations on one node apart.
# shellcheck disable=SC2016
srun --cpu-bind=none --propagate=NONE \
  bash -c 'exec mmt-worker --name "$SLURMD_NODENAME-$SLURM_JOB_ID" "$@"' - "$@" &
wait $!
status=$?
$out_of_time || exit $status

# The signal cut the first wait short.
wait
scontrol requeue "$SLURM_JOB_ID"
