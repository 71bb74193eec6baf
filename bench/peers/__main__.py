"""Times mmt beside its peers, in turn, on the same real text and weights. Prints Markdown."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path

from common.programs import ROOT
from peers import cluster, decoding, int8, scoring, serving, training
from peers.rig import Rig

PARTS: dict[str, Callable[[Rig], None]] = {
    "base1": training.base_stage_1,
    "base1-bf16": training.base_stage_1_in_bf16,
    "t5-bf16": training.t5_in_bf16,
    "t5-bf16-uncompiled": training.t5_in_bf16_uncompiled,
    "t5-avx2": training.t5_on_avx2,
    "small1": training.small_stage_1,
    "base3": training.base_stage_3,
    "growth": training.growth,
    "ranks": cluster.ranks,
    "overhead": cluster.overhead,
    "decode-small": decoding.small,
    "decode-base": decoding.base,
    "decode-int8": int8.batches,
    "message-int8": int8.messages,
    "serve": serving.throughput,
    "serve-short": serving.fairness,
    "score": scoring.score,
}


def processor() -> str:
    facts = dict(re.findall(r"^(\w[\w ]*\w)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    features = [name for name in ("avx2", "avx512f", "avx512_bf16") if name in facts["flags"]]
    model = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return f"{len(os.sched_getaffinity(0))} cores of {model}, with {', '.join(features)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/peers.sh", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora in docs/results.md")
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release", help="mmt's programs")
    parser.add_argument(
        "--work", type=Path, default=ROOT / "target/peers", help="keeps prepared data and models"
    )
    parser.add_argument("--model", type=Path, help="the small model (default: train its stage 1)")
    parser.add_argument(
        "--t5", default="hf:google-t5/t5-small", help="the int8 parts' model, such as a tuned one"
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="changes every job"
    )
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="time training steps in CPU seconds, not the clock's",
    )
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    programs, data, work = (folder.resolve() for folder in (args.bin, args.data, args.work))
    rig = Rig(programs, data, work, args.model, args.rounds, args.set, args.cpu_time, args.t5)
    print(f"On {processor()}. The spread is that of {rig.rounds} runs, over their median.")
    for name in args.only:
        PARTS[name](rig)


main()
