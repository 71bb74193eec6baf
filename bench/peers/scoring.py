"""BLEU, chrF and TER, beside sacreBLEU."""

import gzip
import json
import random
import sys

from peers.rig import Command, Rig, run

LINES = 100_000
METRICS = ["bleu", "chrf", "ter"]


def score(rig: Rig) -> None:
    pairs = gzip.decompress((rig.data / "tatoeba/deu.txt.gz").read_bytes()).decode().split("\n")
    chance = random.Random(0)
    references = [pair.split("\t")[1] for pair in chance.sample(list(filter(None, pairs)), LINES)]
    words = " ".join(references).split()

    def spoil(reference: str) -> str:
        """As a translation would: some words are others, and some clauses are in another order."""
        kept = [chance.choice(words) if chance.random() < 0.2 else w for w in reference.split()]
        turn = chance.randrange(len(kept)) if chance.random() < 0.2 else 0
        return " ".join(kept[turn:] + kept[:turn])

    hyp, ref = rig.work / "hypotheses.txt", rig.work / "references.txt"
    hyp.write_text("".join(f"{spoil(line)}\n" for line in references))
    ref.write_text("".join(f"{line}\n" for line in references))

    ours: Command = [rig.programs / "mmtctl", "score", "--hyp", hyp, "--ref", ref, "--json"]
    peer: Command = [sys.executable, "-m", "sacrebleu", ref, "-i", hyp, "-w", "6", "-m", *METRICS]
    contenders = {"mmt": lambda: run(ours), "sacreBLEU": lambda: run(peer)}
    results = rig.race(f"Three scores of {LINES:,} lines", contenders)
    found, expected = (json.loads(runs[0].output) for runs in results.values())
    gap = max(abs(found[name] - one["score"]) for name, one in zip(METRICS, expected, strict=True))
    print(f"\nThe scores differ by at most {gap:.0e}.")
