"""Builds a small model of each family with `transformers`, and notes what it computes with them.

Each becomes a folder as Hugging Face holds one, with an expected.json. Its subfolder `gradients`
is the same model with the gradient of its loss in place of each weight. The weights are random,
except those of the real t5-small.
"""

import argparse
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    GenerationConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from oracles import tokenization

TASK = "translate English to German: "
T5 = {"d_model": 32, "d_ff": 48, "num_layers": 2, "num_heads": 2, "d_kv": 16}
T5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}
T5 |= {"decoder_start_token_id": 0}
FLAN: dict[str, Any] = T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
FLAN |= {"num_heads": 3, "num_layers": 3, "num_decoder_layers": 2}
BART = {"d_model": 32, "scale_embedding": True} | {
    f"{stack}_{key}": value
    for stack in ("encoder", "decoder")
    for key, value in [("layers", 2), ("ffn_dim", 48), ("attention_heads", 2)]
}
# Sharp attention, small biases and small embeddings keep a random model from repeating one token.
DEVIATIONS = {"relative": 1.0, "bias": 0.03, "q_proj": 1.0, "shared": 0.1, "embed_tokens": 0.1}
REAL_PAIRS = [
    ("Your order is on its way.", "Ihre Bestellung ist unterwegs."),
    (
        "I am sorry that the lamp arrived broken, and we will send you a new one on Thursday.",
        "Es tut mir leid, dass die Lampe kaputt ankam, und wir schicken am Donnerstag eine neue.",
    ),
]


@dataclass
class Variant:
    model_type: str
    tokenizer: Callable[[Path], PreTrainedTokenizerBase]
    settings: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""
    suffix: str = "safetensors"
    shards: int = 1
    # A seed must leave no two best logits within rounding of each other, or greedy search may
    # rightly take either.
    seed: int = 1


VARIANTS = {
    "t5": Variant("t5", tokenization.t5, T5, TASK),
    "flan-t5": Variant("t5", tokenization.t5, FLAN, TASK, shards=3),
    "mt5": Variant("mt5", tokenization.t5, FLAN, TASK, "bin", shards=2),
    "m2m-100": Variant("m2m_100", tokenization.m2m, BART, suffix="bin"),
    "nllb": Variant("m2m_100", tokenization.nllb, BART, shards=2),
    "mbart": Variant("mbart", tokenization.mbart, BART | {"decoder_start_token_id": 2}),
    "marian": Variant("marian", tokenization.marian, BART, ">>deu<< "),
    "separate": Variant("marian", tokenization.separate, BART, seed=3),
    "t5-small": Variant("t5", tokenization.real_t5, prefix=TASK),
}


def vocabulary_settings(name: str, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
    if name == "separate":
        # `transformers` needs the id of the target's `<pad>` to lie in the source's table too.
        pad = tokenizer.target_encoder["<pad>"]
        sizes = {"vocab_size": max(len(tokenizer.encoder), pad + 1), "decoder_vocab_size": pad + 1}
        ids = {"pad_token_id": pad, "decoder_start_token_id": pad}
        return sizes | ids | {"share_encoder_decoder_embeddings": False}
    settings = {"vocab_size": len(tokenizer) + 108 * (name == "m2m-100")}
    if name == "marian":
        settings |= dict.fromkeys(["pad_token_id", "decoder_start_token_id"], len(tokenizer) - 1)
    return settings


def random_model(variant: Variant, settings: dict[str, Any]) -> PreTrainedModel:
    torch.manual_seed(variant.seed)
    config = AutoConfig.for_model(variant.model_type, **variant.settings | settings)
    model = AutoModelForSeq2SeqLM.from_config(config)
    if variant.settings is FLAN:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for name, tensor in trained_tensors(model).items():
        if "norm" in name and name.endswith("weight"):
            tensor.data.normal_(1.0, 0.2)
        else:
            sizes = [size for part, size in DEVIATIONS.items() if part in name]
            tensor.data.normal_(0.0, sizes[0] if sizes else 0.25)
    return cast(PreTrainedModel, model)


def trained_tensors(model: PreTrainedModel) -> dict[str, torch.Tensor]:
    tensors: dict[str, torch.Tensor] = dict(model.named_parameters())
    if model.config.model_type == "marian":
        tensors = {name: it for name, it in tensors.items() if "embed_positions" not in name}
    if hasattr(model, "final_logits_bias"):
        tensors["final_logits_bias"] = model.get_buffer("final_logits_bias")
    return tensors


def rewrite_for_pytorch(folder: Path, model: PreTrainedModel, shards: int) -> None:
    """Stores the weights as older versions of `transformers` did."""
    for path in folder.glob("model*.safetensors*"):
        path.unlink()
    weights = model.state_dict()
    if shards == 1:
        torch.save(weights, folder / "pytorch_model.bin")
        return
    files = {name: f"pytorch_model-{n % shards}.bin" for n, name in enumerate(weights)}
    for file in set(files.values()):
        torch.save({name: weights[name] for name in files if files[name] == file}, folder / file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))


