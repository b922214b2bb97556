"""The Tokenizer, against values worked out by hand."""

import struct
from codecs import BOM_UTF8
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onmt_ext.errors import UsageError
from onmt_ext.text.tokenizer import Tokenizer
from onmt_ext.text.tokenizer.markup import BEGIN_UPPER, CAPITALIZED, END_UPPER
from onmt_ext.text.tokenizer.options import MODES
from tests.support import cpu_seconds

JOINERS, SPACERS = {"joiner_annotate": True}, {"spacer_annotate": True}
CASED = JOINERS | {"case_markup": True}
CODES = b"#version: 0.2\nl o\nlo w\ne r</w>\nlo w</w>\n"
PIECES = {"▁": -2, "a": -3, "b": -3, "c": -3, "▁a": -4, "ab": -2.5, "▁ab": -3}


def sentencepiece_model(scores, kind="unigram"):
    """A model file with just these pieces, written by hand so that results can be worked out."""

    def field(number, value):
        return bytes([number << 3 | 2, len(value)]) + value

    def piece(text, score, piece_type):
        score = b"\x15" + struct.pack("<f", score)
        return field(1, field(1, text.encode()) + score + bytes([0x18, piece_type]))

    pieces = [piece("<unk>", 0, 2), *(piece(text, score, 1) for text, score in scores.items())]
    trainer = bytes([0x18, ("unigram", "bpe", "word", "char").index(kind) + 1])
    return b"".join(pieces) + field(2, trainer) + field(3, field(1, b"identity"))


UNIGRAM = sentencepiece_model(PIECES)


def cut(text, mode="conservative", **options):
    """The tokens between spaces, with short names for the case markup."""
    names = {CAPITALIZED: "<C>", BEGIN_UPPER: "<U>", END_UPPER: "</U>"}
    return " ".join(names.get(token, token) for token in Tokenizer(mode, **options).tokenize(text))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("conservative", ["Pay", "$", "1,000.5", "by", "e-mail", "."]),
        ("aggressive", ["Pay", "$", "1", ",", "000", ".", "5", "by", "e", "-", "mail", "."]),
        ("char", list("Pay$1,000.5bye-mail.")),
        ("space", ["Pay", "$1,000.5", "by", "e-mail."]),
        ("none", ["Pay $1,000.5  by e-mail."]),
    ],
)
def test_each_mode(mode, expected):
    assert Tokenizer(mode).tokenize("Pay $1,000.5  by e-mail.") == expected
    assert Tokenizer(mode).tokenize("") == []


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("(it's) ok", JOINERS, "(￭ it ￭'￭ s ￭) ok"),
        ("(é), ok", JOINERS, "(￭ é ￭) ￭, ok"),
        ("a, b", JOINERS | {"joiner": "@@"}, "a @@, b"),
        ("a, b", JOINERS | {"joiner_new": True}, "a ￭ , b"),
        ("a, b", SPACERS, "a , ▁b"),
        ("a, b", SPACERS | {"spacer_new": True}, "a , ▁ b"),
        ("mp3x", JOINERS | {"mode": "aggressive"}, "mp ￭3￭ x"),
        ("a 123", JOINERS | {"mode": "aggressive", "segment_numbers": True}, "a 1￭ 2￭ 3"),
        ("WiFi", JOINERS | {"segment_case": True}, "Wi￭ Fi"),
        ("WiFi", JOINERS | {"segment_case": True, "preserve_segmented_tokens": True}, "Wi ￭ Fi"),
        ("中文ab", JOINERS | {"segment_alphabet": ["Han"]}, "中￭ 文ab"),
        ("コーヒーをab", JOINERS | {"segment_alphabet_change": True}, "コーヒー￭ を￭ ab"),
        ("a｟b c｠d", JOINERS, "a ￭｟b％0020c｠￭ d"),
        ("a｟b｠d", JOINERS | {"preserve_placeholders": True}, "a ￭ ｟b｠ ￭ d"),
        ("a ▁ ￭ ￨ ％", {}, "a _ ■ │ %"),
        ("a ▁ ￭ ￨ ％", {"no_substitution": True}, "a ▁ ￭ ￨ ％"),
        ("a￭ b", JOINERS | {"support_prior_joiners": True}, "a￭ b"),
        ("a\x01b\ufeff\u3000c", {}, "ab c"),
        ("e\u0301 \u0301", {}, "e\u0301 ％0020\u0301"),
        ("e \u0301", {"allow_isolated_marks": True}, "e \u0301"),
        ("Hi NASA, WiFi", CASED, "<C> hi <U> nasa </U> ￭, <C> wi￭ <C> fi"),
        ("AB, CD", CASED, "<U> ab </U> ￭, <U> cd </U>"),
        ("AB, C 1. a I", CASED | {"soft_case_regions": True}, "<U> ab ￭, c 1 </U> ￭. a <C> i"),
        ("Hi", {"case_feature": True}, "hi"),
        ("IŞIK", CASED | {"lang": "tr"}, "<U> ışık </U>"),
        ("a￨x b￨y", {"mode": "space"}, "a b"),
    ],
)
def test_each_option(text, options, expected):
    assert cut(text, **options) == expected


def test_separators_can_be_tokens():
    tokenizer = Tokenizer("conservative", with_separators=True)
    assert tokenizer.tokenize("a,  b") == ["a", ",", "  ", "b"]
    assert tokenizer.detokenize(["a", ",", "  ", "b"]) == "a,  b"


def test_bpe_merges_in_order_and_knows_the_end_of_a_word():
    assert cut("lower low lot era", bpe_model=CODES, **JOINERS) == "low￭ er low lo￭ t e￭ r￭ a"
    assert cut("LOWER Lower", bpe_model=CODES, **CASED) == "<U> low￭ er </U> <C> low￭ er"


