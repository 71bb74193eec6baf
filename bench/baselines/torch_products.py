"""Prints, as JSON, the best f32 rate of each library on a 4,096 by 512 by 2,048 product."""

import json
import time
from collections.abc import Callable

import torch

from baselines import torch_onednn

left, right = torch.randn(4096, 512), torch.randn(2048, 512)
LIBRARIES: dict[str, Callable[[], object]] = {
    "MKL": lambda: left @ right.t(),
    "oneDNN": lambda: torch_onednn.product(left, right),
    "OpenBLAS": lambda: left.numpy() @ right.numpy().T,
}


def rate(product: Callable[[], object]) -> float:
    start = time.perf_counter()
    product()
    return 2 * left.numel() * len(right) / (time.perf_counter() - start)


print(json.dumps({name: max(rate(one) for _ in range(20)) for name, one in LIBRARIES.items()}))
