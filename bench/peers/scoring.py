"""BLEU, chrF and TER, beside sacreBLEU."""

import json
import sys
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from peers.rig import Command, Rig, run

LINES = 100_000
METRICS = ["bleu", "chrf", "ter"]


def repeated(rig: Rig, name: str) -> Path:
    """Each line gets its number, or sacreBLEU would find the repeats in its caches."""
    text = (rig.data / f"wmt22-scores/generaltest2022.en-de.{name}.de").read_text()
    lines = zip(range(LINES), cycle(text.removesuffix("\n").split("\n")))
    (rig.work / name).write_text("".join(f"{number} {line}\n" for number, line in lines))
    return rig.work / name


def score(rig: Rig) -> None:
    """One round, as sacreBLEU takes minutes."""
    hyp, ref = repeated(rig, "hyp.Online-B"), repeated(rig, "ref.A")
    ours: Command = [rig.programs / "mmtctl", "score", "--hyp", hyp, "--ref", ref, "--json"]
    peer: Command = [sys.executable, "-m", "sacrebleu", ref, "-i", hyp, "-w", "6", "-m", *METRICS]
    contenders = {"mmt": lambda: run(ours), "sacreBLEU": lambda: run(peer)}
    results = replace(rig, rounds=1).race(f"Three scores of {LINES:,} lines, once", contenders)
    found, expected = (json.loads(runs[0].output) for runs in results.values())
    gap = max(abs(found[name] - one["score"]) for name, one in zip(METRICS, expected, strict=True))
    print(f"\nThe scores differ by at most {gap:.0e}.")
