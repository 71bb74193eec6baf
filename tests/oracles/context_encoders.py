"""The gate, dia and multi-encoder models as their formulas, one sample at a time and in f64.

Like gradients.py, it writes gradients.safetensors beside a dumped model and prints the loss.
The parity test of crates/model runs it.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F

from oracles.batches import read_config, read_versioned
from oracles.flat_nct import Embedding
from oracles.layers import ACTIVATIONS, Shape


class Model:
    def __init__(self, config: dict[str, Any], weights: dict[str, Tensor]) -> None:
        self.shape, self.weights = Shape(**config["shape"]), weights
        self.encoder, self.turns = config["context"]["encoder"], config["context"]["turns"]
        self.special = config["special_tokens"]
        self.sinusoids = Embedding(self.shape, 1, has_context=False).sinusoids

    def loss(self, sample: dict[str, Any], smoothing: float) -> Tensor:
        row, target, special = sample["row"], sample["target"], self.special
        history = [special["cls"]]
        for turn in row["context"][-self.turns :]:
            history += [*turn["tokens"], special["sep"]]
        context = self.embed(history)
        for index in range(self.shape.layers if self.encoder == "multi-encoder" else 1):
            layer = f"context_encoder.{index}"
            context = self.feed(layer, self.attention(f"{layer}.attention", context))
        context = self.top("context_encoder", context)

        source = self.embed([*row["utterance"], special["eos"]])
        for index in range(self.shape.layers):
            layer = f"encoder.{index}"
            if self.encoder == "multi-encoder" and index == self.shape.layers - 1:
                source = self.beside(layer, "attention", source, None, context)
            else:
                source = self.self_attention(layer, source, context)
            source = self.feed(layer, source)
        source = self.top("encoder", source)

        states = self.embed([special["bos"], *target])
        for index in range(self.shape.decoder_layers):
            layer = f"decoder.{index}"
            states = self.self_attention(layer, states, context)
            if self.encoder == "dia":
                states = self.beside(layer, "cross_attention", states, source, context)
            else:
                states = self.attention(f"{layer}.cross_attention", states, source)
            states = self.feed(layer, states)
        logits = self.linear("output", self.top("decoder", states))
        targets = torch.tensor([*target, special["eos"]])
        return F.cross_entropy(logits, targets, reduction="sum", label_smoothing=smoothing)

    def self_attention(self, layer: str, x: Tensor, context: Tensor) -> Tensor:
        """In `gate`, with the gated sublayer after it. The two trade their post-norms."""
        own, gated = f"{layer}.attention", f"{layer}.context"
        if self.encoder != "gate":
            return self.attention(own, x)
        x = self.after(gated, x + self.attend(own, x, None))
        y = self.attend(gated, x, context)
        g = self.gate(layer, self.before(gated, x), y)
        return self.after(own, g * x + (1 - g) * y)

    def beside(
        self, layer: str, own: str, x: Tensor, keys: Tensor | None, context: Tensor
    ) -> Tensor:
        of_s, of_c = f"{layer}.{own}", f"{layer}.context"
        s, c = self.attend(of_s, x, keys), self.attend(of_c, x, context)
        g = self.gate(layer, s, c)
        return g * self.after(of_s, x + s) + (1 - g) * self.after(of_c, x + c)

    def gate(self, layer: str, own: Tensor, history: Tensor) -> Tensor:
        logits = self.linear(f"{layer}.gate.own", own)
        return torch.sigmoid(logits + self.linear(f"{layer}.gate.history", history))

    def attention(self, name: str, x: Tensor, keys: Tensor | None = None) -> Tensor:
        return self.after(name, x + self.attend(name, x, keys))

    def attend(self, name: str, x: Tensor, keys: Tensor | None) -> Tensor:
        """With no `keys`, x attends to itself."""
        x = self.before(name, x)
        if keys is None:
            parts = self.linear(f"{name}.qkv", x).chunk(3, -1)
        else:
            parts = (self.linear(f"{name}.query", x), *self.linear(f"{name}.kv", keys).chunk(2, -1))
        query, key, value = (p.unflatten(-1, (self.shape.heads, -1)).transpose(0, 1) for p in parts)
        is_causal = keys is None and name.startswith("decoder")
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=is_causal)
        return self.linear(f"{name}.output", mixed.transpose(0, 1).flatten(1))

    def feed(self, layer: str, x: Tensor) -> Tensor:
        name, activation = f"{layer}.ffn", ACTIVATIONS[self.shape.activation]()
        hidden = activation(self.linear(f"{name}.expand", self.before(name, x)))
        return self.after(name, x + self.linear(f"{name}.contract", hidden))

    def embed(self, words: list[int]) -> Tensor:
        scaled = self.weights["embedding.words.weight"][words] * self.shape.width**0.5
        return self.sinusoids[: len(words)].add(scaled)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def before(self, name: str, x: Tensor) -> Tensor:
        return self.norm(name, x) if self.shape.norm == "pre" else x

    def after(self, name: str, x: Tensor) -> Tensor:
        return self.norm(name, x) if self.shape.norm == "post" else x

    # A pre-norm stack ends as its sublayers start.
    top = before

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, bias = (self.weights[f"{name}.norm.{field}"] for field in ("weight", "bias"))
        return F.layer_norm(x, gain.shape, gain, bias, self.shape.norm_epsilon)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a saved model with a batches.json")
    folder: Path = parser.parse_args().folder

    saved = load_file(folder / "model.safetensors")
    weights = {name: tensor.double().requires_grad_() for name, tensor in saved.items()}
    model = Model(read_config(folder), weights)
    [batch] = read_versioned(folder / "batches.json")["steps"][0][0]["translations"]
    losses = [model.loss(sample, batch["smoothing"]) for sample in batch["samples"]]
    loss = batch["term"]["share"] * torch.stack(losses).sum()
    gradients = torch.autograd.grad(batch["term"]["weight"] * loss, list(weights.values()))
    named = {name: gradient.float() for name, gradient in zip(weights, gradients, strict=True)}
    save_file(named, folder / "gradients.safetensors")
    print(json.dumps({batch["term"]["meter"]: loss.item()}))


if __name__ == "__main__":
    main()
