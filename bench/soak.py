"""Trains soak.yaml twice on two CPU workers: undisturbed, and with a SIGKILL at every interval.

The victim is a rank, a worker or the coordinator in turn. A killed daemon is started again at once,
as systemd would. The exit code is 1 if the two runs' weights or steps differ.
"""

import argparse
import itertools
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from common.corpus import write_corpus
from common.daemons import children, daemon, wait_until
from common.programs import ROOT, Json, parse, run, settings

WORKERS = ["first", "second"]
VICTIMS = ["rank", "worker", "coordinator"]
LAUNCH = re.compile(r"\[(\S+)\] (?:started|resumed from step (\d+)) on")


class Cluster:
    """A coordinator and its workers, with one job."""

    def __init__(self, programs: Path, data: Path, folder: Path, stack: ExitStack) -> None:
        self.programs, self.data, self.folder, self.stack = programs, data, folder, stack
        folder.mkdir()
        self.address = "127.0.0.1:0"
        self.coordinator = self.start_coordinator()
        self.workers = {name: self.start_worker(name) for name in WORKERS}
        wait_until(lambda: all(name in self.mmtctl("workers") for name in WORKERS), "the workers")

    def start(self, name: str, program: str, *options: str | Path) -> subprocess.Popen[str]:
        log = self.folder / f"{name}.log"
        return self.stack.enter_context(daemon(log, self.programs / program, *options))

    def start_coordinator(self) -> subprocess.Popen[str]:
        options: list[str | Path] = ["--state", self.folder, "--listen", self.address]
        process = self.start("coordinator", "mmt-coordinator", *options)
        assert process.stdout
        self.address = process.stdout.readline().strip().removeprefix("http://")
        return process

    def start_worker(self, name: str) -> subprocess.Popen[str]:
        options = ["--name", name, "--devices", "cpu:1", "--threads", "1"]
        options += ["--data-root", str(self.data)]
        return self.start(name, "mmt-worker", *options, *self.access("worker"))

    def access(self, role: str) -> list[str | Path]:
        return ["--coordinator", self.address, "--token-file", self.folder / f"{role}.token"]

    def mmtctl(self, *words: str | Path) -> str:
        return run(self.programs / "mmtctl", *words, *self.access("user"))

    def report(self) -> Json:
        report = parse(self.mmtctl("status", "job-1", "--json"))
        if report["state"] == "failed":
            raise RuntimeError(report["reason"])
        return report

    def has_ended(self) -> bool:
        return bool(self.report()["state"] == "succeeded")

    def steps_done(self) -> int:
        """Over all stages. A launch sets it back to its checkpoint's."""
        return sum(stage["step"] for stage in self.report()["stages"])

    def launches(self) -> list[tuple[str, str]]:
        """The task of each, and the step that it resumed from, if any."""
        return LAUNCH.findall(self.mmtctl("logs", "job-1"))

    def has_stepped_since(self, launches: int) -> bool:
        """Whether a stage was launched after so many launches, and has taken a step."""
        steps = {stage["name"]: stage["step"] for stage in self.report()["stages"]}
        return any(steps.get(task, 0) > int(step or 0) for task, step in self.launches()[launches:])

    def kill(self, victim: str, worker: str) -> float | None:
        """Gives the seconds until the coordinator hears of a new step, if there was one to kill."""
        launches, ranks = len(self.launches()), children(self.workers[worker].pid)
        if not ranks:
            return None
        start = time.monotonic()
        if victim == "coordinator":
            self.coordinator.kill()
            self.coordinator.wait()
            self.coordinator = self.start_coordinator()
            steps = self.steps_done()
            wait_until(lambda: self.steps_done() > steps or self.has_ended(), "a step")
            return time.monotonic() - start
        if victim == "worker":
            self.workers[worker].kill()
            self.workers[worker].wait()
            self.workers[worker] = self.start_worker(worker)
        else:
            with suppress(ProcessLookupError):
                os.kill(ranks[0], signal.SIGKILL)
        wait_until(lambda: len(self.launches()) > launches or self.has_ended(), "a launch")
        wait_until(lambda: self.has_stepped_since(launches) or self.has_ended(), "a step")
        return time.monotonic() - start


