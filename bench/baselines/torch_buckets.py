"""Regroups samples by length, as a trainer that pads its batches would."""

from collections.abc import Iterable, Sequence
from random import Random

from oracles.batches import Sample, Shard


def real_tokens(samples: Iterable[Sample]) -> int:
    return sum(len(sample.row) + len(sample.target) for sample in samples)


def padded_tokens(batch: Sequence[Sample]) -> int:
    longest_row = max((len(sample.row) for sample in batch), default=0)
    return len(batch) * (longest_row + max((len(sample.target) for sample in batch), default=0))


def regroup(steps: list[list[Shard]]) -> list[list[Shard]]:
    """The same samples in the same number of steps and shards, with little padding."""
    shards = [shard for step in steps for shard in step]
    translations = iter(_rebatch([shard.translations for shard in shards]))
    discriminations = iter(_rebatch([shard.discriminations for shard in shards]))
    return [[Shard(next(translations), next(discriminations)) for _ in step] for step in steps]


def _rebatch(batches: list[list[Sample]]) -> list[list[Sample]]:
    """Tries several ways to weigh source against target length, and keeps the tightest."""
    samples = [sample for batch in batches for sample in batch]
    count = sum(1 for batch in batches if batch)
    if not samples:
        return batches
    band_counts = [bands for bands in (1, 2, 3, 4, 6, 8, 12, 16) if bands < count] + [len(samples)]
    tries = (_cut(_order(samples, bands), count) for bands in band_counts)
    best = min(tries, key=lambda groups: sum(map(padded_tokens, groups)))
    Random(0).shuffle(best)
    return [best.pop() if batch else [] for batch in batches]


def _order(samples: list[Sample], bands: int) -> list[Sample]:
    """Into bands by source length, and within these by target length, up and down in turn."""
    by_source = sorted(samples, key=lambda sample: (len(sample.row), len(sample.target)))
    ordered = []
    for band in range(bands):
        members = by_source[band * len(samples) // bands : (band + 1) * len(samples) // bands]
        ordered += sorted(members, key=lambda sample: len(sample.target), reverse=band % 2 == 1)
    return ordered


def _cut(samples: list[Sample], count: int) -> list[list[Sample]]:
    """Into `count` batches, raising a limit on their padded tokens until that allows it."""
    limit = real_tokens(samples) / count
    while len(batches := _fill(samples, limit)) > count:
        limit *= len(batches) / count
    while len(batches) < count:
        batches.sort(key=len)
        largest = batches.pop()
        batches += [largest[: len(largest) // 2], largest[len(largest) // 2 :]]
    return batches


def _fill(samples: list[Sample], limit: float) -> list[list[Sample]]:
    batches: list[list[Sample]] = [[]]
    row = target = 0
    for sample in samples:
        row, target = max(row, len(sample.row)), max(target, len(sample.target))
        if batches[-1] and (len(batches[-1]) + 1) * (row + target) > limit:
            batches.append([])
            row, target = len(sample.row), len(sample.target)
        batches[-1].append(sample)
    return batches
