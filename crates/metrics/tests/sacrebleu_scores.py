"""Scores the cases on standard input with sacreBLEU, for comparison with this crate."""

import json
import sys
from typing import Any
from unittest import mock

import numpy as np
from sacrebleu import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest


def score(metric: Metric, case: dict[str, Any]) -> dict[str, Any]:
    """The value and its signature."""
    value = metric.corpus_score(case["hypotheses"], case["references"]).score
    return {"score": value, "signature": str(metric.get_signature())}


def significance(metric: Metric, case: dict[str, Any]) -> dict[str, Any]:
    """The paired bootstrap against the case's baseline, on the case's own resamples."""
    systems = [("baseline", case["baseline"]), ("system", case["hypotheses"])]
    resamples = np.array(case["resamples"])
    with mock.patch("numpy.random.default_rng") as generator:
        generator.return_value.choice.return_value = resamples
        test = PairedTest(systems, {"": metric}, case["references"], "bs", len(resamples))
        *_, (_, result) = test()[1].values()
    return {"p_value": result.p_value, "radius": float(result.ci)}


def answer(case: dict[str, Any]) -> list[dict[str, Any]]:
    """For BLEU, chrF and TER."""
    metrics = [BLEU(tokenize=case["tokenizer"], force=True), CHRF(), TER(**case["ter"])]
    return [(significance if "baseline" in case else score)(metric, case) for metric in metrics]


if __name__ == "__main__":
    json.dump([answer(case) for case in json.load(sys.stdin.buffer)], sys.stdout)
