"""Times beam search in the tool that a model was exported to. The result is one JSON line.

On a GPU, `transformers` runs in bf16 and CTranslate2 in float16. Sentences are sorted by length.
Each size of batch is tried after a warm-up, and the fastest counts.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import ctranslate2
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

BEAM, LENGTH_PENALTY = 4, 0.6
BATCH_SENTENCES = [128, 512]

# From a batch's token ids, and the most tokens to write, to the translations' ids.
Search = Callable[[list[list[int]], int], list[list[int]]]


def with_transformers(folder: Path, device: str) -> Search:
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype).to(device)

    def search(sources: list[list[int]], limit: int) -> list[list[int]]:
        batch = tokenizer.pad({"input_ids": sources}, return_tensors="pt").to(device)
        found = model.generate(
            **batch,
            num_beams=BEAM,
            length_penalty=LENGTH_PENALTY,
            early_stopping=True,
            max_length=1 + limit,
        )
        return list(found.tolist())

    return search


def with_ctranslate2(folder: Path, device: str) -> Search:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    compute_type = "float16" if device == "cuda" else "float32"
    translator = ctranslate2.Translator(str(folder), device, compute_type=compute_type)
    ids = tokenizer.get_vocab()
    tokens = {number: token for token, number in ids.items()}

    def search(sources: list[list[int]], limit: int) -> list[list[int]]:
        found = translator.translate_batch(
            [[tokens[number] for number in source] for source in sources],
            beam_size=BEAM,
            length_penalty=LENGTH_PENALTY,
            max_decoding_length=limit,
        )
        return [[ids[token] for token in result.hypotheses[0]] for result in found]

    return search


TOOLS = {"transformers": with_transformers, "ctranslate2": with_ctranslate2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("model", type=Path)
    parser.add_argument("lines", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    search = TOOLS[args.tool](args.model, args.device)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    lines = args.lines.read_text().removesuffix("\n").split("\n")

    def translate(lines: list[str], size: int) -> tuple[float, int, int]:
        start, words = time.perf_counter(), 0
        sources = sorted(tokenizer(lines)["input_ids"], key=len)
        for batch in (sources[first : first + size] for first in range(0, len(sources), size)):
            # This is mmt's limit for the batch's longest sentence.
            found = search(batch, 2 * len(batch[-1]) + 20)
            texts = tokenizer.batch_decode(found, skip_special_tokens=True)
            words += sum(len(text.split()) for text in texts)
        return time.perf_counter() - start, words, size

    translate(lines[:8], 8)
    seconds, words, size = min(translate(lines, size) for size in BATCH_SENTENCES)
    print(json.dumps({"seconds": seconds, "words": words, "batch_sentences": size}))


if __name__ == "__main__":
    main()
