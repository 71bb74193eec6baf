"""Times CTranslate2 on a sentence-level model that mmt saved. The result is one JSON line."""

import argparse
import json
import os
import tempfile
import time
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import Translator
from ctranslate2.specs import Activation, TransformerSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

BEAM, LENGTH_PENALTY, MAX_ROW = 4, 0.6, 1024
BATCH_SENTENCES = 64
NEVER_WRITTEN = [["0"], ["1"], ["3"], ["4"]]
ACTIVATIONS = {"relu": Activation.RELU, "gelu": Activation.GELU, "swish": Activation.SWISH}
# What `convert` takes for granted.
ARCHITECTURE = {
    "embedding_scale": "sqrt-width",
    "positions": "interleaved-sinusoids",
    "attention_scale": "inverse-sqrt-head-size",
    "biases": {"attention": True, "feed_forward": True, "norm": True},
}
# CTranslate2's specifications are trees of plain attributes.
Spec = Any


def convert(model: Path, folder: str) -> None:
    config = json.loads((model / "config.json").read_text())
    if config["context"]:
        raise SystemExit(f"{model} reads context, which CTranslate2 cannot; give a stage-1 model")
    if unusual := [key for key, usual in ARCHITECTURE.items() if config.get(key, usual) != usual]:
        raise SystemExit(f"{model} differs in {unusual}; give a model that a job trained anew")
    shape, weights = config["shape"], load_file(model / "model.safetensors")
    words, is_pre_norm = weights["embedding.words.weight"], shape["norm"] == "pre"
    weights.setdefault("output.weight", words)

    def linear(spec: Spec, name: str) -> None:
        spec.weight = weights[f"{name}.weight"]
        spec.bias = weights.get(f"{name}.bias", spec.bias)

    def norm(spec: Spec, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.norm.weight"], weights[f"{name}.norm.bias"]

    def sublayer(spec: Spec, name: str, linears: list[Spec], parts: list[str]) -> None:
        norm(spec.layer_norm, name)
        for one, part in zip(linears, parts, strict=True):
            linear(one, f"{name}.{part}")

    angles = np.outer(
        np.arange(MAX_ROW), 1e4 ** -(np.arange(0, words.shape[1], 2) / words.shape[1])
    )
    sinusoids = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(MAX_ROW, -1)
    spec = TransformerSpec.from_config(
        (shape["layers"], shape["decoder_layers"]),
        shape["heads"],
        pre_norm=is_pre_norm,
        activation=ACTIVATIONS[shape["activation"]],
    )
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = words
    linear(spec.decoder.projection, "output")
    for side, stack in [("encoder", spec.encoder), ("decoder", spec.decoder)]:
        stack.position_encodings.encodings = sinusoids.astype(np.float32)
        if is_pre_norm:
            norm(stack.layer_norm, side)
        for index, layer in enumerate(stack.layer):
            own, ffn, name = layer.self_attention, layer.ffn, f"{side}.{index}"
            sublayer(own, f"{name}.attention", own.linear, ["qkv", "output"])
            sublayer(ffn, f"{name}.ffn", [ffn.linear_0, ffn.linear_1], ["expand", "contract"])
            if side == "decoder":
                cross = layer.attention
                sublayer(cross, f"{name}.cross_attention", cross.linear, ["query", "kv", "output"])

    # Tokens go by their ids.
    spec.register_source_vocabulary(list(map(str, range(len(words)))))
    spec.register_target_vocabulary(list(map(str, range(len(words)))))
    spec.config.unk_token, spec.config.bos_token, spec.config.eos_token = "0", "1", "2"
    spec.config.decoder_start_token, spec.config.add_source_eos = "1", True
    spec.config.layer_norm_epsilon = shape["norm_epsilon"]
    spec.validate()
    spec.optimize()
    spec.save(folder)


def translate(translator: Translator, sources: list[list[str]], by_length: bool) -> list[list[int]]:
    """A batch has one limit on length, where mmt has one for each sentence."""

    def batch(index: int) -> int:
        return len(sources[index]) if by_length else ranks[index] // BATCH_SENTENCES

    order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    ranks = {index: rank for rank, index in enumerate(order)}
    pending = []
    for _, indices in groupby(order, batch):
        tokens = [sources[index] for index in indices]
        pending += translator.translate_batch(
            tokens,
            beam_size=BEAM,
            length_penalty=LENGTH_PENALTY,
            max_decoding_length=2 * len(tokens[-1]) + 20,
            suppress_sequences=NEVER_WRITTEN,
            asynchronous=True,
        )
    return [list(map(int, pending[ranks[n]].result().hypotheses[0])) for n in range(len(sources))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("lines", type=Path)
    parser.add_argument("--library", choices=["mkl", "onednn"], required=True)
    parser.add_argument(
        "--batch-by-length", action="store_true", help="so that each sentence has mmt's limit"
    )
    args = parser.parse_args()
    os.environ["CT2_USE_MKL"] = os.environ["CT2_USE_EXPERIMENTAL_PACKED_GEMM"] = str(
        int(args.library == "mkl")
    )

    tokenizer = Tokenizer.from_file(str(args.model / "tokenizer.json"))
    lines = args.lines.read_text().removesuffix("\n").split("\n")
    sources = [list(map(str, encoding.ids)) for encoding in tokenizer.encode_batch(lines)]
    with tempfile.TemporaryDirectory() as folder:
        convert(args.model, folder)
        # A batch on each core is faster than all cores on one batch.
        cores = len(os.sched_getaffinity(0))
        translator = Translator(
            folder, compute_type="float32", inter_threads=cores, intra_threads=1
        )
    start = time.perf_counter()
    targets = translate(translator, sources, args.batch_by_length)
    seconds = time.perf_counter() - start
    translations = [" ".join(text.split()) for text in tokenizer.decode_batch(targets)]
    print(json.dumps({"seconds": seconds, "translations": translations}))


if __name__ == "__main__":
    main()
