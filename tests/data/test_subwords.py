"""The subword transforms and inferfeats, against values worked out by hand."""

import math
import pickle
import random
import subprocess
import sys
from codecs import BOM_UTF8
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_ext.data.transforms.base import Context, Example
from onmt_ext.data.transforms.inferfeats import InferFeats
from onmt_ext.data.transforms.subwords import BPE, OnmtTokenize, SentencePiece
from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer.markup import BEGIN_UPPER, CAPITALIZED, CASE_MARKUP, END_UPPER
from tests.support import cpu_seconds
from tests.text.test_tokenizer import CODES, PIECES, UNIGRAM, sentencepiece_model

JOINERS = {"mode": "aggressive", "joiner_annotate": True}
SP_BPE = sentencepiece_model(PIECES, "bpe")


def both(**options):
    return {f"{side}_{name}": value for side in ("src", "tgt") for name, value in options.items()}


def sampling(model, nbest=-1, alpha=0.5, **options):
    return both(subword_model=model, subword_nbest=nbest, subword_alpha=alpha, **options)


SAMPLERS = {
    "all": SentencePiece(**sampling(UNIGRAM)),
    "nbest": SentencePiece(**sampling(UNIGRAM, 3)),
    "sp_bpe": SentencePiece(**sampling(SP_BPE)),
    "bpe": BPE(**sampling(CODES)),
    "onmt_bpe": OnmtTokenize(**sampling(CODES, subword_type="bpe", onmttok_kwargs=JOINERS)),
    "onmt_sp": OnmtTokenize(**sampling(UNIGRAM, subword_type="sentencepiece")),
}


def run(transform, text, context=None):
    """The tokens of the text as a source and as a target."""
    example = transform.apply(Example(text.split(" "), text.split(" ")), context or Context())
    return " ".join(example.src), " ".join(example.tgt)


def samples(transform, seed, text="ab lower abab low", count=20):
    context = Context(training=True, random=Random(seed))
    return [run(transform, text, context) for _ in range(count)]


def test_each_side_has_its_own_model():
    other = sentencepiece_model({"▁": -1, "a": -1, "b": -1})
    transform = SentencePiece(src_subword_model=UNIGRAM, tgt_subword_model=other)
    assert run(transform, "ab") == ("▁ab", "▁ a b")
    transform = BPE(src_subword_model=CODES, tgt_subword_model=b"o w\n")
    assert run(transform, "lower  low") == ("low@@ er low", "l@@ ow@@ e@@ r l@@ ow")


def test_with_share_vocab_the_source_serves_both_sides():
    assert run(BPE(src_subword_model=CODES, share_vocab=True), "lower") == ("low@@ er",) * 2
    transform = OnmtTokenize(src_onmttok_kwargs=JOINERS, share_vocab=True)
    assert run(transform, "a, b") == ("a ￭, b",) * 2


def test_a_vocabulary_restricts_its_own_side():
    options = {"share_vocab": True, "src_vocab_threshold": 2}
    transform = BPE(
        src_subword_model=CODES, src_subword_vocab=b"lo@@ 2\nlow@@ 1\ner 2\n", **options
    )
    assert run(transform, "lower") == ("lo@@ w@@ er", "low@@ er")
    vocab = "▁ab\t1\nab\t2\n".encode()
    transform = SentencePiece(src_subword_model=UNIGRAM, src_subword_vocab=vocab, **options)
    assert run(transform, "ab") == ("▁ ab", "▁ab")


def test_a_restricted_target_keeps_options_of_its_own():
    options = both(subword_type="bpe", subword_vocab="low￭ 1\n".encode(), vocab_threshold=1)
    options |= {"src_onmttok_kwargs": JOINERS, "tgt_onmttok_kwargs": JOINERS | {"joiner": "@"}}
    transform = OnmtTokenize(src_subword_model=CODES, share_vocab=True, **options)
    assert run(transform, "lower") == ("low￭ e￭ r", "l@ o@ w@ e@ r")


