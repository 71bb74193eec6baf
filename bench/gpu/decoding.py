"""Times beam search with Base, beside `transformers` and CTranslate2."""

import gzip
import time
from collections.abc import Iterator
from pathlib import Path

from common.programs import run
from gpu.rig import BASE, Rig, Row


def pretrained(rig: Rig) -> Path:
    """A model that has learnt to end its sentences, so that searches stop as real ones do."""
    output = rig.work / "base"
    changes = [f"resources={{device: {rig.device}, max: 1}}", "stages.finetune.skip=true"]
    changes += [f"stages.pretrain.steps={4000 if rig.on_gpu else 5}"]
    local: list[str | Path] = ["--local", "--state", rig.work / "base-state", "--output", output]
    run(rig.programs / "mmtctl", "submit", BASE, *local, *rig.base_options(changes), seconds=1200)
    return output / "model"


def base(rig: Rig) -> Iterator[Row]:
    model, mmtctl = pretrained(rig), rig.programs / "mmtctl"
    files = sorted((rig.data / "newstest/en-de").glob("*.eng.gz"))
    news = [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    lines = [line for line in news if line.strip()][: 8192 if rig.on_gpu else 8]
    first, source = rig.work / "first.txt", rig.work / "source.txt"
    first.write_bytes(lines[0] + b"\n")
    source.write_bytes(b"".join(line + b"\n" for line in lines))

    def translate(file: Path) -> tuple[float, int]:
        start = time.perf_counter()
        text = run(
            mmtctl, "translate", "--model", model, "--device", rig.device, "--no-protect", file
        )
        return time.perf_counter() - start, len(text.split())

    # The time to start and load the model is left out, as it is for the peers.
    (start, _), (whole, words) = (min(map(translate, [file] * 3)) for file in (first, source))
    seconds = whole - start
    yield Row("decoding", None, f"{seconds:.2f} s for {len(lines):,} lines, {words:,} words out")

    for name, tool in [("transformers", "transformers"), ("CTranslate2", "ctranslate2")]:
        run(mmtctl, "export", model, rig.work / tool, "--to", tool)
        try:
            peer = rig.time_peer("exported_translate", tool, rig.work / tool, source)
        except RuntimeError as error:
            # Its packages are built for one version of CUDA.
            if tool != "ctranslate2" or not rig.on_gpu:
                raise
            yield Row(f"decoding against {name}", None, f"it failed: {str(error).splitlines()[-1]}")
            continue
        ratio = peer["seconds"] / seconds
        detail = "{seconds:.2f} s in batches of {batch_sentences}, {words:,} words out".format(
            **peer
        )
        yield Row(
            f"decoding against {name}", rig.meets(ratio > 1), f"{ratio:.2f}x (target 1); {detail}"
        )
