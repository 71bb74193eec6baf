"""Beam search, beside CTranslate2."""

import gzip
import json
import sys
from dataclasses import replace
from pathlib import Path

from tokenizers import Tokenizer

from peers.rig import BASE, SMALL, Rig, Run, run, run_peer

ONLY_PRETRAIN = ["stages.intermediate.skip=true", "stages.finetune.skip=true", "evaluate=null"]


def pretrained(rig: Rig, job: Path, changes: list[str]) -> Path:
    """The state folder keeps the model from one run of the benchmark to the next."""
    print(f"Training {job.name}, unless --work has it.", file=sys.stderr)
    state, output = rig.work / "models", rig.work / f"{job.stem}-trained"
    options = ["--local", f"--state={state}", f"--output={output}", "--replace"]
    run([rig.programs / "mmtctl", "submit", *rig.job(job, [*ONLY_PRETRAIN, *changes]), *options])
    return output / "model"


def beside_ctranslate2(rig: Rig, title: str, model: Path, lines: list[str], *options: str) -> None:
    source, nothing = rig.work / "source.txt", rig.work / "nothing.txt"
    source.write_text("".join(f"{line}\n" for line in lines))
    nothing.write_text("\n")

    def ours() -> Run:
        """Less the time to start and load the model, as for the peer."""
        start, whole = (
            run([rig.programs / "mmtctl", "translate", f"--model={model}", "--device=cpu", file])
            for file in (nothing, source)
        )
        return replace(whole, seconds=whole.seconds - start.seconds)

    def peer(library: str) -> Run:
        ran = run_peer("ct2_translate", model, source, f"--library={library}", *options)
        found = json.loads(ran.output)
        return Run(found["seconds"], ran.peak_bytes, "\n".join(found["translations"]))

    contenders = {
        "mmt, f32": ours,
        "CTranslate2, f32 on MKL": lambda: peer("mkl"),
        "CTranslate2, f32 on oneDNN": lambda: peer("onednn"),
    }
    found, expected, _ = (runs[0].output for runs in rig.race(title, contenders).values())
    pairs = zip(found.split("\n"), expected.split("\n"), strict=False)
    same = sum(one.split() == other.split() for one, other in pairs)
    lengths = f"{len(found.split()):,} words against {len(expected.split()):,}"
    print(f"\n{same:,} of {len(lines):,} translations are the same; {lengths}.")


def small_model(rig: Rig) -> Path:
    return rig.model or pretrained(rig, SMALL, [])


def small(rig: Rig) -> None:
    dialogues = json.loads((rig.data / "bcontrast/train.json").read_text()).values()
    turns = [turn for dialogue in dialogues for turn in dialogue if turn["speaker"] == "agent"]
    lines = [" ".join(turn["source"].split()) for turn in turns]
    beside_ctranslate2(rig, "Small, beam 4", small_model(rig), lines)


def base(rig: Rig) -> None:
    """Base is not trained, so every translation runs to the limit that its source's length sets."""
    model = pretrained(rig, BASE, ["stages.pretrain.steps=1"])
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    news = gzip.decompress(min((rig.data / "newstest/en-de").glob("*.eng.gz")).read_bytes())
    lengths = {line: len(tokenizer.encode(line)) for line in news.decode().split("\n")}
    lines = [line for n in (10, 20) for line in [one for one in lengths if lengths[one] == n][:32]]
    beside_ctranslate2(rig, "Base, beam 4", model, lines, "--batch-by-length")
