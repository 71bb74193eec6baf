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
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from baselines import torch_graphs, torch_onednn
from baselines.torch_buckets import padded_tokens, real_tokens, regroup
from oracles.batches import DiscriminationBatch, Shard, TranslationBatch, pad_shard, read_steps
from oracles.flat_nct import FlatNct

if TYPE_CHECKING:
    from baselines.torch_t5 import T5

Step = list[list[TranslationBatch | DiscriminationBatch]]

# Not cuDNN's, which plans anew for every shape.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Trainer:
    def __init__(
        self,
        model: nn.Module,
        device: torch.device,
        precision: str,
        clip: float | None,
        in_graphs: bool,
    ) -> None:
        self.model = model.to(device).train()
        self.device = device
        self.is_mixed = precision == "bf16"
        self.clip = clip
        self.trained = [weight for weight in model.parameters() if weight.requires_grad]
        self.in_graphs = in_graphs
        self.adam = torch.optim.Adam(
            self.trained, 1e-4, (0.9, 0.98), 1e-9, fused=True, capturable=in_graphs
        )
        self.loss = torch.zeros(())

    def step(self, step: Step) -> None:
        with sdpa_kernel(ATTENTION_BACKENDS):
            for shard in filter(None, step):
                self.loss = self._backward(shard)
        if self.clip:
            nn.utils.clip_grad_norm_(self.trained, self.clip, foreach=True)
        self.adam.step()
        self.adam.zero_grad()

    def time(self, steps: list[Callable[[], None]]) -> float:
        """In seconds, until the device has finished."""
        start = time.perf_counter()
        for step in steps:
            step()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def _backward(self, shard: list[TranslationBatch | DiscriminationBatch]) -> Tensor:
        # A graph must not use the weights that another has cast.
        with torch.autocast(self.device.type, torch.bfloat16, self.is_mixed, not self.in_graphs):
            loss = torch.stack([(self.model(batch) * batch.scales).sum() for batch in shard]).sum()
        loss.backward()
        return loss.detach()

    def peak_bytes(self) -> int:
        """Of the GPU's tensors, or of the whole process on a CPU."""
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def load(args: argparse.Namespace) -> tuple["FlatNct | T5", list[list[Shard]]]:
    if not args.t5:
        return FlatNct.load(args.folder), read_steps(args.folder)
    # Only this model needs `transformers`, which takes time and memory to import.
    from baselines.torch_t5 import T5, read_prompted_steps

    return T5(args.t5, args.attention), read_prompted_steps(args.folder)


def compile_layers(model: "FlatNct | T5", static: bool) -> None:
    # Each of these would compile a layer again for some sizes of batch, or restart its tracing.
    os.environ.setdefault("TORCHINDUCTOR_MIX_ORDER_REDUCTION", "0")
    from torch._dynamo import config as dynamo_config
    from torch.fx.experimental import _config as shape_config

    dynamo_config.specialize_float = True
    shape_config.use_duck_shape = False
    if static:
        # Past these limits, the next shapes would run uncompiled.
        dynamo_config.recompile_limit = dynamo_config.accumulated_recompile_limit = 10_000
    model.compile_layers(dynamic=not static)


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
    parser.add_argument(
        "--static",
        action="store_true",
        help="compile for each timed step's own shapes, and on a GPU replay it as a CUDA graph",
    )
    parser.add_argument("--onednn", action="store_true", help="f32 linear layers on oneDNN")
    parser.add_argument("--clip", type=float, help="the largest norm of a gradient")
    parser.add_argument("--t5", type=Path, help="the dump, exported for transformers")
    parser.add_argument("--attention", choices=["sdpa", "eager"], default="sdpa", help="of T5")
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
        model, dumped = load(args)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read the dump in {args.folder}: {error}")
    if args.compile or args.static:
        compile_layers(model, args.static)
    if args.onednn:
        torch_onednn.use_for_linear_layers()

    device, regrouped = torch.device(args.device), regroup(dumped)
    timed = regrouped[: args.steps]
    in_graphs = args.static and device.type == "cuda"
    trainer = Trainer(model, device, args.precision, args.clip, in_graphs)
    steps: list[Callable[[], None]] = [
        partial(trainer.step, [pad_shard(shard, device) for shard in step]) for step in timed
    ]
    if in_graphs:
        steps = torch_graphs.capture(steps)
    # A new shape may cost a compilation, an allocation or a search for kernels.
    warmup_seconds = trainer.time(steps)
    cpu_start = time.process_time()
    seconds = trainer.time(steps)
    cpu_seconds = time.process_time() - cpu_start
    if not trainer.loss.isfinite():
        sys.exit("the loss is not finite, so the timing is void")

    counts = token_counts(regrouped)
    scale = counts["real_tokens_per_step"] / token_counts(timed)["real_tokens_per_step"]
    result = {
        "ms_per_step": round(1000 * scale * seconds / len(steps), 3),
        "cpu_ms_per_step": round(1000 * scale * cpu_seconds / len(steps), 3),
        "peak_bytes": trainer.peak_bytes(),
        "steps": len(steps),
        "trained_weights": sum(weight.numel() for weight in trainer.trained),
        "loss": float(trainer.loss),
        **counts,
        "warmup_seconds": round(warmup_seconds, 1),
        "device": args.device,
        "precision": args.precision,
        "compiled": args.compile or args.static,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
