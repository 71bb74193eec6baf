"""Tests and times a CUDA build on one GPU, beside PyTorch, and ends with one table.

With `--device cpu` it rehearses every part on a tiny model, and its speeds have no targets.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

from common.corpus import write_corpus
from common.programs import ROOT, run, settings
from gpu import decoding, training
from gpu.recovery import kill_one_of_two
from gpu.rig import QUICKSTART, Rig, Row, widest_gap

WITH_ALL_DROPOUT = settings([f"model.{site}dropout=0.1" for site in ("", "attention_", "relu_")])


def check(rig: Rig) -> Iterator[Row]:
    for found in json.loads(run(rig.programs / "mmt-worker", "check", "--json"))["checks"]:
        yield Row(f"check: {found['name']}", found["status"] == "ok" or None, found["detail"])


def sanitizer(rig: Rig) -> Iterator[Row]:
    """Covers the trial of every operation, some steps of stage 3, and decoding."""
    command = [*rig.bench_command(QUICKSTART, "finetune", 0, 4), "--device", rig.device]
    command += ["--validate", *WITH_ALL_DROPOUT]
    if not rig.on_gpu:
        run(*command)
        yield Row("compute-sanitizer", None, "its command runs; the tool itself needs a GPU")
        return
    program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    # racecheck itself fails on a bf16 run, even when it is told to watch no kernel.
    for tool, precision in [("memcheck", "bf16"), ("racecheck", "f32")]:
        options = ["--tool", tool, "--error-exitcode", "1"]
        options += ["--kernel-name", "regex=^[a-z_0-9]+_f32$"] if tool == "racecheck" else []
        output = run(program, *options, *command, "--precision", precision)
        yield Row(f"compute-sanitizer {tool}", True, output.splitlines()[-1].strip("= "))


def quick_start(rig: Rig) -> Iterator[Row]:
    start = time.monotonic()
    report = rig.submit("quickstart", [], "--workers", "2")
    bleu, seconds = report["scores"]["test"]["bleu"], time.monotonic() - start
    on_device = report["execution"]["device"] == rig.device
    yield Row("quick start", on_device and bleu >= 95, f"{bleu:.1f} BLEU in {seconds:.0f} s")


def curves(rig: Rig) -> Iterator[Row]:
    def losses(*options: str) -> list[float]:
        command = rig.bench_command(QUICKSTART, "finetune", 0, 50)
        # At the quick start's own high rate, two runs soon part over a difference in rounding.
        command += settings(["optimizer.learning_rate=0.001"])
        return list(json.loads(run(*command, *WITH_ALL_DROPOUT, *options))["losses"])

    expected = losses("--device", "cpu")
    for kernels in ["fused", "candle"]:
        for precision, limit in [("f32", 1e-3), ("bf16", 1e-2)][: 1 + rig.on_gpu]:
            found = losses("--device", rig.device, "--kernels", kernels, "--precision", precision)
            gap = widest_gap(found, expected)
            detail = f"50 steps of stage 3 with dropout, every loss within {gap:.1e} of the CPU's"
            yield Row(f"loss curve, {kernels} {precision}", gap < limit, detail)


def precision(rig: Rig) -> Iterator[Row]:
    mixed, exact = (
        fmean(rig.time_base("pretrain", 0, 200, "--precision", kind)["losses"][-10:])
        for kind in (rig.precision, "f32")
    )
    gap = abs(mixed / exact - 1)
    detail = (
        f"{mixed:.4f} in {rig.precision} and {exact:.4f} in f32 over steps 191-200: {gap:.2%} apart"
    )
    yield Row("loss after 200 steps", gap < 0.01, detail)


def out_of_memory(rig: Rig) -> Iterator[Row]:
    if not rig.on_gpu:
        yield Row("out of memory", None, "not tried, as it would exhaust this machine's memory")
        return
    try:
        rig.time_base("pretrain", 0, 1, *settings(["stages.pretrain.batch.tokens=1000000"]))
    except RuntimeError as error:
        yield Row("out of memory", "`batch.tokens`" in str(error), str(error).strip())
    else:
        yield Row("out of memory", None, "a million tokens fit on this GPU")


PARTS: dict[str, Callable[[Rig], Iterator[Row]]] = {
    "check": check,
    "sanitizer": sanitizer,
    "quickstart": quick_start,
    "curves": curves,
    "recovery": kill_one_of_two,
    "memory": out_of_memory,
    "precision": precision,
    "stage1": training.stage_1,
    "stage3": training.stage_3,
    "big": training.big,
    "decoding": decoding.base,
}


def run_part(name: str, rig: Rig) -> Iterator[Row]:
    start = time.monotonic()
    try:
        for row in PARTS[name](rig):
            print(f"{row.name}: {row.detail}", file=sys.stderr)
            yield row
    except Exception as error:  # The other parts must still run.
        print(f"{name}: {error}", file=sys.stderr)
        yield Row(name, False, " ".join(str(error).split())[-200:])
    print(f"[{name} took {time.monotonic() - start:.0f} s]", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/gpu.sh", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release", help="mmt's programs")
    parser.add_argument(
        "--data-dir", type=Path, help="real corpora to time on (default: synthetic)"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    args = parser.parse_args()

    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        rig = Rig(
            args.device, args.bin.resolve(), (args.data_dir or work / "corpus").resolve(), work
        )
        if not args.data_dir:
            write_corpus(rig.data)
        rows = [row for name in args.only for row in run_part(name, rig)]

    width = max(len(row.name) for row in rows)
    for row in rows:
        verdict = {True: "ok", False: "FAILED", None: ""}[row.passed]
        print(f"{verdict:<7} {row.name:<{width}}  {row.detail}")
    data = "real" if args.data_dir else "synthetic"
    print(f"On {args.device}, timed on {data} text, in {time.monotonic() - start:.0f} s.")
    sys.exit(any(row.passed is False for row in rows))


if __name__ == "__main__":
    main()
