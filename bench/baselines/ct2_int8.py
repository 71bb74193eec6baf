"""Times CTranslate2 in int8 on a model from `mmtctl export`. The result is one JSON line.

It reports the fastest of the settings that it tries. The times include the tokenizer's, and leave
out loading the model.
"""

import argparse
import json
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from ctranslate2 import Translator
from tokenizers import Tokenizer

BEAM, LENGTH_PENALTY = 4, 0.6
BATCH_SIZES = [32, 64]


@dataclass(frozen=True)
class Settings:
    inter_threads: int
    intra_threads: int
    batch_size: int


class Peer:
    def __init__(self, folder: Path, prompt: str, settings: Settings) -> None:
        self.prompt, self.batch_size = prompt, settings.batch_size
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.ids = self.tokenizer.get_vocab()
        self.translator = Translator(
            str(folder),
            compute_type="int8",
            inter_threads=settings.inter_threads,
            intra_threads=settings.intra_threads,
        )
        self.translate(settings.inter_threads * ["Thank you."])

    def translate(self, lines: list[str]) -> list[str]:
        """It sorts the lines by their length, and then cuts them into batches."""
        sources = [self.tokenizer.encode(self.prompt + line).tokens for line in lines]
        results = self.translator.translate_batch(
            sources,
            max_batch_size=self.batch_size,
            beam_size=BEAM,
            length_penalty=LENGTH_PENALTY,
            max_decoding_length=2 * max(map(len, sources)) + 20,
            disable_unk=True,
        )
        ids = [[self.ids[token] for token in result.hypotheses[0]] for result in results]
        return [" ".join(text.split()) for text in self.tokenizer.decode_batch(ids)]

    def timed(self, calls: list[list[str]]) -> tuple[list[float], list[str]]:
        """The seconds that each call takes, and all translations."""
        seconds, translations = [], []
        for lines in calls:
            start = time.perf_counter()
            translations += self.translate(lines)
            seconds.append(time.perf_counter() - start)
        return seconds, translations


def all_settings(one_at_a_time: bool) -> list[Settings]:
    cores = len(os.sched_getaffinity(0))
    threads = [count for count in range(1, cores + 1) if cores % count == 0]
    if one_at_a_time:
        return [Settings(1, count, 1) for count in threads]
    return [Settings(cores // count, count, size) for count in threads for size in BATCH_SIZES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("lines", type=Path)
    parser.add_argument("--prompt", default="", help="goes before each line")
    parser.add_argument("--one-at-a-time", action="store_true")
    parser.add_argument("--settings", help="as an earlier run gave them (default: try them all)")
    args = parser.parse_args()

    lines = args.lines.read_text().removesuffix("\n").split("\n")
    calls = [[line] for line in lines] if args.one_at_a_time else [lines]
    tried = all_settings(args.one_at_a_time)
    if args.settings:
        tried = [Settings(**json.loads(args.settings))]
    runs = {settings: Peer(args.model, args.prompt, settings).timed(calls) for settings in tried}
    best = min(runs, key=lambda settings: sum(runs[settings][0]))
    seconds, translations = runs[best]
    print(json.dumps({"settings": asdict(best), "seconds": seconds, "translations": translations}))


if __name__ == "__main__":
    main()
