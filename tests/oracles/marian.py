"""Builds small Marian models with `transformers`, and notes what it computes with them.

Each variant becomes a folder as Hugging Face holds one, with an expected.json. The weights are
random, and the vocabularies are learnt from synthetic text. The tests of the import run it.

Where `transformers` departs from the original OPUS-MT models, this follows the originals: it
prepares a source's punctuation, keeps `<pad>` out of the softmax, and never generates `<unk>`.
"""

import argparse
import io
import json
import random
import unicodedata
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from transformers import GenerationConfig, MarianConfig, MarianMTModel, MarianTokenizer

WORDS = {
    "source": "the a it bag lamp table order arrives on Thursday is was don't hey, café 12 quiz?",
    "target": "die es „sie“ geht's Tasche Lampe Tisch kommt am Donnerstag größer Straße 12 ß .",
}
# What SentencePiece normalises, does not know, or knows only on the other side.
ODD_TEXTS = [
    "",
    "   ",
    "  two  spaces\tand a tab\r\n",
    "\ufb01ne \uff21\uff22 \u00bd x\u00b2\u0301 \u2026 no\u00a0break\u3000wide\u200bzero\x00\x07",
    unicodedata.normalize("NFD", "café größer Việt 한국어") + " \uff76\uff9e",
    "你好 🙂🙂 ß größer quiz",
    "a \u2581 b\u2581",
    ">>deu<< the bag",
    "the >>deu<< bag",
    "\x07\u00b2\u0301 \u00a0\u200d \uff21\u0301 \u0e17\u0e33 \u2139\ufe0f",
    "I don\u2019t “know”。 \u3010a\u3011、\uff5e \uff08b\uff09\uff1f geht\u2019s „sie“",
]
PUNCTUATION = str.maketrans(
    dict.fromkeys("“”《》「」", '"')
    | dict.fromkeys("。\uff0e", ". ")
    | dict(zip("\u2019、\u2236\uff5e━\u3008\u3009【】", "',:~-<>[]", strict=True))
)
OPUS: dict[str, Any] = {"activation_function": "swish", "scale_embedding": True}
VARIANTS: dict[str, dict[str, Any]] = {
    "safetensors": OPUS,
    "legacy-pytorch": OPUS | {"encoder_layers": 3, "decoder_layers": 1},
    "pytorch": {"activation_function": "gelu", "scale_embedding": False},
    "half": {"activation_function": "relu", "scale_embedding": True},
}


def sentences(side: str, count: int) -> list[str]:
    draw, words = random.Random(count), WORDS[side].split()
    return [" ".join(draw.choices(words, k=draw.randint(1, 9))) for _ in range(count)]


def as_source(text: str) -> str:
    """Prepares a source as OPUS-MT does before SentencePiece."""
    visible = "".join(" " if unicodedata.category(char)[0] == "C" else char for char in text)
    return visible.translate(PUNCTUATION)


def as_target(text: str) -> str:
    """Replaces only the punctuation that the target's vocabulary lacks."""
    return "".join(
        char if char in WORDS["target"] else char.translate(PUNCTUATION) for char in text
    )


def write_tokenizer(folder: Path) -> MarianTokenizer:
    """Writes, as in OPUS-MT, one list of both sides' pieces, with `</s>` first and `<pad>` last."""
    pieces = set()
    for side in WORDS:
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences(side, 400)),
            model_writer=model,
            vocab_size=60,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
        )
        (folder / f"{side}.spm").write_bytes(model.getvalue())
        learnt = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        pieces |= {learnt.id_to_piece(index) for index in range(3, learnt.get_piece_size())}
    tokens = ["</s>", "<unk>", ">>deu<<", *sorted(pieces - {"q"}), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    source, target, vocab = (str(folder / f) for f in ("source.spm", "target.spm", "vocab.json"))
    tokenizer = MarianTokenizer(source, target, vocab, source_lang="en", target_lang="de")
    tokenizer.save_pretrained(folder)
    return tokenizer


def write_model(folder: Path, variant: str, tokens: int) -> None:
    pad = tokens - 1
    settings: dict[str, Any] = {"vocab_size": tokens, "d_model": 32, "init_std": 0.3}
    settings |= {"pad_token_id": pad, "decoder_start_token_id": pad}
    for stack in ("encoder", "decoder"):
        settings |= {f"{stack}_layers": 2, f"{stack}_ffn_dim": 48, f"{stack}_attention_heads": 2}
    torch.manual_seed(1)
    model = MarianMTModel(MarianConfig(**settings | VARIANTS[variant]))
    weights = model.state_dict()
    for name, tensor in weights.items():
        if name.endswith("bias") or "layer_norm" in name:
            tensor.add_(0.2 * torch.randn_like(tensor))
    # The first norm's input is so small that its epsilon shows.
    first = "model.decoder.layers.0"
    for name in ("self_attn_layer_norm", "encoder_attn.out_proj"):
        weights[f"{first}.{name}.weight"].mul_(0.01)
        weights[f"{first}.{name}.bias"].mul_(0.01)
    # Some translations end early, and all would be `<unk>` or `<pad>` if those were allowed.
    weights["final_logits_bias"][0, [0, 1, pad]] = torch.tensor([1.0, 8.0, 12.0])
    if variant.endswith("pytorch"):
        model.config.save_pretrained(folder)
        torch.save(weights, folder / "pytorch_model.bin")
    else:
        torch.nn.Module.to(model, torch.float16 if variant == "half" else torch.float32)
        model.save_pretrained(folder)


def translate(
    model: MarianMTModel, tokenizer: MarianTokenizer, source: str, target: str
) -> dict[str, Any]:
    pad = model.config.pad_token_id
    batch = tokenizer(f">>deu<< {source}", text_target=target, return_tensors="pt")
    greedy = GenerationConfig(
        min_new_tokens=1,
        max_new_tokens=2 * (batch["input_ids"].shape[1] - 2) + 20,
        suppress_tokens=[pad, tokenizer.unk_token_id],
    )
    model.generation_config.forced_eos_token_id = None
    output = model.generate(batch["input_ids"], generation_config=greedy)[0, 1:].tolist()
    logits = model(**batch).logits[0, :, :pad]
    loss = torch.nn.functional.cross_entropy(logits, batch["labels"][0], reduction="sum")
    return {
        "source": source,
        "target": target,
        "logits": logits.tolist(),
        "log_probability": -loss.item(),
        "greedy_ids": [token for token in output if token != model.config.eos_token_id],
        "greedy": tokenizer.decode(output, skip_special_tokens=True),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="+", choices=VARIANTS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    for variant in arguments.variants:
        folder: Path = arguments.folder / variant
        folder.mkdir()
        tokenizer = write_tokenizer(folder)
        write_model(folder, variant, tokenizer.vocab_size)
        model = MarianMTModel.from_pretrained(folder, dtype=torch.float32)
        texts = ODD_TEXTS + sentences("source", 50) + sentences("target", 50)
        ids = [
            (
                text,
                tokenizer(as_source(text)).input_ids,
                tokenizer(text_target=as_target(text)).input_ids,
            )
            for text in texts
        ]
        pairs = zip(sentences("source", 8), sentences("target", 8), strict=True)
        translations = [translate(model, tokenizer, *pair) for pair in pairs]
        (folder / "expected.json").write_text(json.dumps({"ids": ids, "pairs": translations}))
        if variant == "legacy-pytorch":
            # The format of OPUS-MT's first uploads, which this `transformers` no longer opens.
            path = folder / "pytorch_model.bin"
            path.unlink()
            torch.save(model.state_dict(), path, _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    main()
