"""Runs contenders in turn, each in a process of its own, and tabulates their times."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from common.programs import ROOT, settings

SMALL = ROOT / "configs/small/mmt-en-de.yaml"
BASE = ROOT / "bench/jobs/base.yaml"

# The peers are faster when glibc keeps the memory that they free, and oneDNN all its kernels.
PEER_SETTINGS = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "65536",
    "LRU_CACHE_CAPACITY": "65536",
}

Command = list[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str

    def per_step(self, cpu_time: bool = False) -> "Run":
        """With the time of one step, as the program itself reported it."""
        key = "cpu_ms_per_step" if cpu_time else "ms_per_step"
        return replace(self, seconds=json.loads(self.output)[key] / 1000)


Contenders = Mapping[str, Callable[[], Run]]
Results = dict[str, list[Run]]


@dataclass(frozen=True)
class Rig:
    programs: Path
    data: Path
    work: Path
    # A trained English-to-German model.
    model: Path | None
    rounds: int
    # Changes to every job.
    changes: list[str]
    # Whether training steps count the time of all their threads, in place of the clock's.
    cpu_time: bool
    # The folder or name of an English-to-German T5.
    t5: str

    def job(self, file: Path, changes: list[str]) -> Command:
        return [file, "--data-dir", self.data, *settings([*changes, *self.changes])]

    def bench(self, file: Path, stage: str, steps: int, changes: list[str]) -> Command:
        """Prepared data is kept apart for each job file, as their vocabularies differ."""
        command: Command = [self.programs / "mmt-worker", "bench", *self.job(file, changes)]
        command += ["--stage", stage, "--device", "cpu", "--work", self.work / file.stem]
        return [*command, "--warmup", str(1 + steps // 10), "--steps", str(steps)]

    def race(self, title: str, contenders: Contenders) -> Results:
        """Prints a table in which each contender's time is also a multiple of the first's."""
        results: Results = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                results[name].append(contender())
        first = seconds(next(iter(results.values())))
        print(f"\n| {title} | Median | Spread | Ratio | Peak memory |\n|---|---|---|---|---|")
        for name, runs in results.items():
            times, middle = [one.seconds for one in runs], seconds(runs)
            spread, peak = (max(times) - min(times)) / middle, max(one.peak_bytes for one in runs)
            memory = f"{peak / 1e9:.2f} GB" if peak else ""
            cells = f"{middle:.4g} s | {spread:.0%} | {middle / first:.2f} | {memory}"
            print(f"| {name} | {cells} |")
        return results


def seconds(runs: list[Run]) -> float:
    return median(one.seconds for one in runs)


def run(command: Command, environment: Mapping[str, str] | None = None) -> Run:
    """Linux counts this process's memory in a child's peak, so this one must stay small."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=output, stderr=errors, env={**os.environ, **(environment or {})}
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{errors.read()[-2000:]}")
        return Run(elapsed, 1024 * usage.ru_maxrss, output.read())


def run_peer(
    module: str, *arguments: str | Path, environment: Mapping[str, str] | None = None
) -> Run:
    command: Command = [sys.executable, "-m", f"baselines.{module}", *arguments]
    return run(command, {**PEER_SETTINGS, **(environment or {})})
