"""Builds a small tokenizer of each family, and notes the ids that `transformers` gives with it.

Each folder holds the files that the family's repositories hold, and an expected.json. The
vocabularies are learnt from synthetic text, except that of the real T5. With --check, it
compares `transformers` with the expected.json of each tokenizer that mmt has exported.
"""

import argparse
import io
import json
import random
import shutil
from pathlib import Path
from typing import Any, cast

import sentencepiece
from huggingface_hub import hf_hub_download
from transformers import (
    AutoTokenizer,
    M2M100Tokenizer,
    MarianTokenizer,
    MBart50Tokenizer,
    NllbTokenizer,
    PreTrainedTokenizerBase,
    T5Tokenizer,
)

WORDS = {
    "en": "the a it bag lamp table order arrives on Thursday is was don't hey, café 12 quiz? 3.50",
    "de": "die es geht's Tasche Lampe Tisch kommt am Donnerstag größer Straße 12 Übergröße .",
    "ru": "сумка лампа стол заказ придёт четверг",
}
# What SentencePiece normalises, and what it does not know.
ODD_TEXTS = ["two  spaces\tand a tab", "\ufb01ne \uff21\u00a0bag", "the 你好 bag{}"]
BPE = {"model_type": "bpe"}
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}


def sentences(languages: str, count: int) -> list[str]:
    draw, words = random.Random(count), [WORDS[code].split() for code in languages.split()]
    return [" ".join(draw.choices(draw.choice(words), k=draw.randint(1, 9))) for _ in range(count)]


def new_words() -> list[str]:
    """Joins halves of words, so that the text is cut into many small pieces."""
    draw, words = random.Random(1), f"{WORDS['en']} {WORDS['de']}".split()
    return [" ".join(draw.choice(words)[:4] + word[-4:] for word in words[n::9]) for n in range(9)]


