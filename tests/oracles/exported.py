"""Translates with models that mmt exported, as their users would, and notes the tokens.

Each folder holds the exports `transformers` and `ctranslate2`, and a task.json. The tokens are
written beside them, as found.json.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import ctranslate2
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedTokenizerBase


def with_transformers(folder: Path, task: dict[str, Any]) -> list[list[int]]:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model, problems = AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(problems.values()), f"{folder}: {problems}"
    tags = len(task["tags"])
    batch = tokenizer(task["sources"], padding=True, return_tensors="pt")
    outputs = model.generate(**batch, num_beams=1, max_length=1 + tags + task["limit"])
    end = model.generation_config.eos_token_id
    rows = [[*row, end] for row in outputs[:, 1 + tags :].tolist()]
    return [row[: row.index(end)] for row in rows]


def source_tokens(tokenizer: PreTrainedTokenizerBase, source: str) -> list[str]:
    # With separate vocabularies, the tokenizer would look the ids up in the target's.
    if getattr(tokenizer, "separate_vocabs", False):
        return [*tokenizer.tokenize(source), tokenizer.eos_token]
    return list(tokenizer.convert_ids_to_tokens(tokenizer.encode(source)))


def with_ctranslate2(folder: Path, task: dict[str, Any]) -> list[list[str]]:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    results = ctranslate2.Translator(str(folder), intra_threads=1).translate_batch(
        [source_tokens(tokenizer, source) for source in task["sources"]],
        target_prefix=[task["tags"]] * len(task["sources"]),
        beam_size=1,
        max_decoding_length=len(task["tags"]) + task["limit"],
    )
    return [result.hypotheses[0][len(task["tags"]) :] for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root: Path = parser.parse_args().folder
    torch.set_num_threads(1)
    for folder in sorted(root.iterdir()):
        task = json.loads((folder / "task.json").read_text())
        found = {
            "transformers": with_transformers(folder / "transformers", task),
            "ctranslate2": with_ctranslate2(folder / "ctranslate2", task),
        }
        (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main()