def test_bpe_undoes_merges_that_are_too_rare():
    options = JOINERS | {"bpe_model": CODES, "vocabulary_file": "low￭ 1\nlo￭ 2\ner 2\n".encode()}
    assert cut("lower", vocabulary_threshold=1, **options) == "low￭ er"
    assert cut("lower", vocabulary_threshold=2, **options) == "lo￭ w￭ er"
    assert cut("lower", vocabulary_threshold=3, **options) == "low￭ er"  # empty is no restriction


def test_sentencepiece_takes_the_best_scores():
    assert cut("abc cab", "none", sp_model=UNIGRAM) == "▁ab c ▁ c ab"
    assert cut("abc cab", "none", sp_model=UNIGRAM, **JOINERS) == "ab ￭c c ￭ab"
    assert cut("ab", "none", sp_model=UNIGRAM, vocabulary=["ab"]) == "▁ ab"


def test_subwords_are_sampled_only_with_a_generator():
    tokenizer = Tokenizer("space", bpe_model=CODES, bpe_dropout=1)
    assert tokenizer.tokenize("low") == ["low"]
    assert tokenizer.tokenize("low", Random(1)) == ["l", "o", "w"]
    assert tokenizer.tokenize("low") == ["low"]


@pytest.mark.parametrize("spoil", [BOM_UTF8.__add__, lambda file: file.replace(b"\n", b"\r\n")])
def test_a_bom_or_crlf_changes_nothing(spoil):
    files = {"bpe_model": spoil(CODES), "vocabulary_file": spoil("er\nlo￭ 1\n".encode())}
    assert cut("lower", **files, **JOINERS) == "lo￭ w￭ er"


WORDS = st.text("abclowerABCÉé中のカ19.,-_'(€", min_size=1, max_size=8)
LINES = st.lists(WORDS, max_size=6).map(" ".join)


@pytest.mark.parametrize("mode", ["conservative", "aggressive", "char"])
@pytest.mark.parametrize(
    "options",
    [
        JOINERS | {"joiner_new": True, "segment_numbers": True, "segment_alphabet": ["Han"]},
        SPACERS | {"bpe_model": CODES, "bpe_dropout": 0.3},
        JOINERS | {"sp_model": UNIGRAM, "sp_nbest_size": -1},
        CASED | {"soft_case_regions": True, "bpe_model": CODES},
    ],
)
@given(line=LINES, seed=st.integers())
def test_marked_tokens_give_the_text_back(mode, options, line, seed):
    tokenizer = Tokenizer(mode, **options)
    assert tokenizer.detokenize(tokenizer.tokenize(line, Random(seed))) == line


@pytest.mark.parametrize("options", [{}, JOINERS, SPACERS, CASED | {"bpe_model": CODES}])
@given(line=st.text(st.characters(min_codepoint=32, max_codepoint=126)) | st.text("aA1_-., "))
def test_the_short_cuts_for_ascii_change_nothing(options, line):
    tokenizer = Tokenizer("conservative", **options)
    assert tokenizer.tokenize(line) == tokenizer.tokenize(line + "\u3000")


@pytest.mark.parametrize(
    "options",
    [
        *({"mode": mode} for mode in MODES),
        {"mode": "conservative", "with_separators": True, "support_prior_joiners": True},
        {"mode": "aggressive", "soft_case_regions": True, "lang": "lt"} | CASED,
        {"mode": "conservative", "segment_alphabet_change": True, "allow_isolated_marks": True},
        {"mode": "none", "bpe_model": b"l o\nlo lo\nlolo lolo\n", "bpe_dropout": 0.5},
        {"mode": "none", "sp_model": sentencepiece_model({"l": -2, "o": -2, "lo": -1, "lolo": -1})},
    ],
    ids=lambda options: "-".join([options["mode"], *list(options)[1:]]),
)
def test_time_is_linear_in_the_length_of_a_line(options):
    tokenizer = Tokenizer(**options)

    def seconds(line):
        return cpu_seconds(lambda: tokenizer.detokenize(tokenizer.tokenize(line, Random(1))))

    for unit in ("lo", "lO", "a.", " ", "\t", "\u0301", "｟", "｟a｠", "￭", "％", ".1", "ー"):
        short, long = (seconds(f"AB {unit * count}lo!") for count in (1501, 15001))
        assert long < 30 * short + 0.15, unit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "gentle"}, "one of conservative.*not gentle"),
        ({"joiner_anotate": True}, "nearest is joiner_annotate"),
        ({"joiner_annotate": "yes"}, "must be true or false"),
        ({"segment_alphabet": "Han"}, "must be a list"),
        ({"segment_alphabet": ["Elvish"]}, "not Elvish"),
        ({"joiner_new": True}, "needs joiner_annotate"),
        (JOINERS | SPACERS, "not both"),
        ({"mode": "space", "case_markup": True}, "mode space cannot"),
        ({"lang": "?"}, "a code such as en"),
        ({"bpe_model": b"\xff"}, "UTF-8"),
        ({"bpe_model": b"#version: 7\n"}, "not 7"),
        ({"bpe_model": CODES, "bpe_dropout": 2}, "from 0 to 1"),
        ({"bpe_model": CODES, "vocabulary_file": b"a 1\nb c\n"}, "line 2"),
        ({"sp_model": CODES}, "not one of SentencePiece"),
        ({"sp_model": b""}, "not one of SentencePiece"),
        ({"sp_model": UNIGRAM, "bpe_model": CODES}, "not both"),
    ],
)
def test_a_bad_option_or_file_is_named(options, message, capfd):
    with pytest.raises(UsageError, match=message):
        Tokenizer(**{"mode": "aggressive"} | options)
    assert capfd.readouterr() == ("", "")
