"""Finds the losses and gradients of a dumped model's first shard, in f64 and without dropout.

Writes gradients.safetensors beside the model, and prints each meter's loss as a JSON object.
The parity test of crates/model runs it.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import torch
from safetensors.torch import save_file

from oracles.batches import pad_shard, read_steps
from oracles.flat_nct import FlatNct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a saved model with a batches.json")
    folder: Path = parser.parse_args().folder

    torch.set_default_dtype(torch.float64)
    model = FlatNct.load(folder).double().eval()
    shard = read_steps(folder)[0][0]
    batches = pad_shard(shard, torch.device("cpu"))
    losses = torch.cat([model(batch) for batch in batches])
    losses.dot(torch.cat([batch.scales for batch in batches])).backward()

    gradients = {name: p.grad.float() for name, p in model.named_parameters() if p.grad is not None}
    save_file(gradients, folder / "gradients.safetensors")
    items = [sample for sample in shard.translations for _ in sample.target] + shard.discriminations
    meters: dict[int, float] = defaultdict(float)
    for sample, loss in zip(items, losses.tolist(), strict=True):
        meters[sample.meter] += sample.share * loss
    print(json.dumps(meters))


if __name__ == "__main__":
    main()
