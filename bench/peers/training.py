"""Training steps: beside PyTorch, and as the batch and the context grow."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from common.programs import ROOT
from peers.rig import BASE, SMALL, Command, Results, Rig, Run, run, run_peer, seconds

T5 = ROOT / "configs/published/t5-small-bcontrast.yaml"

# The options of baselines/torch_step.py for each of a peer's modes.
Modes = Mapping[str, list[str]]
PYTORCH_F32 = {"PyTorch, f32 on MKL": [], "PyTorch, f32 on oneDNN": ["--onednn"]}
PYTORCH_BF16 = {"PyTorch, bf16 autocast": ["--precision=bf16"]}

# These hold mmt, PyTorch and its libraries to the instructions of a processor without AVX-512.
AVX2 = {
    "MMT_MAX_CPU_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def step(rig: Rig, command: Command, environment: Mapping[str, str] | None = None) -> Run:
    return run(command, environment).per_step(rig.cpu_time)


def has_bf16(title: str) -> bool:
    found = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    if not found:
        print(f"\n{title}: left out, as this processor has no AVX-512 BF16.")
    return found


def dump(rig: Rig, job: Path, stage: str, precision: str) -> Path:
    """Writes the stage's first weights and its samples for the peer."""
    folder = rig.work / "dump"
    run([*rig.bench(job, stage, 1, [f"precision={precision}"]), "--dump", folder])
    return folder


def beside(
    rig: Rig,
    title: str,
    ours: Command,
    theirs: Command,
    modes: Modes,
    environment: Mapping[str, str] | None = None,
) -> Results:
    """Races mmt's command against each mode of the peer's, and says how it did beside the best."""
    threads = f"--threads={len(os.sched_getaffinity(0))}"

    def peer(options: list[str]) -> Run:
        ran = run_peer("torch_step", *theirs, threads, *options, environment=environment)
        return ran.per_step(rig.cpu_time)

    contenders: dict[str, Callable[[], Run]] = {
        "mmt": partial(step, rig, [*ours, threads], environment),
        **{name: partial(peer, options) for name, options in modes.items()},
    }
    results = rig.race(title, contenders)
    best = min(modes, key=lambda name: seconds(results[name]))
    own_peak, peak = (max(one.peak_bytes for one in results[name]) for name in ("mmt", best))
    print(
        f"\nmmt is {seconds(results[best]) / seconds(results['mmt']):.2f} times as fast as"
        f" {best}, in {own_peak / peak:.0%} of its peak memory."
    )
    print(
        "A step has {target_tokens_per_step:.0f} real target tokens. PyTorch {torch} adds"
        " {padding_share:.0%} padding, and trains {trained_weights:,} weights.".format(
            **json.loads(results[best][0].output)
        )
    )
    return results


def beside_pytorch(
    rig: Rig, title: str, job: Path, stage: str, steps: int, precision: str = "f32"
) -> Results:
    ours = rig.bench(job, stage, steps, [f"precision={precision}"])
    theirs: Command = [dump(rig, job, stage, precision), f"--steps={steps}"]
    modes = PYTORCH_BF16 if precision == "bf16" else PYTORCH_F32
    return beside(rig, f"{title}, {precision}", ours, theirs, modes)


def base_stage_1(rig: Rig) -> None:
    ours, peer, *_ = beside_pytorch(rig, "Base, stage 1", BASE, "pretrain", 2).values()
    rate = product_operations(rig.work / "dump", json.loads(peer[0].output)) / seconds(ours)
    rates = json.loads(run_peer("torch_products").output)
    library, best = max(rates.items(), key=lambda entry: entry[1])
    print(
        f"mmt's whole step runs at {rate / 1e9:.0f} GFLOP/s of matrix products:"
        f" {rate / best:.0%} of the best lone product's {best / 1e9:.0f}, in {library}."
    )


def base_stage_1_in_bf16(rig: Rig) -> None:
    if has_bf16("Base, stage 1, bf16"):
        beside_pytorch(rig, "Base, stage 1", BASE, "pretrain", 2, "bf16")


def base_stage_3(rig: Rig) -> None:
    beside_pytorch(rig, "Base, stage 3", BASE, "finetune", 2)


def small_stage_1(rig: Rig) -> None:
    beside_pytorch(rig, "Small, stage 1", SMALL, "pretrain", 50)


def beside_transformers(
    rig: Rig, title: str, precision: str, modes: Modes, environment: Mapping[str, str] | None = None
) -> None:
    """Both sides start from t5-small's own weights, with the job's trimmed vocabulary."""
    dumped, exported = dump(rig, T5, "finetune", precision), rig.work / "dump-for-transformers"
    shutil.rmtree(exported, ignore_errors=True)
    run([rig.programs / "mmtctl", "export", "--to=transformers", dumped, exported])
    ours = rig.bench(T5, "finetune", 10 if precision == "bf16" else 4, [f"precision={precision}"])
    theirs: Command = [dumped, "--t5", exported, "--clip=1", f"--precision={precision}"]
    theirs.append("--steps=4" if precision == "bf16" else "--steps=2")
    beside(rig, f"t5-small on BConTrasT, {title}", ours, theirs, modes, environment)


def t5_in_bf16(rig: Rig) -> None:
    if has_bf16("t5-small on BConTrasT, bf16"):
        modes = {"transformers, autocast and compiled": ["--compile"]}
        beside_transformers(rig, "bf16", "bf16", modes)


def t5_in_bf16_uncompiled(rig: Rig) -> None:
    if has_bf16("t5-small on BConTrasT, bf16"):
        modes = {f"transformers, autocast, {it}": [f"--attention={it}"] for it in ("sdpa", "eager")}
        beside_transformers(rig, "bf16", "bf16", modes)


def t5_on_avx2(rig: Rig) -> None:
    modes = {
        f"transformers, {name.removeprefix('PyTorch, ')}": it for name, it in PYTORCH_F32.items()
    }
    beside_transformers(rig, "f32 on AVX2", "f32", modes, AVX2)


def growth(rig: Rig) -> None:
    def small(stage: str, steps: int, change: str) -> Callable[[], Run]:
        return partial(step, rig, rig.bench(SMALL, stage, steps, [f"stages.{stage}.{change}"]))

    sizes = {1024: 30, 10240: 3}
    rig.race(
        "Small, stage 1, tokens in a shard",
        {f"{n:,}": small("pretrain", steps, f"batch.tokens={n}") for n, steps in sizes.items()},
    )
    rig.race(
        "Small, stage 3, turns of context",
        {str(turns): small("finetune", 15, f"context.turns={turns}") for turns in (1, 3, 10)},
    )


def product_operations(dump: Path, counts: dict[str, float]) -> float:
    """In the linear layers of a mean stage-1 step: two for each weight and token, three times."""
    config = json.loads((dump / "config.json").read_text())
    width, ffn, layers = (config["shape"][key] for key in ("width", "ffn", "layers"))
    # The decoder's keys and values of the source, and its six other square matrices.
    per_source = layers * (6 * width**2 + 2 * width * ffn)
    per_target = per_source + width * config["vocabulary_size"]
    targets = counts["target_tokens_per_step"]
    sources = counts["real_tokens_per_step"] - targets
    return float(6 * (sources * per_source + targets * per_target))
