"""Measures whether markup comes out whole, and around the words that it marked.

No public chats have markup, so this marks one word in turns of WMT24's validation set. It takes a
word whose translation is clear from the training set, and stands once in the turn's reference.
"""

import argparse
import csv
import json
import random
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from common.programs import ROOT, run

MARKUP = {
    "HTML": ('<a href="/help">', "</a>"),
    "XLIFF": ('<g id="1">', "</g>"),
    "Markdown": ("**", "**"),
}
MIN_MEETINGS = 3
MIN_DICE = 0.6
# Markup is still in its place if it also takes in an article or the like.
MAX_OTHER_WORDS = 1


@dataclass
class Case:
    kind: str
    text: str
    translation: str


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def english_turns(file: Path) -> list[tuple[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        rows = [row for row in csv.DictReader(lines) if row["source_language"] == "en"]
    return sorted({(" ".join(row["source"].split()), row["reference"]) for row in rows})


def learn_lexicon(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Each English word's best match by Dice's coefficient, where that is high."""
    english: Counter[str] = Counter()
    german: Counter[str] = Counter()
    meetings: Counter[tuple[str, str]] = Counter()
    for source, target in pairs:
        sources, targets = set(words(source)), set(words(target))
        english.update(sources)
        german.update(targets)
        meetings.update(product(sources, targets))
    scored = [
        (2 * met / (english[word] + german[other]), word, other)
        for (word, other), met in meetings.items()
        if met >= MIN_MEETINGS and len(word) > 3 and word != other
    ]
    return {word: other for dice, word, other in sorted(scored) if dice >= MIN_DICE}


def make_cases(data: Path, count: int) -> list[Case]:
    lexicon = learn_lexicon(english_turns(data / "train.en-de.csv"))
    turns = english_turns(data / "valid.en-de.csv")
    draws = random.Random(0)
    draws.shuffle(turns)
    cases: list[Case] = []
    for source, reference in turns:
        clear = [
            word
            for word in re.finditer(r"(?<= )[A-Za-z]+(?=[ ,.?!])", source)
            if words(source).count(word[0].lower()) == 1
            and words(reference).count(lexicon.get(word[0].lower(), "")) == 1
        ]
        if clear and len(cases) < count:
            word, kind = draws.choice(clear), list(MARKUP)[len(cases) % len(MARKUP)]
            text = source[: word.start()] + word[0].join(MARKUP[kind]) + source[word.end() :]
            cases.append(Case(kind, text, lexicon[word[0].lower()]))
    return cases


def judge(case: Case, output: str) -> list[str]:
    """What can be said for an output. Its place is judged only if it has the expected word."""
    opening, closing = map(re.escape, MARKUP[case.kind])
    marked = re.search(rf"{opening}(\S|\S.*?\S){closing}", output)
    is_once = len(re.findall(f"{opening}|{closing}", output)) == 2
    inside = words(marked[1]) if marked and is_once else []
    verdicts = {
        "whole": bool(inside),
        "judged": case.translation in words(output),
        "placed": case.translation in inside and len(inside) <= 1 + MAX_OTHER_WORDS,
    }
    return [verdict for verdict, holds in verdicts.items() if holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model from English to German, as --model takes it")
    parser.add_argument("data", type=Path, help="the folder of WMT24's train and valid.en-de.csv")
    parser.add_argument("--turns", type=int, default=300)
    parser.add_argument("--programs", type=Path, default=ROOT / "target/release")
    parser.add_argument("options", nargs="*", help="after --, more flags for `mmtctl translate`")
    args = parser.parse_intermixed_args()

    cases = make_cases(args.data, args.turns)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "turns.txt"
        file.write_text("".join(f"{case.text}\n" for case in cases), encoding="utf-8")
        command = [args.programs / "mmtctl", "--json", "translate", "--model", args.model, file]
        lines = run(*command, *args.options).splitlines()
    print("| Markup | Whole | Around the right word |\n|---|---|---|")
    outputs = list(zip(cases, map(json.loads, lines), strict=True))
    for kind in MARKUP:
        verdicts = [judge(case, output) for case, output in outputs if case.kind == kind]
        counts = Counter(verdict for each in verdicts for verdict in each)
        whole, placed = counts["whole"], counts["placed"]
        print(f"| {kind} | {whole} of {len(verdicts)} | {placed} of {counts['judged']} |")


if __name__ == "__main__":
    main()
