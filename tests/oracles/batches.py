"""Reads the samples that mmt wrote to batches.json, and pads them into tensors."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

BATCHES_VERSION = 1
CONFIG_VERSION = 2
# The PyTorch models compute only what a job trains from scratch.
ARCHITECTURE: dict[str, Any] = {
    "embedding_scale": "sqrt-width",
    "positions": "interleaved-sinusoids",
    "attention_scale": "inverse-sqrt-head-size",
    "biases": {"attention": True, "feed_forward": True, "norm": True},
}
PAD, BOS, EOS, SEP, CLS = range(5)
# What a token is part of.
PADDING, CONTEXT, UTTERANCE = range(3)
TASKS = ("utterance", "speaker")

# Word, position, speaker, turn and part.
Token = tuple[int, int, int, int, int]


@dataclass(frozen=True)
class Sample:
    """A row with its target or its label. The objective gains weight * share * loss."""

    row: list[Token]
    share: float
    weight: float
    meter: int
    # With its <eos>.
    target: Sequence[int] = ()
    smoothing: float = 0.0
    task: int = 0
    label: bool = False


@dataclass(frozen=True)
class Shard:
    translations: list[Sample]
    discriminations: list[Sample]


def read_versioned(path: Path, version: int = BATCHES_VERSION) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    if content.get("format_version") != version:
        raise ValueError(f"{path} is not of format version {version}; dump it again")
    return content


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    config = read_versioned(path, CONFIG_VERSION)
    for key, value in ARCHITECTURE.items():
        if config[key] != value:
            raise ValueError(f"{path} has {key} {config[key]}, and the oracle only {value}")
    return config


def read_steps(folder: Path) -> list[list[Shard]]:
    """Each step's shards."""
    steps = read_versioned(folder / "batches.json")["steps"]
    return [[_read_shard(shard) for shard in step] for step in steps]


def _read_shard(shard: dict[str, Any]) -> Shard:
    translations = [
        Sample(
            _lay_out(sample["row"], needs_cls=False),
            target=[*sample["target"], EOS],
            smoothing=loss["smoothing"],
            **loss["term"],
        )
        for loss in shard["translations"]
        for sample in loss["samples"]
    ]
    discriminations = [
        Sample(
            _lay_out(sample["row"], needs_cls=True),
            task=TASKS.index(sample["task"]),
            label=sample["label"],
            **sample["term"],
        )
        for sample in shard["discriminations"]
    ]
    return Shard(translations, discriminations)


def _lay_out(row: dict[str, Any], needs_cls: bool) -> list[Token]:
    """[cls] c3 <sep> c2 <sep> c1 <sep> utterance <eos>. [cls] has the oldest turn's ids."""
    turns = row["context"]
    context = [
        (word, int(turn["other_speaker"]), len(turns) - index)
        for index, turn in enumerate(turns)
        for word in [*turn["tokens"], SEP]
    ]
    if context or needs_cls:
        _, speaker, turn = context[0] if context else (0, 0, 0)
        context.insert(0, (CLS, speaker, turn))
    return [
        *((word, at, speaker, turn, CONTEXT) for at, (word, speaker, turn) in enumerate(context)),
        *((word, at, 0, 0, UTTERANCE) for at, word in enumerate([*row["utterance"], EOS])),
    ]


class Batch:
    """Padded rows, each field [samples, length]."""

    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        length = max(len(sample.row) for sample in samples)
        padding = (PAD, 0, 0, 0, PADDING)
        rows = torch.tensor([s.row + [padding] * (length - len(s.row)) for s in samples])
        fields = rows.permute(2, 0, 1).contiguous().to(device)
        self.words, self.positions, self.speakers, self.turns, self.parts = fields


class TranslationBatch(Batch):
    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        super().__init__(samples, device)
        length = max(len(sample.target) for sample in samples)
        inputs = [[BOS, *s.target[:-1]] + [PAD] * (length - len(s.target)) for s in samples]
        self.inputs = torch.tensor(inputs, device=device)
        # The rest have one entry for each real target token, so padding gets no logits.
        real = [row * length + at for row, s in enumerate(samples) for at in range(len(s.target))]
        self.real = torch.tensor(real, device=device)
        self.targets = torch.tensor([word for s in samples for word in s.target], device=device)
        scales = [s.share * s.weight for s in samples for _ in s.target]
        self.scales = torch.tensor(scales, device=device)
        # A stage has one value for all its losses.
        (self.smoothing,) = {sample.smoothing for sample in samples}


class DiscriminationBatch(Batch):
    """The samples of all UD and SD losses, which share one encoder pass as they do in mmt."""

    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        super().__init__(samples, device)
        self.tasks = torch.tensor([sample.task for sample in samples], device=device)
        self.labels = torch.tensor([float(sample.label) for sample in samples], device=device)
        self.scales = torch.tensor([s.share * s.weight for s in samples], device=device)


def pad_shard(shard: Shard, device: torch.device) -> list[TranslationBatch | DiscriminationBatch]:
    batches: list[TranslationBatch | DiscriminationBatch] = []
    if shard.translations:
        batches.append(TranslationBatch(shard.translations, device))
    if shard.discriminations:
        batches.append(DiscriminationBatch(shard.discriminations, device))
    return batches
