"""Runs mmt's programs and PyTorch for the parts of bench/gpu.sh."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from common.programs import ROOT, Json, parse, run, settings

QUICKSTART = ROOT / "configs/quickstart.yaml"
BASE = ROOT / "bench/jobs/base.yaml"
# PyTorch compiles for minutes.
PEER_SECONDS = 1800

# A rehearsal shrinks the Base model until a CPU gets through it.
REHEARSAL = [
    "model={width: 64, ffn: 128, heads: 4, layers: 1}",
    "vocabulary.size=2000",
    "stages.pretrain.batch.tokens=512",
    "stages.finetune.batch.tokens=512",
]


@dataclass(frozen=True)
class Row:
    """A line of the closing table. `passed` is None for a figure that has no target."""

    name: str
    passed: bool | None
    detail: str


@dataclass(frozen=True)
class Rig:
    device: str
    programs: Path
    data: Path
    work: Path

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def precision(self) -> str:
        return "bf16" if self.on_gpu else "f32"

    def meets(self, target: bool) -> bool | None:
        """Judges a target that was set for an H100, and only there."""
        if not self.on_gpu:
            return None
        names = run("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
        return target if "H100" in names else None

    def submit(self, name: str, changes: list[str], *options: str | Path) -> Json:
        """Runs the quick start on a cluster of its own, and gives the report."""
        output, state = self.work / name, self.work / f"{name}-state"
        sets = settings([f"resources.device={self.device}", *changes])
        local: list[str | Path] = ["--local", "--state", state, "--output", output]
        run(self.programs / "mmtctl", "submit", QUICKSTART, *local, *sets, *options)
        return parse((output / "report.json").read_text())

    def losses(self, name: str) -> list[float]:
        lines = (self.work / name / "metrics.jsonl").read_text().splitlines()
        return [parse(line)["loss"] for line in lines]

    def bench_command(self, job: Path, stage: str, warmup: int, steps: int) -> list[str | Path]:
        counts = ["--warmup", str(warmup), "--steps", str(steps)]
        program = self.programs / "mmt-worker"
        return [program, "bench", job, "--stage", stage, "--work", self.work / "data", *counts]

    def base_options(self, changes: Sequence[str]) -> list[str | Path]:
        sets = settings([*changes, *([] if self.on_gpu else REHEARSAL)])
        return ["--data-dir", self.data, *sets]

    def time_base(
        self, stage: str, warmup: int, steps: int, *options: str | Path, changes: Sequence[str] = ()
    ) -> Json:
        command = self.bench_command(BASE, stage, warmup, steps)
        return parse(run(*command, "--device", self.device, *self.base_options(changes), *options))

    def time_peer(self, baseline: str, *options: str | Path) -> Json:
        command = [sys.executable, "-m", f"baselines.{baseline}", "--device", self.device]
        return parse(run(*command, *options, seconds=PEER_SECONDS))

    def time_torch(self, dump: Path, *options: str) -> Json:
        return self.time_peer("torch_step", dump, "--precision", self.precision, *options)


def widest_gap(found: list[float], expected: list[float]) -> float:
    """The largest relative difference between two loss curves."""
    return max(abs(one / other - 1) for one, other in zip(found, expected, strict=True))
