"""t5-small in int8 beside CTranslate2, on the agents' turns of BConTrasT.

CTranslate2 chooses its settings on some of the dev set, and both are then timed on the test set.
"""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles
from typing import IO, Any

from peers.rig import Command, Rig, Run, run, run_peer, seconds
from peers.serving import call, server

DEV, TEST = "dev.json", "test1_corpus-with_gold_references.json"
PROMPT = "translate English to German: "
WARM_UP = "Thank you."
# CTranslate2 otherwise leaves AVX-512 unused outside its products.
WIDEST = {"CT2_FORCE_CPU_ISA": "AVX512"} if "avx512bw" in Path("/proc/cpuinfo").read_text() else {}


def turns(rig: Rig, file: str, side: str = "source") -> list[str]:
    dialogues = json.loads((rig.data / "bcontrast" / file).read_text()).values()
    spoken = (turn for dialogue in dialogues for turn in dialogue if turn["speaker"] == "agent")
    return [" ".join(turn[side].split()) for turn in spoken]


def text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def written(rig: Rig, name: str, content: str) -> Path:
    (rig.work / name).write_text(content)
    return rig.work / name


def model(rig: Rig) -> list[str]:
    return [f"--model={rig.t5}", "--languages=en,de"]


class Peer:
    """CTranslate2 with the same weights, and the settings in which it is fastest on `sample`."""

    def __init__(self, rig: Rig, sample: list[str], *options: str) -> None:
        self.rig, self.folder = rig, rig.work / "t5-ctranslate2"
        shutil.rmtree(self.folder, ignore_errors=True)
        export: Command = [rig.programs / "mmtctl", "export", rig.t5, self.folder]
        run([*export, "--to=ctranslate2", "--languages=en,de"])
        self.options = [f"--prompt={PROMPT}", *options]
        settings = self.translate(sample)["settings"]
        self.options.append(f"--settings={json.dumps(settings)}")
        print(f"\nCTranslate2 is fastest with {settings}.")

    def translate(self, lines: list[str]) -> dict[str, Any]:
        source = written(self.rig, "source.txt", text(lines))
        ran = run_peer("ct2_int8", self.folder, source, *self.options, environment=WIDEST)
        return dict(json.loads(ran.output))


def translate(rig: Rig, lines: list[str], *options: str) -> Run:
    """The time starts once the model has loaded and translated a line, as the peer's does."""

    def send(pipe: IO[str], lines: list[str]) -> None:
        pipe.write(text(lines))
        pipe.flush()

    command: Command = [rig.programs / "mmtctl", "translate", *model(rig), "--device=cpu", *options]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mmt,
        ThreadPoolExecutor(1) as sender,
    ):
        assert mmt.stdin is not None and mmt.stdout is not None
        send(mmt.stdin, [WARM_UP])
        mmt.stdout.readline()
        start = time.perf_counter()
        sender.submit(send, mmt.stdin, lines)
        output = "".join(mmt.stdout.readline() for _ in lines)
        elapsed = time.perf_counter() - start
    if mmt.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed")
    return Run(elapsed, 0, output)


def bleu(rig: Rig, translations: str) -> float:
    found = written(rig, "found.txt", translations)
    references = written(rig, "references.txt", text(turns(rig, TEST, "target")))
    score: Command = [rig.programs / "mmtctl", "score", "--hyp", found, "--ref", references]
    return float(json.loads(run([*score, "--json"]).output)["bleu"])


def batches(rig: Rig) -> None:
    """Without protection, mmt has the peer's task. With it, it searches some turns twice."""
    lines, ctranslate2 = turns(rig, TEST), Peer(rig, turns(rig, DEV)[::8])

    def peer() -> Run:
        found = ctranslate2.translate(lines)
        return Run(sum(found["seconds"]), 0, text(found["translations"]))

    contenders = {
        "mmt, int8": lambda: translate(rig, lines, "--precision=int8", "--no-protect"),
        "mmt, int8, protected": lambda: translate(rig, lines, "--precision=int8"),
        "mmt, f32": lambda: translate(rig, lines, "--no-protect"),
        "CTranslate2, int8": peer,
    }
    results = replace(rig, rounds=1).race(f"t5-small, {len(lines):,} turns, once", contenders)
    exact = results["mmt, f32"][0].output.split("\n")[:-1]
    print("\n| | BLEU | Translations that are those of f32 |\n|---|---|---|")
    for name, (ran, *_) in results.items():
        pairs = zip(ran.output.split("\n")[:-1], exact, strict=True)
        same = sum(one.split() == other.split() for one, other in pairs)
        print(f"| {name} | {bleu(rig, ran.output):.2f} | {same / len(lines):.1%} |")
    ours, protected, _, theirs = map(seconds, results.values())
    plain, guarded = theirs / ours, theirs / protected
    print(f"\nIn batches, mmt is {plain:.2f}x as fast, or {guarded:.2f}x with protection.")


def messages(rig: Rig) -> None:
    """mmt's times include HTTP and protection. CTranslate2 is called as a library."""
    lines = turns(rig, TEST)[::3]
    ctranslate2 = Peer(rig, turns(rig, DEV)[::50], "--one-at-a-time")
    bodies = [json.dumps({"text": line, "source": "en"}).encode() for line in [WARM_UP, *lines]]
    with server(rig, *model(rig), "--precision=int8") as address:
        ours = call(address, bodies)[1:]
    theirs = ctranslate2.translate(lines)["seconds"]
    print(f"\n| t5-small, {len(lines)} turns, one at a time | Median | 99th percentile |")
    print("|---|---|---|")
    cuts = [(median(times), quantiles(times, n=100)[-1]) for times in (ours, theirs)]
    for name, (middle, tail) in zip(["mmt, int8", "CTranslate2, int8"], cuts, strict=True):
        print(f"| {name} | {1000 * middle:.1f} ms | {1000 * tail:.1f} ms |")
    middle, tail = (other / own for own, other in zip(*cuts, strict=True))
    print(f"\nmmt is {middle:.2f}x as fast at the median, and {tail:.2f}x at the 99th percentile.")
