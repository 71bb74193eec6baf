"""Times training steps, beside PyTorch."""

from collections.abc import Iterator
from pathlib import Path

from common.programs import Json
from gpu.rig import Rig, Row

BASE_MILLISECONDS = 5.0
BIG = ["model={width: 1024, ffn: 4096, heads: 16}", "stages.pretrain.batch.tokens=10240"]
# PyTorch compiles each of them by itself.
STATIC_STEPS = 8


def time_steps(rig: Rig, stage: str, changes: list[str], *options: str | Path) -> Json:
    warmup, steps = (300, 100) if rig.on_gpu else (2, 5)
    return rig.time_base(stage, warmup, steps, *options, changes=changes)


def describe(ours: Json) -> str:
    return "{ms_per_step:.2f} ms for {target_tokens_per_step:.0f} target tokens".format(**ours)


def lead(ours: Json, peer: Json, target: float) -> tuple[bool, str]:
    ratio = peer["ms_per_step"] / ours["ms_per_step"]
    detail = "PyTorch {torch}: {ms_per_step:.2f} ms, {padding_share:.0%} padding".format(**peer)
    return ratio >= target, f"{ratio:.2f}x (target {target}); {detail}"


def base(
    rig: Rig, label: str, stage: str, targets: dict[str, float], most: float | None
) -> Iterator[Row]:
    """`targets` are the least speed-ups over each mode of PyTorch, and `most` is in ms."""
    dump = rig.work / f"dump-{stage}"
    ours = time_steps(rig, stage, [], "--dump", dump)
    ungraphed = time_steps(rig, stage, [], "--no-graphs")
    detail = describe(ours) + (f" (target {most} ms)" if most else "")
    passed = rig.meets(ours["ms_per_step"] <= most) if most else None
    yield Row(
        f"{label} step", passed, f"{detail}; {ungraphed['ms_per_step']:.2f} ms without graphs"
    )
    for mode, target in targets.items():
        peer = rig.time_torch(dump, *(["--compile"] if mode == "compiled" else []))
        is_ahead, detail = lead(ours, peer, target)
        yield Row(f"{label} against {mode}", is_ahead if rig.on_gpu else None, detail)
        detail = f"{ours['peak_bytes'] / 1e9:.2f} GB against {peer['peak_bytes'] / 1e9:.2f} GB"
        yield Row(f"{label} memory against {mode}", ours["peak_bytes"] < peer["peak_bytes"], detail)


def stage_1(rig: Rig) -> Iterator[Row]:
    return base(rig, "stage 1", "pretrain", {"eager": 2.5, "compiled": 1.3}, BASE_MILLISECONDS)


def stage_3(rig: Rig) -> Iterator[Row]:
    return base(rig, "stage 3", "finetune", {"eager": 3.0}, None)


def big(rig: Rig) -> Iterator[Row]:
    """Each timed batch is a bucket of its own, so no choice of buckets would pad less."""
    dump = rig.work / "dump-big"
    ours = time_steps(rig, "pretrain", BIG, "--dump", dump)
    yield Row("Big step", None, describe(ours))
    peer = rig.time_torch(dump, "--static", f"--steps={STATIC_STEPS if rig.on_gpu else 1}")
    is_ahead, detail = lead(ours, peer, 1.5)
    yield Row("Big against static graphs", rig.meets(is_ahead), detail)
