"""Training steps: beside PyTorch, and as the batch and the context grow."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from peers.rig import BASE, SMALL, Command, Results, Rig, Run, run, run_peer, seconds

PYTORCH = {
    "PyTorch, f32 on MKL": [],
    "PyTorch, f32 on oneDNN": ["--onednn"],
    "PyTorch, bf16 autocast": ["--precision", "bf16"],
}


def step(command: Command) -> Run:
    return run(command).per_step()


def beside_pytorch(rig: Rig, title: str, job: Path, stage: str, steps: int) -> Results:
    def peer(options: list[str]) -> Run:
        return run_peer("torch_step", rig.work / "dump", f"--steps={steps}", *options).per_step()

    run([*rig.bench(job, stage, 1, []), "--dump", rig.work / "dump"])
    contenders: dict[str, Callable[[], Run]] = {
        "mmt, f32": partial(step, rig.bench(job, stage, steps, []))
    }
    has_bf16 = "_bf16" in Path("/proc/cpuinfo").read_text()
    for name, options in PYTORCH.items():
        if "bf16" not in name or has_bf16:
            contenders[name] = partial(peer, options)
    if has_bf16:
        contenders["mmt, bf16"] = partial(step, rig.bench(job, stage, steps, ["precision=bf16"]))
    results = rig.race(title, contenders)
    counts = json.loads(results["PyTorch, f32 on MKL"][0].output)
    print(
        "\nA step has {target_tokens_per_step:.0f} real target tokens."
        " PyTorch {torch} adds {padding_share:.0%} padding.".format(**counts)
    )
    return results


def base_stage_1(rig: Rig) -> None:
    ours, peer, *_ = beside_pytorch(rig, "Base, stage 1", BASE, "pretrain", 2).values()
    rate = product_operations(rig.work / "dump", json.loads(peer[0].output)) / seconds(ours)
    rates = json.loads(run_peer("torch_products").output)
    library, best = max(rates.items(), key=lambda entry: entry[1])
    print(
        f"mmt's whole step runs at {rate / 1e9:.0f} GFLOP/s of matrix products:"
        f" {rate / best:.0%} of the best lone product's {best / 1e9:.0f}, in {library}."
    )


def base_stage_3(rig: Rig) -> None:
    beside_pytorch(rig, "Base, stage 3", BASE, "finetune", 2)


def small_stage_1(rig: Rig) -> None:
    beside_pytorch(rig, "Small, stage 1", SMALL, "pretrain", 50)


def growth(rig: Rig) -> None:
    def small(stage: str, steps: int, change: str) -> Callable[[], Run]:
        return partial(step, rig.bench(SMALL, stage, steps, [f"stages.{stage}.{change}"]))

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
