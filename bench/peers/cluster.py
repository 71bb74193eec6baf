"""What the cluster costs: a second rank, and the time around a stage."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from statistics import fmean

from peers.rig import SMALL, Command, Rig, Run, run, seconds

STEPS, WARMUP = 66, 6
STAGES = ["pretrain", "intermediate", "finetune"]
# A new seed trains again, on the same prepared data.
SEEDS = count(1)


@contextmanager
def two_ranks(rig: Rig) -> Iterator[Command]:
    """Starts a coordinator and a worker, and gives the `mmtctl` that talks to them."""
    state = rig.work / "cluster"
    shutil.rmtree(state, ignore_errors=True)
    with ExitStack() as daemons:

        def start(program: str, *options: str) -> subprocess.Popen[str]:
            command: Command = [rig.programs / program, *options, "--exit-with-stdin"]
            pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True)
            return daemons.enter_context(process)

        said = start("mmt-coordinator", f"--state={state}", "--listen=127.0.0.1:0").stdout
        assert said is not None
        address = f"--coordinator={said.readline().strip()}"
        token = f"--token-file={state}/worker.token"
        start(
            "mmt-worker",
            address,
            token,
            f"--data-root={rig.data}",
            "--devices=cpu:2",
            "--threads=1",
        )
        yield [rig.programs / "mmtctl", address, f"--token-file={state}/user.token"]


def short_job(rig: Rig, stages: int, steps: int) -> Command:
    changes = [f"seed={next(SEEDS)}", "evaluate=null", "stages.finetune.validate=null"]
    changes += [f"stages.{name}.steps={steps}" for name in STAGES[:stages]]
    changes += [f"stages.{name}.skip=true" for name in STAGES[stages:]]
    return ["submit", *rig.job(SMALL, [*changes, "resources.min=2"])]


def ranks(rig: Rig) -> None:
    def apart() -> Run:
        command = rig.bench(SMALL, "pretrain", STEPS - WARMUP, ["stages.pretrain.batch.shards=1"])
        with ThreadPoolExecutor() as pool:
            both = [one.per_step() for one in pool.map(run, 2 * [[*command, "--threads=1"]])]
        return replace(both[0], seconds=fmean(one.seconds for one in both))

    def together() -> Run:
        output = rig.work / "ranks"
        ran = run([*mmtctl, *short_job(rig, 1, STEPS), "--output", output, "--replace"])
        lines = (output / "metrics.jsonl").read_text().splitlines()[WARMUP:]
        return Run(fmean(json.loads(line)["seconds"] for line in lines), 0, ran.output)

    run(rig.bench(SMALL, "pretrain", 1, []))
    with two_ranks(rig) as mmtctl:
        contenders = {"Two runs at once, a shard each": apart, "Two ranks of one job": together}
        alone, joined = rig.race("Small, stage 1, one core each", contenders).values()
    print(f"\nTwo ranks reach {seconds(alone) / seconds(joined):.1%} of two independent runs.")


def overhead(rig: Rig) -> None:
    def job(stages: int) -> Run:
        # The cluster must be at rest, as it is when a person submits.
        time.sleep(1)
        return replace(run([*mmtctl, *short_job(rig, stages, 1), "--wait"]), peak_bytes=0)

    with two_ranks(rig) as mmtctl:
        job(3)
        contenders = {"One stage": lambda: job(1), "Three stages": lambda: job(3)}
        one, three = map(seconds, rig.race("`submit --wait`, a step a stage", contenders).values())
    print(f"\nThe first step comes within {one:.2f} s, and a stage adds {(three - one) / 2:.2f} s.")
