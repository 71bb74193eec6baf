"""Transformer layers over padded batches, under the names that mmt saves."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "swish": nn.SiLU}


@dataclass(frozen=True)
class Shape:
    width: int
    ffn: int
    heads: int
    layers: int
    decoder_layers: int
    dropout: float
    attention_dropout: float
    relu_dropout: float
    norm: str
    norm_epsilon: float
    activation: str
    tie_output: bool
    output_bias: bool


def attention_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """[samples, 1, queries, more than keys], from visible [samples, queries or 1, keys].

    Rows are widened to a multiple of 8 once, or SDPA would copy the mask in every layer to align
    it. They are always widened, so that a compiled layer needs one graph for all lengths.
    """
    keys = visible.shape[-1]
    bias = visible.new_full((*visible.shape[:-1], keys // 8 * 8 + 8), -torch.inf, dtype=dtype)
    bias[..., :keys].masked_fill_(visible, 0.0)
    return bias.unsqueeze(1)


class Sublayer(nn.Module):
    """A residual branch, with layer normalisation before it or after the sum."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.dropout = nn.Dropout(shape.dropout)
        self.pre_norm = shape.norm == "pre"

    def read(self, states: Tensor) -> Tensor:
        return self.norm.forward(states) if self.pre_norm else states

    def add(self, states: Tensor, branch: Tensor) -> Tensor:
        states = states + self.dropout(branch)
        return states if self.pre_norm else self.norm.forward(states)


class Attention(Sublayer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.output = nn.Linear(shape.width, shape.width)
        self.heads = shape.heads
        self.attention_dropout = shape.attention_dropout

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
        """With no `bias` it is causal, which also hides a target's padding."""
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (query, key, value)
        )
        attended = F.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=None if bias is None else bias[..., : key.shape[2]],
            dropout_p=self.attention_dropout if self.training else 0.0,
            is_causal=bias is None,
        )
        return self.output.forward(attended.transpose(1, 2).flatten(2))


class SelfAttention(Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.qkv = nn.Linear(shape.width, 3 * shape.width)

    def forward(self, states: Tensor, bias: Tensor | None) -> Tensor:
        query, key, value = self.qkv(self.read(states)).chunk(3, dim=-1)
        return self.add(states, self.attend(query, key, value, bias))


class CrossAttention(Attention):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.query = nn.Linear(shape.width, shape.width)
        self.kv = nn.Linear(shape.width, 2 * shape.width)

    def forward(self, states: Tensor, source: Tensor, bias: Tensor) -> Tensor:
        key, value = self.kv(source).chunk(2, dim=-1)
        return self.add(states, self.attend(self.query(self.read(states)), key, value, bias))


class FeedForward(Sublayer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.expand = nn.Linear(shape.width, shape.ffn)
        self.activation = ACTIVATIONS[shape.activation]()
        self.relu_dropout = nn.Dropout(shape.relu_dropout)
        self.contract = nn.Linear(shape.ffn, shape.width)

    def forward(self, states: Tensor) -> Tensor:
        hidden = self.relu_dropout(self.activation(self.expand(self.read(states))))
        return self.add(states, self.contract(hidden))


class EncoderLayer(nn.Module):
    """Eq. 2."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention = SelfAttention(shape)
        self.ffn = FeedForward(shape)

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        return self.ffn.forward(self.attention(states, bias))


class DecoderLayer(nn.Module):
    """Eq. 3."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.attention = SelfAttention(shape)
        self.cross_attention = CrossAttention(shape)
        self.ffn = FeedForward(shape)

    def forward(self, states: Tensor, source: Tensor, bias: Tensor) -> Tensor:
        return self.ffn.forward(self.cross_attention(self.attention(states, None), source, bias))


class Stack(nn.Module):
    """Layers named by their numbers, and with pre-norm a last normalisation."""

    def __init__(self, layer: type[EncoderLayer | DecoderLayer], shape: Shape, depth: int) -> None:
        super().__init__()
        self.layers = [layer(shape) for _ in range(depth)]
        for index, module in enumerate(self.layers):
            self.add_module(str(index), module)
        pre_norm = shape.norm == "pre"
        self.norm = nn.LayerNorm(shape.width, shape.norm_epsilon) if pre_norm else nn.Identity()
