"""Pinyin in context, a user's own readings, σ from further text, and the controls."""

from collections import Counter

import pytest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.data.pipeline import Pipeline
from onmt_ext.errors import UsageError
from onmt_ext.text.pinyin import Converter
from onmt_ext.text.radicals import shuffled_radicals, token_radical
from tests.support import (
    CHARACTERS,
    LEXICON,
    RADICALS,
    UNTIL_LEARNT,
    lines_of,
    reference_data,
    run_module,
    toy_pairs,
    train,
    translate,
    write_lines,
)

PHONETIC = CHARACTERS | {"phonetic_decoder": True}


@pytest.fixture(scope="module")
def in_context():
    return Converter(in_context=True)


@pytest.mark.parametrize(
    ("words", "index", "label"),
    [
        ("他 为了 孩子 工作", 1, "wei4le5"),
        ("我们 的 目的 是 学习", 2, "mu4di4"),
        ("我 不 了解 他", 2, "liao3jie3"),
        ("这个 行业 很 大", 1, "hang2ye4"),
        ("这 条 河 很 长", 4, "chang2"),  # the dictionary's first reading is zhang3
        ("GPU ， 一 个 也 不 要", 5, "bu4"),
    ],
)
def test_a_word_is_read_in_context(in_context, words, index, label):
    assert in_context(words.split())[index] == label


def test_context_reads_96_percent_of_the_cpp_polyphones(in_context):
    sentences, labels = (lines_of(reference_data(f"pinyin/cpp-dev.{e}")) for e in ("sent", "lb"))
    right = sum(
        in_context(list(sentence.replace("▁", "")), characters=True)[sentence.index("▁")]
        == label.replace("u:", "v")
        for sentence, label in zip(sentences, labels, strict=True)
    )
    assert right / len(labels) >= 0.96


def test_own_readings_cover_whole_words(tmp_path):
    path = write_lines(tmp_path / "r", ["行 háng", "", "的确\tda1 QUE4", "绿子 lü4 zi"])
    convert = Converter(readings=path)
    assert convert(["行", "行走", "的", "确认"]) == ["hang2", "xing2zou3", "de5", "que4ren4"]
    assert convert(["OK", "的确", "绿", "子"]) == ["<latin>", "da1que4", "lv4", "zi5"]
    assert convert(list("他的确好"), characters=True) == ["ta1", "da1", "que4", "hao3"]
    annotated = run_module("annotate", "--pinyin", "-pinyin_readings", path, stdin="行".encode())
    assert annotated.stdout.decode() == "行￨hang2\n"


@pytest.mark.parametrize("line", ["银行 yin2hang2", "银行", "bank yin2", "行 hang7"])
def test_a_bad_reading_is_named(line, tmp_path):
    with pytest.raises(UsageError, match="line 2: expected"):
        Converter(readings=write_lines(tmp_path / "r", ["行 hang2", line]))


def sigma_of(model):
    vocabs = Checkpoint.load(model).vocabs
    labels = (vocabs.pinyin.ids_to_tokens[index] for index in vocabs.sigma)
    return dict(zip(vocabs.target.ids_to_tokens, labels, strict=True))


def test_sigma_counts_further_text_and_own_readings(tmp_path):
    pairs = [("歩く", "行走"), ("犬", "狗")]
    assert sigma_of(train(tmp_path / "a", pairs, **PHONETIC))["行"] == "xing2"
    options = {
        "pinyin_text": [write_lines(tmp_path / "text", ["去银行", "", "这个行业"])],
        "pinyin_readings": write_lines(tmp_path / "readings", ["狗 wang1"]),
    }
    model = train(tmp_path / "b", pairs, **PHONETIC | options)
    assert (sigma_of(model)["行"], sigma_of(model)["狗"]) == ("hang2", "wang1")
    assert "银" not in sigma_of(model)
    (tmp_path / "readings").unlink()
    assert len(translate(model, ["犬"])) == 1


def test_shuffled_pinyin_keeps_the_labels_and_is_what_the_decoder_learns(tmp_path):
    true = sigma_of(train(tmp_path / "a", toy_pairs(2000), **PHONETIC))
    model = train(tmp_path / "b", toy_pairs(2000), shuffle_pinyin=1, **PHONETIC | UNTIL_LEARNT)
    dealt = sigma_of(model)
    assert dealt != true
    assert Counter(dealt.values()) == Counter(true.values())
    assert dealt["</s>"] == "</s>"
    # Had it learnt the true labels, so heavy a vote would spoil every word.
    assert translate(model, LEXICON, "-phonetic_alpha", 5) == list(LEXICON.values())


def test_shuffled_radicals_keep_their_numbers_and_travel_with_the_model(tmp_path):
    characters = list(map(chr, (*range(0x3041, 0x3100), *range(0x4E00, 0xA000))))
    true, dealt = (list(map(f, characters)) for f in (token_radical, shuffled_radicals(1)))
    assert Counter(dealt) == Counter(true)
    assert sum(a == b for a, b in zip(true, dealt, strict=True)) < 0.05 * len(true)
    assert dealt != list(map(shuffled_radicals(2), characters))
    checkpoint = Checkpoint.load(train(tmp_path, shuffle_radicals=1, **RADICALS))
    (read,) = Pipeline(checkpoint.preprocessing)("海湖河").src_feats
    assert read == list(map(shuffled_radicals(1), "海湖河")) != ["水"] * 3


@pytest.mark.parametrize("option", [{"shuffle_radicals": 1}, {"pinyin_in_context": True}])
def test_an_option_with_nothing_to_act_on_is_refused(option, tmp_path):
    with pytest.raises(SystemExit, match=f"{next(iter(option))} needs"):
        train(tmp_path, **CHARACTERS | option)
