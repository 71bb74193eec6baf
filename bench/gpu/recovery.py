"""Trains on two ranks that share one device, and kills one of them midway."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gpu.rig import QUICKSTART, Json, Rig, Row, run, settings, widest_gap

JOB = [
    "precision=f32",
    "model.dropout=0.1",
    "optimizer.learning_rate=0.001",
    "checkpoint.every=20",
    "stages.pretrain.skip=true",
    "stages.intermediate.skip=true",
    "stages.finetune.steps=150",
    "stages.finetune.validate.every=75",
]

# NCCL refuses two ranks on one GPU unless it takes them for two machines.
AS_TWO_MACHINES = {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "NCCL_IB_DISABLE": "1",
}


@contextmanager
def daemon(log: Path, *command: str | Path, **environment: str) -> Iterator[subprocess.Popen[str]]:
    """A program that ends with the block, as its standard input closes."""
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [*command, "--exit-with-stdin"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | environment,
        ) as process,
    ):
        try:
            yield process
        finally:
            assert process.stdin
            process.stdin.close()
            process.wait()


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited a minute for {what}")
        time.sleep(0.02)


def children(pid: int) -> list[int]:
    def parent(stat: Path) -> int:
        try:
            return int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            return 0

    return [
        int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat") if parent(stat) == pid
    ]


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
        killed_at = stage()["step"]
        mmtctl("wait", job)
        mmtctl("download", job, rig.work / "killed")
        ranks = stage()["ranks"]

    rig.submit("undisturbed", JOB, "--workers", "1")
    gap = widest_gap(rig.losses("killed"), rig.losses("undisturbed"))
    detail = (
        f"killed at step {killed_at} of 150; every loss within {gap:.1e} of one undisturbed rank's"
    )
    yield Row("two ranks, one killed", ranks == 2 and killed_at < 150 and gap < 0.01, detail)