@dataclass(frozen=True)
class Run:
    seconds: float
    weights_sha256: str
    metrics: list[Json]
    # The seconds from each kill to the next step, by victim.
    recoveries: dict[str, list[float]]

    def untimed_steps(self) -> list[Json]:
        return [step | {"seconds": 0} for step in self.metrics]


def train(
    programs: Path, data: Path, folder: Path, options: list[str], interval: float | None
) -> Run:
    """Times the job from its first step, which leaves out the preparation of its data."""
    recoveries = defaultdict(list)
    victims, chance = itertools.cycle(VICTIMS), random.Random(1)
    with ExitStack() as stack:
        cluster = Cluster(programs, data, folder, stack)
        cluster.mmtctl("submit", ROOT / "bench/jobs/soak.yaml", "--data-dir", data, *options)
        while not cluster.steps_done():
            time.sleep(0.1)
        start, kills = time.monotonic(), 0
        while not cluster.has_ended():
            time.sleep(0.25)
            if interval and time.monotonic() > start + (kills + 1) * interval:
                victim, kills = next(victims), kills + 1
                if seconds := cluster.kill(victim, chance.choice(WORKERS)):
                    print(f"killed a {victim}; next step after {seconds:.2f} s", file=sys.stderr)
                    recoveries[victim].append(seconds)
        seconds = time.monotonic() - start
        cluster.mmtctl("download", "job-1", folder / "out")
        weights_sha256 = cluster.report()["stages"][-1]["weights_sha256"]
    lines = (folder / "out/metrics.jsonl").read_text().splitlines()
    return Run(seconds, weights_sha256, [json.loads(line) for line in lines], recoveries)


def steps_for(probe: Run, seconds: float) -> list[str]:
    """Settings that give each stage an equal part of so many seconds."""
    times = defaultdict(list)
    for step in probe.metrics:
        times[step["stage"]].append(step["seconds"])
    share = seconds / len(times)
    steps = {stage: round(share / statistics.median(each)) for stage, each in times.items()}
    return settings([f"stages.{stage}.steps={max(count, 1)}" for stage, count in steps.items()])


def summarize(calm: Run, shaken: Run) -> bool:
    """Prints the results, and says whether the runs agree."""
    same_steps = calm.untimed_steps() == shaken.untimed_steps()
    for name, each in [("undisturbed", calm), ("disturbed", shaken)]:
        print(f"{name:12} {each.seconds:6.1f} s  {len(each.metrics)} steps  {each.weights_sha256}")
    print(f"every step's losses and rate: {'the same' if same_steps else 'DIFFERENT'}")
    print("from kill to next step (target: under 3 s)")
    for victim, times in shaken.recoveries.items():
        middle, most = statistics.median(times), max(times)
        print(f"  {victim:12} {len(times):3} kills  median {middle:.2f} s  longest {most:.2f} s")
    print(f"undisturbed time over disturbed: {calm.seconds / shaken.seconds:.0%} (target: 75%)")
    return same_steps and calm.weights_sha256 == shaken.weights_sha256


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release", help="the programs")
    parser.add_argument("--data-dir", type=Path, help="the real corpora [default: stand-ins]")
    parser.add_argument("--minutes", type=float, default=10, help="of the undisturbed run")
    parser.add_argument("--interval", type=float, default=15, help="seconds between two kills")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        data = args.data_dir or work / "data"
        if not args.data_dir:
            write_corpus(data)
        options = steps_for(train(args.bin, data, work / "probe", [], None), 60 * args.minutes)
        calm = train(args.bin, data, work / "undisturbed", options, None)
        shaken = train(args.bin, data, work / "disturbed", options, args.interval)
    return 0 if summarize(calm, shaken) else 1


if __name__ == "__main__":
    sys.exit(main())
