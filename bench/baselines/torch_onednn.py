"""Moves PyTorch's f32 linear layers from MKL, which is slow on AMD processors, to oneDNN."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left · rightᵀ + bias. Unlike `to_mkldnn`, this operator copies neither input nor output."""
    found: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")
    return found


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:  # noqa: ANN401
        saved.save_for_backward(states, weight)
        saved.has_bias = bias is not None
        return product(states, weight, bias)

    @staticmethod
    def backward(saved: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:  # noqa: ANN401
        states, weight = saved.saved_tensors
        inputs, outputs = states.flatten(0, -2).t(), gradient.flatten(0, -2).t()
        # The operator makes its left factor contiguous, so that is the narrower one.
        of_weight = (
            product(outputs, inputs)
            if len(outputs) <= len(inputs)
            else product(inputs, outputs).t()
        )
        return product(gradient, weight.t()), of_weight, outputs.sum(1) if saved.has_bias else None


def use_for_linear_layers() -> None:
    F.linear = Linear.apply