def learn(
    path: Path, languages: str = "en de ru", size: int = 150, options: dict[str, Any] | None = None
) -> list[str]:
    """Writes a SentencePiece model, and gives its pieces but for the three special ones."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(languages, 400)),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **(options or {}),
    )
    path.write_bytes(model.getvalue())
    learnt = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [learnt.id_to_piece(index) for index in range(3, learnt.get_piece_size())]


def write_list(path: Path, tokens: list[str]) -> str:
    path.write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    return str(path)


def t5(folder: Path) -> PreTrainedTokenizerBase:
    learn(folder / "spiece.model", options=T5_IDS)
    return cast(PreTrainedTokenizerBase, T5Tokenizer.from_pretrained(folder))


def real_t5(folder: Path) -> PreTrainedTokenizerBase:
    for name in ("spiece.model", "tokenizer.json"):
        shutil.copy(hf_hub_download("google-t5/t5-small", name), folder)
    return cast(PreTrainedTokenizerBase, T5Tokenizer.from_pretrained(folder))


def m2m(folder: Path) -> PreTrainedTokenizerBase:
    """Lists the pieces in another order than SentencePiece does, as M2M-100 does."""
    model = folder / "sentencepiece.bpe.model"
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(learn(model, options=BPE))]
    return M2M100Tokenizer(write_list(folder / "vocab.json", tokens), str(model), "en", "de")


def nllb(folder: Path) -> PreTrainedTokenizerBase:
    pieces = learn(folder / "sentencepiece.bpe.model", options=BPE)
    read = NllbTokenizer.from_pretrained(folder).backend_tokenizer
    ids = {token: i for i, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *pieces])}
    halves = [(piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece))]
    merges: Any = [(left, right) for left, right in halves if left in ids and right in ids]
    tokenizer = NllbTokenizer(ids, merges, src_lang="eng_Latn", tgt_lang="deu_Latn")
    tokenizer.backend_tokenizer.normalizer = read.normalizer
    tokenizer.save_pretrained(folder)
    return tokenizer


def mbart(folder: Path) -> PreTrainedTokenizerBase:
    learn(folder / "sentencepiece.bpe.model")
    return cast(
        PreTrainedTokenizerBase,
        MBart50Tokenizer.from_pretrained(folder, src_lang="en_XX", tgt_lang="de_DE"),
    )


def marian(folder: Path) -> PreTrainedTokenizerBase:
    source, target = folder / "source.spm", folder / "target.spm"
    pieces = sorted({*learn(source, "en"), *learn(target, "de ru")})
    tokens = ["</s>", "<unk>", ">>rus<<", ">>deu<<", *pieces, "<pad>"]
    return MarianTokenizer(str(source), str(target), write_list(folder / "vocab.json", tokens))


def separate(folder: Path) -> PreTrainedTokenizerBase:
    source, target = folder / "source.spm", folder / "target.spm"
    lists = [
        write_list(folder / name, ["</s>", "<unk>", *learn(model, languages), "<pad>"])
        for name, model, languages in [
            ("vocab.json", source, "en"),
            ("target_vocab.json", target, "de ru"),
        ]
    ]
    return MarianTokenizer(str(source), str(target), lists[0], lists[1], separate_vocabs=True)


def note(folder: Path, family: str, tokenizer: PreTrainedTokenizerBase, prefix: str = "") -> None:
    """The tokenizers add the tags of English and German themselves, but not a `prefix`."""
    is_separate = getattr(tokenizer, "separate_vocabs", False)
    texts = ODD_TEXTS + sentences("en de", 40) + new_words()
    ids = [
        (text, tokenizer(prefix + text).input_ids, tokenizer(text_target=text).input_ids)
        for text in texts
    ]
    write_expected(
        folder,
        family,
        ids,
        size=len(tokenizer.encoder) if is_separate else len(tokenizer) + 108 * (family == "m2m100"),
        target_size=len(tokenizer.target_encoder) if is_separate else None,
        pad=tokenizer.target_encoder["<pad>"] if is_separate else tokenizer.pad_token_id,
        eos=tokenizer.eos_token_id,
    )


def write_expected(folder: Path, family: str, ids: object, **layout: object) -> None:
    (folder / "expected.json").write_text(json.dumps({"family": family, "ids": ids} | layout))


def madlad(folder: Path) -> None:
    """Asks SentencePiece itself, since `transformers` gives `<unk>` where the model had bytes."""
    path = folder / "spiece.model"
    tags = ["<2DE>", "<2de_CH>", "<2de>", "<2en>"]
    options = {"byte_fallback": True, "user_defined_symbols": tags}
    size = 3 + len(learn(path, size=400, options=options))
    model = sentencepiece.SentencePieceProcessor(model_file=str(path), add_eos=True)
    texts = ODD_TEXTS + sentences("en de", 40)
    ids = [(text, model.encode(f"<2de> {text}"), model.encode(text)) for text in texts]
    write_expected(folder, "t5", ids, size=size, pad=1, eos=2)


def check(folder: Path) -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    for case in expected["cases"]:
        found = case | {
            "ids": tokenizer(expected["prefix"] + case["text"]).input_ids,
            "tokens": tokenizer.tokenize(case["text"]),
            "decoded": tokenizer.decode(case["written"], skip_special_tokens=True),
        }
        assert found == case, f"{folder.name}: transformers gives {found}, and mmt {case}"
    print(f"{folder.name}: {len(expected['cases'])} texts are equal")


def build_all(root: Path) -> None:
    task = "translate English to German: "
    for build, family, prefix in [
        (t5, "t5", task),
        (real_t5, "t5", task),
        (m2m, "m2m100", ""),
        (nllb, "m2m100", ""),
        (mbart, "mbart50", ""),
        (marian, "marian", ">>deu<< "),
        (separate, "marian", ""),
    ]:
        folder = root / build.__name__
        folder.mkdir()
        tokenizer = build(folder)
        note(folder, family, tokenizer, prefix)
        if build is mbart:
            tokenizer.save_pretrained(root / "saved_mbart")
            note(root / "saved_mbart", family, tokenizer)
    (root / "madlad").mkdir()
    madlad(root / "madlad")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    if arguments.check:
        for folder in sorted(arguments.folder.iterdir()):
            check(folder)
    else:
        build_all(arguments.folder)


if __name__ == "__main__":
    main()
