"""Writes synthetic stand-ins for the corpora of bench/jobs/base.yaml, for timing only.

The words are made up and follow Zipf's law, and each has one made-up translation. The mean
lengths are near those of WMT news and of BConTrasT's chats.
"""

import gzip
import json
import random
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

WORDS = 30_000


class Language:
    def __init__(self) -> None:
        self.random = random.Random(0)
        self.lexicon = [(self._word(), self._word()) for _ in range(WORDS)]
        self.weights = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))

    def _word(self) -> str:
        return "".join(self.random.choices(ascii_lowercase, k=self.random.randint(2, 7)))

    def pair(self, mean_words: int) -> tuple[str, str]:
        count = 1 + int(self.random.gammavariate(3, mean_words / 3))
        words = self.random.choices(self.lexicon, cum_weights=self.weights, k=count)
        return " ".join(word[0] for word in words), " ".join(word[1] for word in words)

    def chat(self) -> list[dict[str, str | int]]:
        turns: list[dict[str, str | int]] = []
        for number in range(25):
            speaker, (english, german) = self.random.choice(["agent", "customer"]), self.pair(10)
            source, target = (english, german) if speaker == "agent" else (german, english)
            turns.append(
                {"utteranceID": number, "speaker": speaker, "source": source, "target": target}
            )
        return turns


def write_corpus(folder: Path) -> None:
    def write(name: str, text: str) -> None:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())

    language = Language()
    news = [language.pair(23) for _ in range(30_000)]
    for side, (code, suffix) in enumerate([("eng", "En"), ("deu", "De")]):
        write(f"newstest/en-de/synthetic.{code}.gz", "".join(f"{pair[side]}\n" for pair in news))
        dialogues = ([language.pair(13)[side] for _ in range(8)] for _ in range(1000))
        lines = (" __eou__ ".join(dialogue) + " __eou__\n" for dialogue in dialogues)
        write(f"xdailydialog/dialogues_text_{suffix}.txt", "".join(lines))
    write(
        "bcontrast/train.json", json.dumps({str(number): language.chat() for number in range(550)})
    )
