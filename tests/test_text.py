import gzip
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from onmt_ext.errors import UsageError
from onmt_ext.preprocessing import Pipeline, Preprocessing
from onmt_ext.text.lines import read_lines
from onmt_ext.text.pinyin import pinyin_labels
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import join_features, split_features
from onmt_ext.vocab import SPECIALS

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


@pytest.mark.parametrize("name", ["char", "zh", "ja", "en"])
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
    labels = pinyin_labels(tokens, characters=name == "char")
    assert split_features(join_features(tokens, labels), 1) == (tokens, [labels])


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("char", "海 a", "海 ▁ a"),
        ("zh", "我去银行 ATM", "我 去 银行 ▁ ATM"),
        ("ja", "犬が走る。", "犬 が 走る 。"),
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
    assert pinyin_labels(words.split()) == labels.split()


def test_characters_are_read_within_their_words():
    labels = pinyin_labels(list("去银行，行走"), characters=True)
    assert labels == ["qu4", "yin2", "hang2", "，", "xing2", "zou3"]


def test_nfkc_normalises_the_source_and_never_the_target():
    pipeline = Pipeline(Preprocessing(["nfkc", "segment", "radicals"], "char", "char"))
    example = pipeline("\u3000ｶﾞか\u3099１？ ", "１，好？")
    assert example["src"] == ["ガ", "が", "1", "?"]
    assert example["src_feats"] == [["力", "力", "一", "竹"]]
    assert example["tgt"] == ["１", "，", "好", "？"]


def test_inline_features_follow_their_word_and_radicals_come_last():
    config = Preprocessing(["segment", "radicals"], "char", n_src_feats=1, src_feats_defaults="X")
    example = Pipeline(config)("海水￨N  は ")
    assert example["src"] == ["海", "水", "は"]
    assert example["src_feats"] == [["N", "N", "X"], ["水", "水", "水"]]


@pytest.mark.parametrize(
    "content",
    ["甲\u2028乙\r丙\n\n丁\n", "\ufeff甲\u2028乙\r丙\r\n\r\n丁\r\n", "甲\u2028乙\r丙\n\n丁"],
)
@pytest.mark.parametrize("suffix", [".txt", ".gz"])
def test_only_lf_and_crlf_end_a_line(tmp_path, content, suffix):
    path = tmp_path / f"text{suffix}"
    path.write_bytes(gzip.compress(content.encode()) if suffix == ".gz" else content.encode())
    assert list(read_lines(path)) == ["甲\u2028乙\r丙", "", "丁"]


@pytest.mark.parametrize(("encoding", "line"), [("cp932", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_refused_by_line(tmp_path, encoding, line):
    (tmp_path / "text").write_bytes("dog\n犬\n".encode(encoding))
    with pytest.raises(UsageError, match=f"line {line}: .*UTF-8"):
        list(read_lines(tmp_path / "text"))


def test_text_commands_import_neither_torch_nor_onmt():
    code = (
        "import sys, data_prep.cli, onmt_ext.cli.annotate, onmt_ext.cli.evaluate\n"
        "import onmt_ext.text.pinyin\n"
        "print({'torch', 'onmt'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
