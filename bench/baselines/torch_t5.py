"""T5 as `transformers` has it, set up to train as fast as it can on mmt's samples."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import T5ForConditionalGeneration

from oracles.batches import (
    CONFIG_VERSION,
    PADDING,
    UTTERANCE,
    Sample,
    Shard,
    TranslationBatch,
    read_steps,
    read_versioned,
)


class T5(nn.Module):
    """Trains what configs/published/t5-small-bcontrast.yaml does: no dropout, frozen embeddings."""

    def __init__(self, exported: Path, attention: str) -> None:
        super().__init__()
        self.t5 = T5ForConditionalGeneration.from_pretrained(
            exported, attn_implementation=attention, dropout_rate=0.0, use_cache=False
        )
        self.t5.shared.weight.requires_grad_(False)
        self.t5.lm_head.weight.requires_grad_(False)
        self.output_losses = self._output_losses

    def compile_layers(self, dynamic: bool) -> None:
        """Layers of one kind share a graph."""
        for layer in [*self.t5.encoder.block, *self.t5.decoder.block]:
            layer.compile(dynamic=dynamic)
        self.output_losses = torch.compile(self._output_losses, dynamic=dynamic)

    def forward(self, batch: TranslationBatch) -> Tensor:
        """The loss of each target token. Unlike the library's, it gives padding no logits."""
        real = batch.parts != PADDING
        batch.inputs[:, 0] = self.t5.config.decoder_start_token_id
        source = self.t5.encoder(batch.words, real).last_hidden_state
        states = self.t5.decoder(
            batch.inputs, encoder_hidden_states=source, encoder_attention_mask=real
        ).last_hidden_state
        states = states.flatten(0, 1).index_select(0, batch.real)
        return self.output_losses(states, batch.targets, batch.smoothing)

    def _output_losses(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        logits = self.t5.lm_head(states * self.t5.model_dim**-0.5)
        return F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)


def read_prompted_steps(dump: Path) -> list[list[Shard]]:
    """The dumped samples, with the published model's own prompt and `<eos>`."""
    config = read_versioned(dump / "config.json", CONFIG_VERSION)
    prompt, end = config["prompt"]["source"], config["special_tokens"]["eos"]

    def prompted(sample: Sample) -> Sample:
        words = [*prompt, *(token[0] for token in sample.row[:-1]), end]
        row = [(word, at, 0, 0, UTTERANCE) for at, word in enumerate(words)]
        return replace(sample, row=row, target=[*sample.target[:-1], end])

    return [
        [Shard(list(map(prompted, shard.translations)), []) for shard in step]
        for step in read_steps(dump)
    ]
