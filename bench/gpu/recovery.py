"""Trains on two ranks that share one device, and kills one of them midway."""

import json
import math
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from safetensors.numpy import load_file

from common.daemons import children, daemon, wait_until
from common.programs import Json, run, settings
from gpu.rig import QUICKSTART, Rig, Row, widest_gap

JOB = [
    "model.dropout=0.1",
    "optimizer.learning_rate=0.001",
    "checkpoint.every=20",
    "stages.pretrain.skip=true",
    "stages.intermediate.skip=true",
    "stages.finetune.steps=150",
    "stages.finetune.validate=null",
]

# NCCL refuses two ranks on one GPU unless it takes them for two machines.
AS_TWO_MACHINES = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "NCCL_IB_DISABLE": "1",
}


def weights_distance(one: Path, other: Path) -> float:
    """The Euclidean distance between the models of two output folders."""
    ours, theirs = (load_file(folder / "model/model.safetensors") for folder in (one, other))
    return math.sqrt(sum(float(((ours[name] - theirs[name]) ** 2).sum()) for name in theirs))


def kill_one_of_two(rig: Rig) -> Iterator[Row]:
    state = rig.work / "killed-state"
    with ExitStack() as stack:
        program = rig.programs / "mmt-coordinator"
        log = rig.work / "coordinator.log"
        coordinator = stack.enter_context(
            daemon(log, program, "--state", state, "--listen", "127.0.0.1:0")
        )
        assert coordinator.stdout
        address = ["--coordinator", coordinator.stdout.readline().strip()]

        def start_worker(name: str) -> subprocess.Popen[str]:
            options = [
                "--name",
                name,
                "--devices",
                "cuda:0" if rig.on_gpu else "cpu:1",
                "--threads",
                "1",
            ]
            command: list[str | Path] = [rig.programs / "mmt-worker", *address, *options]
            command += ["--token-file", state / "worker.token"]
            log = rig.work / f"{name}.log"
            return stack.enter_context(daemon(log, *command, NCCL_HOSTID=name, **AS_TWO_MACHINES))

        def mmtctl(*words: str | Path) -> str:
            return run(
                rig.programs / "mmtctl", *words, *address, "--token-file", state / "user.token"
            )

        def stage() -> Json:
            report = json.loads(mmtctl("status", job, "--json"))
            if report["state"] == "failed":
                raise RuntimeError(report["reason"])
            return dict(report["stages"][0])

        _, victim = start_worker("first"), start_worker("second")
        sets = settings([f"resources={{device: {rig.device}, min: 2}}", *JOB])
        job = mmtctl("submit", QUICKSTART, *sets).strip()
        wait_until(lambda: stage()["step"] >= 50, "step 50")
        (rank,) = children(victim.pid)
        os.kill(rank, signal.SIGKILL)
        mmtctl("wait", job)
        mmtctl("download", job, rig.work / "killed")
        ranks = stage()["ranks"]
        resumed = re.search(r"\[finetune\] resumed from step (\d+)", mmtctl("logs", job))

    rig.submit("undisturbed", JOB, "--workers", "1")
    gap = widest_gap(rig.losses("killed"), rig.losses("undisturbed"))
    drift = weights_distance(rig.work / "killed", rig.work / "undisturbed")
    detail = (
        f"{f'resumed from step {resumed[1]} of 150' if resumed else 'never resumed'}; "
        f"every loss within {gap:.1e} of one undisturbed rank's, and the weights {drift:.1e} away"
    )
    yield Row("two ranks, one killed", ranks == 2 and bool(resumed) and gap == drift == 0, detail)
