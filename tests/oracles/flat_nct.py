"""Flat-NCT in ordinary PyTorch: whole padded rows go through every layer, under masks.

It loads what mmt saves. It is the oracle for mmt's gradients and the peer for its speed.
"""

from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from oracles.batches import (
    PADDING,
    TASKS,
    UTTERANCE,
    Batch,
    DiscriminationBatch,
    TranslationBatch,
    read_config,
)
from oracles.layers import DecoderLayer, EncoderLayer, Shape, Stack, attention_bias

MAX_ROW = 1024
TURN_IDS = 16


class Embedding(nn.Module):
    """Eq. 1."""

    sinusoids: Tensor

    def __init__(self, shape: Shape, vocabulary_size: int, has_context: bool) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary_size, shape.width)
        self.speakers = nn.Embedding(2, shape.width) if has_context else None
        self.turns = nn.Embedding(TURN_IDS, shape.width) if has_context else None
        self.dropout = nn.Dropout(shape.dropout)
        self.scale = shape.width**0.5
        rates = 1e4 ** (-torch.arange(0, shape.width, 2).double() / shape.width)
        angles = torch.outer(torch.arange(MAX_ROW).double(), rates)
        sinusoids = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
        self.register_buffer("sinusoids", sinusoids[:, : shape.width].float(), persistent=False)

    def source(self, batch: Batch) -> Tensor:
        states = self.sinusoids[batch.positions].add(self.words(batch.words), alpha=self.scale)
        if self.speakers is not None and self.turns is not None:
            states = states + self.speakers(batch.speakers) + self.turns(batch.turns)
        return self.dropout.forward(states)

    def target(self, words: Tensor) -> Tensor:
        states = self.sinusoids[: words.shape[1]].add(self.words(words), alpha=self.scale)
        return self.dropout.forward(states)


class Output(nn.Linear):
    """Eq. 4, with its cross-entropy."""

    def losses(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        logits = self.forward(states)
        return F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)


class Head(nn.Linear):
    """Eq. 9 and 11, before the sigmoid."""

    def __init__(self, shape: Shape, kind: str) -> None:
        super().__init__({"linear": 2, "product": 3}[kind] * shape.width, 1)
        self.has_product = kind == "product"

    def logits(self, utterance: Tensor, context: Tensor) -> Tensor:
        product = [utterance * context] if self.has_product else []
        return self.forward(torch.cat([utterance, context, *product], dim=-1)).squeeze(-1)


class FlatNct(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        shape, vocabulary_size = Shape(**config["shape"]), config["vocabulary_size"]
        self.embedding = Embedding(shape, vocabulary_size, config["context"] is not None)
        self.encoder = Stack(EncoderLayer, shape, shape.layers)
        self.task_heads = {
            task: Head(shape, kind) for task, kind in config["heads"].items() if kind
        }
        self.heads = nn.ModuleDict(self.task_heads)
        self.decoder = Stack(DecoderLayer, shape, shape.decoder_layers)
        self.output = Output(shape.width, vocabulary_size, bias=shape.output_bias)
        self.output_losses = self.output.losses
        self.is_tied = shape.tie_output
        if self.is_tied:
            self.output.weight = self.embedding.words.weight

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls(read_config(folder))
        weights = load_file(folder / "model.safetensors")
        if model.is_tied:
            weights["output.weight"] = weights["embedding.words.weight"]
        model.load_state_dict(weights)
        return model

    def compile_layers(self, dynamic: bool) -> None:
        """Layers of one kind share a graph, so this takes three graphs for a model of any depth."""
        for layer in [*self.encoder.layers, *self.decoder.layers]:
            layer.compile(dynamic=dynamic)
        self.output_losses = torch.compile(self.output.losses, dynamic=dynamic)

    def forward(self, batch: TranslationBatch | DiscriminationBatch) -> Tensor:
        """The loss of each target token, or of each sample, to be weighed by `batch.scales`."""
        source = self._encode(batch)
        if isinstance(batch, TranslationBatch):
            return self._translate(batch, source)
        return self._discriminate(batch, source)

    def _encode(self, batch: Batch) -> Tensor:
        queries, keys = batch.parts.unsqueeze(2), batch.parts.unsqueeze(1)
        own_part = queries == keys
        first, upper = self._bias((keys != PADDING).expand_as(own_part)), self._bias(own_part)
        states = self.embedding.source(batch)
        for index, layer in enumerate(self.encoder.layers):
            states = layer(states, upper if index else first)
        return self.encoder.norm.forward(states)

    def _translate(self, batch: TranslationBatch, source: Tensor) -> Tensor:
        utterance = self._bias(batch.parts.unsqueeze(1) == UTTERANCE)
        states = self.embedding.target(batch.inputs)
        for layer in self.decoder.layers:
            states = layer(states, source, utterance)
        states = self.decoder.norm(states.flatten(0, 1).index_select(0, batch.real))
        return self.output_losses(states, batch.targets, batch.smoothing)

    def _discriminate(self, batch: DiscriminationBatch, states: Tensor) -> Tensor:
        in_utterance = (batch.parts == UTTERANCE).unsqueeze(2)
        utterance = (states * in_utterance).sum(1) / in_utterance.sum(1)
        logits = torch.zeros_like(batch.labels)
        for task, head in self.task_heads.items():
            is_asked = batch.tasks == TASKS.index(task)
            logits = torch.where(is_asked, head.logits(utterance, states[:, 0]), logits)
        return F.binary_cross_entropy_with_logits(logits, batch.labels, reduction="none")

    def _bias(self, visible: Tensor) -> Tensor:
        device = visible.device.type
        if torch.is_autocast_enabled(device):
            return attention_bias(visible, torch.get_autocast_dtype(device))
        return attention_bias(visible, self.output.weight.dtype)
