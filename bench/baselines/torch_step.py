"""Times PyTorch's training step on what `mmt-worker bench --dump DIR` wrote.

PyTorch gets the same weights and samples, regrouped by length into as many steps. Its batches
wait on the device, and nothing is read back until the last step. The result is one JSON line.

All the dumped steps are regrouped, however few are timed, or PyTorch would pad more than it does
over a whole corpus. The time is scaled from the timed steps' real tokens to the mean step's.
"""

import argparse
import json
import os
import resource
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from baselines import torch_onednn
from baselines.torch_buckets import padded_tokens, real_tokens, regroup
from oracles.batches import DiscriminationBatch, Shard, TranslationBatch, pad_shard, read_steps
from oracles.flat_nct import FlatNct

Step = list[list[TranslationBatch | DiscriminationBatch]]

# Not cuDNN's, which plans anew for every shape.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Trainer:
    def __init__(self, model: FlatNct, device: torch.device, precision: str) -> None:
        self.model = model.to(device).train()
        self.device = device
        self.is_mixed = precision == "bf16"
        self.adam = torch.optim.Adam(model.parameters(), 1e-4, (0.9, 0.98), 1e-9, fused=True)
        self.loss = torch.zeros(())

    def time(self, steps: Iterable[Step]) -> float:
        """In seconds, until the device has finished."""
        start = time.perf_counter()
        with sdpa_kernel(ATTENTION_BACKENDS):
            for step in steps:
                for shard in filter(None, step):
                    self.loss = self._backward(shard)
                self.adam.step()
                self.adam.zero_grad()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def _backward(self, shard: list[TranslationBatch | DiscriminationBatch]) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_mixed):
            loss = torch.stack([(self.model(batch) * batch.scales).sum() for batch in shard]).sum()
        loss.backward()
        return loss.detach()

    def peak_bytes(self) -> int:
        """Of the GPU's tensors, or of the whole process on a CPU."""
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def compile_layers(model: FlatNct) -> None:
    # Each of these would compile a layer again for some sizes of batch, or restart its tracing.
    os.environ.setdefault("TORCHINDUCTOR_MIX_ORDER_REDUCTION", "0")
    from torch._dynamo import config as dynamo_config
    from torch.fx.experimental import _config as shape_config

    dynamo_config.specialize_float = True
    shape_config.use_duck_shape = False
    model.compile_layers()


def token_counts(steps: list[list[Shard]]) -> dict[str, float]:
    shards = [shard for step in steps for shard in step]
    batches = [batch for shard in shards for batch in (shard.translations, shard.discriminations)]
    real = sum(map(real_tokens, batches))
    targets = sum(len(sample.target) for shard in shards for sample in shard.translations)
    return {
        "real_tokens_per_step": round(real / len(steps), 1),
        "target_tokens_per_step": round(targets / len(steps), 1),
        "padding_share": round(1 - real / sum(map(padded_tokens, batches)), 4),
    }


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["f32", "bf16"], default="f32")
    parser.add_argument("--compile", action="store_true", help="torch.compile each layer")
    parser.add_argument("--onednn", action="store_true", help="f32 linear layers on oneDNN")
    parser.add_argument("--steps", type=positive, help="timed steps (default: all that are dumped)")
    parser.add_argument("--threads", type=positive, help="on the CPU (default: PyTorch's choice)")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("this PyTorch finds no GPU; use --device cpu")
    return args


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(0)
    if args.threads:
        torch.set_num_threads(args.threads)
    try:
        model, dumped = FlatNct.load(args.folder), read_steps(args.folder)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read the dump in {args.folder}: {error}")
    if args.compile:
        compile_layers(model)
    if args.onednn:
        torch_onednn.use_for_linear_layers()

    device, regrouped = torch.device(args.device), regroup(dumped)
    timed = regrouped[: args.steps]
    steps = [[pad_shard(shard, device) for shard in step] for step in timed]
    trainer = Trainer(model, device, args.precision)
    # A new shape may cost a compilation, an allocation or a search for kernels.
    warmup_seconds = trainer.time(steps)
    seconds = trainer.time(steps)
    if not trainer.loss.isfinite():
        sys.exit("the loss is not finite, so the timing is void")

    counts = token_counts(regrouped)
    scale = counts["real_tokens_per_step"] / token_counts(timed)["real_tokens_per_step"]
    result = {
        "ms_per_step": round(1000 * scale * seconds / len(steps), 3),
        "peak_bytes": trainer.peak_bytes(),
        "steps": len(steps),
        **counts,
        "warmup_seconds": round(warmup_seconds, 1),
        "device": args.device,
        "precision": args.precision,
        "compiled": args.compile,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
