"""A toy task in words, and small subword models of it."""

import io

import sentencepiece
from subword_nmt.learn_bpe import learn_bpe

WORDS = {"dog": "小狗", "dogs": "小狗们", "cat": "小猫", "cats": "小猫们", "bank": "银行"}
PAIRS = [(f"{a} {b}", f"{WORDS[a]} {WORDS[b]}") for a in WORDS for b in WORDS]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))


def subword_options(folder):
    """The options of each kind of subword, with one model for both languages."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SOURCES + TARGETS),
        model_prefix=folder / "sp",
        vocab_size=26,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    with (folder / "codes").open("w", encoding="utf-8") as codes:
        learn_bpe(io.StringIO("\n".join(SOURCES + TARGETS)), codes, 6)

    def both(**options):
        return {f"{side}_{k}": v for side in ("src", "tgt") for k, v in options.items()}

    codes, kwargs = str(folder / "codes"), {"mode": "space", "joiner_annotate": True}
    return {
        "sentencepiece": both(subword_model=str(folder / "sp.model")),
        "bpe": both(subword_model=codes),
        "onmt_tokenize": both(subword_model=codes, subword_type="bpe", onmttok_kwargs=str(kwargs)),
    }


KINDS = ["sentencepiece", "bpe", "onmt_tokenize"]