@pytest.mark.parametrize("name", SAMPLERS)
def test_the_end_of_a_sentence_in_raw_text_is_text(name):
    _, target = run(SAMPLERS[name], "a</s>b")
    assert SAMPLERS[name].reverse(target, Context()) == "a</s>b"
    if name in ("bpe", "onmt_bpe"):  # to the others, it is a run of unknown characters
        assert "</s>" not in target


def test_gpt2_spells_bytes():
    transform = OnmtTokenize(gpt2_pretok=True)
    assert run(transform, "é b｟newline｠")[1] == "Ã©ĠbĊ"
    assert transform.reverse("Ã ©Ġ bĊ", Context()) == "é b｟newline｠"


def test_case_markup_is_in_the_vocabulary():
    transform = OnmtTokenize(tgt_onmttok_kwargs=JOINERS | {"case_markup": True})
    assert transform.specials() == ((), CASE_MARKUP)


@pytest.mark.parametrize("name", SAMPLERS)
@given(words=st.lists(st.text("abclower中.", min_size=1), min_size=1), seed=st.integers())
def test_any_sample_gives_the_text_back(name, words, seed):
    ((_, target),) = samples(SAMPLERS[name], seed, " ".join(words), 1)
    assert SAMPLERS[name].reverse(target, Context()) == " ".join(words)


def normalised(scores):
    weights = {tokens: math.exp(0.5 * score) for tokens, score in scores.items()}
    return {tokens: weight / sum(weights.values()) for tokens, weight in weights.items()}


# A dropped merge is tried again after another, except by SentencePiece.
@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("all", "ab", normalised({"▁ab": -3, "▁ ab": -4.5, "▁a b": -7, "▁ a b": -8})),
        ("nbest", "ab", normalised({"▁ab": -3, "▁ ab": -4.5, "▁a b": -7})),
        ("sp_bpe", "ab", {"▁ab": 1 / 4 + 1 / 8, "▁ ab": 1 / 4, "▁a b": 1 / 8, "▁ a b": 1 / 4}),
        ("bpe", "loer", {"lo@@ er": 3 / 8, "lo@@ e@@ r": 1 / 4, "l@@ o@@ er": 1 / 8}),
        ("onmt_bpe", "low", {"low": 1 / 4, "lo￭ w": 1 / 4, "l￭ o￭ w": 1 / 2}),
    ],
)
def test_samples_have_their_probabilities(name, text, expected):
    counts = Counter(side for pair in samples(SAMPLERS[name], 1, text, 3000) for side in pair)
    assert {tokens: counts[tokens] / 6000 for tokens in expected} == pytest.approx(
        expected, abs=0.025
    )


@pytest.mark.parametrize("name", SAMPLERS)
def test_chance_comes_only_from_the_context_in_training(name):
    transform, state = SAMPLERS[name], random.getstate()
    assert transform.is_random
    assert samples(transform, 1) == samples(transform, 1) != samples(transform, 2)
    assert random.getstate() == state
    context = Context(random=Random(1))
    assert len({run(transform, "ab lower", context) for _ in range(20)}) == 1
    assert context.random.getstate() == Random(1).getstate()


def test_a_seed_gives_the_same_samples_in_another_process():
    expected = [samples(transform, 7) for transform in SAMPLERS.values()]
    program = (
        "import pickle, sys; from tests.data.test_subwords import samples;"
        "print(ascii([samples(transform, 7) for transform in pickle.load(sys.stdin.buffer)]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        input=pickle.dumps(list(SAMPLERS.values())),
        cwd=Path(__file__).parents[2],
    )
    assert output.decode().strip() == ascii(expected)


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("training", [False, True])
def test_time_is_linear_in_the_length_of_a_line(name, training):
    def seconds(line):
        return cpu_seconds(lambda: run(SAMPLERS[name], line, Context(training=training)))

    for unit in ("ab", "low", "中", "a "):
        assert seconds(unit * 15000) < 30 * seconds(unit * 1500) + 0.15, unit


