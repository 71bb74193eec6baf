"""Scores the cases on standard input with sacreBLEU, for comparison with this crate."""

import json
import sys
from typing import Any

from sacrebleu import BLEU, CHRF, TER


def scores(case: dict[str, Any]) -> list[tuple[float, str]]:
    """The value and signature of BLEU, chrF and TER."""
    metrics = [BLEU(tokenize=case["tokenizer"], force=True), CHRF(), TER(**case["ter"])]
    return [
        (
            metric.corpus_score(case["hypotheses"], case["references"]).score,
            str(metric.get_signature()),
        )
        for metric in metrics
    ]


if __name__ == "__main__":
    json.dump([scores(case) for case in json.load(sys.stdin.buffer)], sys.stdout)