def note(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    prefix: str,
    source: str,
    target: str,
) -> dict[str, Any]:
    """Adds the pair's gradient to the model's. As in mmt, a given tag is no part of the loss."""
    config = model.config
    source_ids = torch.tensor([tokenizer(prefix + source).input_ids])
    labels = tokenizer(text_target=target).input_ids
    tags = labels[:1] if config.model_type in ("m2m_100", "mbart") else []
    start = [config.decoder_start_token_id, *tags]
    logits = model(source_ids, decoder_input_ids=torch.tensor([start[:1] + labels[:-1]])).logits
    logits, labels = logits[0, len(tags) :], labels[len(tags) :]
    if config.model_type == "marian":
        logits = logits[:, : config.pad_token_id]
    torch.nn.functional.cross_entropy(logits, torch.tensor(labels), reduction="sum").backward()

    banned = {config.pad_token_id, config.decoder_start_token_id, tokenizer.unk_token_id}
    model.generation_config = GenerationConfig(
        min_new_tokens=1,
        max_new_tokens=30,
        eos_token_id=config.eos_token_id,
        pad_token_id=config.pad_token_id,
        decoder_start_token_id=start[0],
        suppress_tokens=sorted(banned - {config.eos_token_id}),
    )
    generate = cast(Callable[..., torch.Tensor], model.generate)
    output = generate(source_ids, decoder_input_ids=torch.tensor([start]))[0, len(start) :]
    return {
        "source": source,
        "target": target,
        # A large vocabulary is sampled, to keep the file small.
        "logits": logits[:, :: 1 + logits.shape[1] // 1000].flatten().tolist(),
        "greedy": [token for token in output.tolist() if token != config.eos_token_id],
    }


def build(folder: Path, variant: Variant) -> None:
    folder.mkdir()
    tokenizer = variant.tokenizer(folder)
    gradients = folder / "gradients"
    shutil.copytree(folder, gradients)
    if variant.settings:
        pairs = list(zip(*(tokenization.sentences(code, 5) for code in ("en", "de")), strict=True))
        built = random_model(variant, vocabulary_settings(folder.name, tokenizer))
        size = 4 * sum(tensor.numel() for tensor in built.parameters())
        built.save_pretrained(folder, max_shard_size=2 * size // (2 * variant.shards - 1))
        assert (folder / "model.safetensors").exists() == (variant.shards == 1)
    else:
        pairs = REAL_PAIRS
        for name in ("config.json", "model.safetensors"):
            (folder / name).symlink_to(hf_hub_download("google-t5/t5-small", name))
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
    if variant.suffix == "bin":
        rewrite_for_pytorch(folder, model, variant.shards)

    for module in model.modules():
        # Marian starts its decoder from `<pad>`, whose embedding mmt trains like any other.
        if isinstance(module, torch.nn.Embedding):
            module.padding_idx = None
    tensors = trained_tensors(model)
    for tensor in tensors.values():
        tensor.requires_grad_()
    expected = [note(model, tokenizer, variant.prefix, *pair) for pair in pairs]
    (folder / "expected.json").write_text(json.dumps(expected))
    shutil.copy(folder / "config.json", gradients)
    found = {name: tensor.grad for name, tensor in tensors.items() if tensor.grad is not None}
    save_file(found, gradients / "model.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=VARIANTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in [arguments.only] if arguments.only else VARIANTS:
        build(arguments.folder / name, VARIANTS[name])


if __name__ == "__main__":
    main()