@pytest.mark.parametrize("spoil", [BOM_UTF8.__add__, lambda file: file.replace(b"\n", b"\r\n")])
def test_a_bom_or_crlf_changes_nothing(tmp_path, spoil):
    files = {"codes": CODES, "counts": b"lo@@ 2\ner 2\n", "pieces": b"ab\t2\n"}
    for name, contents in files.items():
        (tmp_path / name).write_bytes(spoil(contents))
    options = both(subword_model=tmp_path / "codes", subword_vocab=tmp_path / "counts")
    assert run(BPE(**options, **both(vocab_threshold=2)), "lower")[0] == "lo@@ w@@ er"
    options = both(subword_model=UNIGRAM, subword_vocab=tmp_path / "pieces", vocab_threshold=2)
    assert run(SentencePiece(**options), "ab")[0] == "▁ ab"


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (SentencePiece, {}, "sentencepiece needs src_subword_model"),
        (BPE, {"src_subword_model": CODES}, "bpe needs tgt_subword_model"),
        (OnmtTokenize, {"src_subword_type": "bpe"}, "bpe needs src_subword_model"),
        (SentencePiece, both(subword_model=CODES), "not one of SentencePiece"),
        (SentencePiece, both(subword_model=UNIGRAM[:-9]), "not one of SentencePiece"),
        (SentencePiece, sampling(UNIGRAM, 1000), "512 at most"),
        (BPE, both(subword_model=UNIGRAM), "BPE codes"),
        (BPE, both(subword_model=b"a b\nc\n"), "line 2"),
        (BPE, sampling(CODES, alpha=2), "1 at most"),
        (OnmtTokenize, {"src_onmttok_kwargs": {}}, "src_onmttok_kwargs.*needs a mode"),
        (OnmtTokenize, both(onmttok_kwargs=JOINERS | {"bpe_model_path": "x"}), "src_subword_model"),
        (
            OnmtTokenize,
            sampling(CODES, subword_type="bpe", onmttok_kwargs=JOINERS | {"bpe_dropout": 0.1}),
            "cannot have bpe_dropout",
        ),
    ],
)
def test_a_bad_option_or_file_is_named_in_one_line(kind, options, message, capfd):
    with pytest.raises(UsageError, match=message) as error:
        kind(**options).load(Context())
    assert "\n" not in str(error.value) and capfd.readouterr() == ("", "")


def inferred(words, tokens, marks="joiner"):
    """Each token's label, where a word's label is its number."""
    words = words.split()
    labels = [str(number) for number in range(len(words))]
    example = Example(tokens.split(), src_feats=[labels, labels], src_words=words)
    first, second = InferFeats(reversible_tokenization=marks).apply(example, Context()).src_feats
    assert first == second
    return "".join(first)


@pytest.mark.parametrize(
    ("words", "tokens", "marks", "expected"),
    [
        ("lower, low", "low￭ er ￭, low", "joiner", "0001"),
        ("a, b", "a ￭ , b", "joiner", "0001"),
        ("Hi NASA x", f"{CAPITALIZED} hi {BEGIN_UPPER} nasa {END_UPPER} x", "joiner", "001112"),
        ("ABc d", f"{BEGIN_UPPER} ab￭ {END_UPPER} c d", "joiner", "00001"),
        ("a￭ b ￭c", "a￭ b ￭c", "joiner", "012"),  # the joiners were in the corpus
        ("abc ab", "▁ab c ▁a b", "spacer", "0011"),
        ("c c ab", "▁ c ▁c ▁ab", "spacer", "0012"),
        ("ab c c", "▁ab ▁ c ▁ c", "spacer", "01111"),  # as in OpenNMT-py
        ("\x01", "", "joiner", ""),
    ],
)
def test_subwords_get_the_features_of_their_word(words, tokens, marks, expected):
    assert inferred(words, tokens, marks) == expected


def test_inferfeats_follows_a_subword_transform_and_does_nothing_without_one():
    example = Example(["lower", "low"], src_feats=[["A", "N"]])
    assert InferFeats().apply(example, Context()).src_feats == [["A", "N"]]
    example = SAMPLERS["onmt_bpe"].apply(example, Context())
    assert InferFeats().apply(example, Context()).src_feats == [["A", "A", "N"]]


def test_inferfeats_refuses_subwords_with_other_marks():
    with pytest.raises(UsageError, match="reversible_tokenization is joiner"):
        inferred("abc", "▁ab c")
