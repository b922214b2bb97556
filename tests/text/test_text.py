import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.text.pinyin import Converter
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.sentences import split_sentences, split_to_fit
from onmt_ext.text.tokens import SPECIALS, join_features, split_features
from tests.support import NEEDS_JA, RAW_SEGMENTERS

AWKWARD = [
    " ",
    "  ",
    "▁",
    "￭",
    "￨",
    "％",
    "％0020",
    "<s>",
    "\t",
    "\u3000",
    "\u2028",
    "a",
    ".",
    "海",
]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4)).map("".join)


@pytest.mark.parametrize("name", RAW_SEGMENTERS)
@settings(derandomize=True, deadline=None, max_examples=300)
@given(text=TEXT)
@example(text="用 New York 的3 GB")
@example(text=" 甲\u2028乙\x85丙\r a￨b | <blank> 𠮷\U000e0100 😀 ")
def test_any_text_survives_segmenting(name, text):
    segmenter = SEGMENTERS[name]
    tokens = segmenter.split(text)
    assert segmenter.join(tokens) == text
    assert " ".join(tokens).split() == tokens
    assert not set(tokens) & set(SPECIALS)
    labels = Converter()(tokens, characters=name == "char")
    assert split_features(join_features(tokens, labels), 1) == (tokens, [labels])


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("char", "海 a", "海 ▁ a"),
        ("zh", "我去银行 ATM", "我 去 银行 ▁ ATM"),
        pytest.param("ja", "犬が走る。", "犬 が 走る 。", marks=NEEDS_JA),
        ("en", "He paid 3.50 (cheap).", "He paid 3.50 (￭ cheap ￭) ￭."),
        ("space", " 我  去 银行 ", "我 去 银行"),
    ],
)
def test_segmentation(name, text, tokens):
    assert SEGMENTERS[name].split(text) == tokens.split(" ")


@pytest.mark.parametrize(
    ("words", "labels"),
    [
        ("银行 女儿", "yin2hang2 nv3er2"),
        ("他 的 确认", "ta1 de5 que4ren4"),  # not 的确, di2que4
        ("一个 不是 一起", "yi1ge4 bu4shi4 yi1qi3"),
        ("37 ３７ 10 105", "san1shi2qi1 san1shi2qi1 shi2 yi1bai3ling2wu3"),
        ("0 3.14 007", "ling2 san1dian3yi1si4 ling2ling2qi1"),
        ("， 。 ……", "， 。 ……"),
        ("New York ▁ 😀 T恤 𠮷", "<latin> <latin> <space> <other> <latin>xu4 <han>"),
        ("1" * 17, "<number>"),
    ],
)
def test_pinyin_of_words(words, labels):
    assert Converter()(words.split()) == labels.split()


def test_characters_are_read_within_their_words():
    labels = Converter()(list("去银行，行走"), characters=True)
    assert labels == ["qu4", "yin2", "hang2", "，", "xing2", "zou3"]


def test_nfkc_normalises_the_source_and_never_the_target():
    pipeline = Pipeline(Preprocessing(["nfkc", "segment", "radicals"], "char", "char"))
    example = pipeline("\u3000ｶﾞか\u3099１？ ", "１，好？")
    assert example.src == ["ガ", "が", "1", "?"]
    assert example.src_feats == [["力", "力", "一", "竹"]]
    assert example.tgt == ["１", "，", "好", "？"]


def test_inline_features_follow_their_word_and_radicals_come_last():
    config = Preprocessing(["segment", "radicals"], "char", n_src_feats=1, src_feats_defaults="X")
    example = Pipeline(config)("海水￨N  は ")
    assert example.src == ["海", "水", "は"]
    assert example.src_feats == [["N", "N", "X"], ["水", "水", "水"]]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("犬だ。猫か？　鳥！！ 魚", ["犬だ。", "猫か？", "鳥！！", "魚"]),
        (
            "「来た。」と言った。「はい。」彼は去った。",
            ["「来た。」と言った。", "「はい。」", "彼は去った。"],
        ),
        (
            "３．５倍になる．次にv2.1を示す.終わり",
            ["３．５倍になる．", "次にv2.1を示す.", "終わり"],
        ),
        (
            "Dr. J. Li paid 3.50, e.g. today. Why? See a.b/?c=1",
            ["Dr. J. Li paid 3.50, e.g. today.", "Why?", "See a.b/?c=1"],
        ),
        ('"Stop!" he said. "No." She left', ['"Stop!" he said.', '"No."', "She left"]),
    ],
)
def test_sentence_ends(text, sentences):
    assert split_sentences(text) == sentences


def test_segmented_text_is_cut_only_between_words_with_their_features():
    text = "a。b￨X 。￨P 」￨P C￨X .￨P d￨X"
    assert split_sentences(text, whole_words=True) == ["a。b￨X 。￨P 」￨P", "C￨X .￨P", "d￨X"]


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("犬猫、鳥魚 海彼女", ["犬猫、", "鳥魚 海彼女"]),
        ("ab cdef gh", ["ab", "cdef", "gh"]),
        ("犬" * 8, ["犬" * 4] * 2),
    ],
)
def test_a_long_sentence_is_cut_at_the_best_break(text, pieces):
    assert list(split_to_fit(text, lambda piece: len(piece) <= 6)) == pieces


@settings(derandomize=True, deadline=None, max_examples=300)
@given(text=st.lists(TEXT | st.sampled_from("。！?.」、,")).map("".join), whole_words=st.booleans())
def test_splitting_loses_nothing_but_white_space(text, whole_words):
    pieces = [
        piece
        for sentence in split_sentences(text, whole_words)
        for piece in split_to_fit(sentence, lambda piece: len(piece) < 5, whole_words)
    ]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    if whole_words:
        assert " ".join(pieces).split() == text.split()


def test_text_commands_import_neither_torch_nor_onmt():
    code = (
        "import sys, data_prep.cli, onmt_ext.cli.annotate, onmt_ext.cli.evaluate\n"
        "import onmt_ext.text.pinyin\n"
        "print({'torch', 'onmt'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
