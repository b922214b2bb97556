"""Pinyin in training: a user's own readings, σ, the older conventions, and the controls."""

from collections import Counter
from pathlib import Path

import pytest

import onmt_ext
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import annotate
from onmt_ext.config.files import read_options
from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.sigma import usual_readings
from onmt_ext.data.vocab import Vocab
from onmt_ext.errors import UsageError
from onmt_ext.inference.translation import Translation
from onmt_ext.text.pinyin import Converter
from onmt_ext.text.radicals import shuffled_radicals, token_radical
from onmt_ext.text.tokens import SPECIALS
from tests.support import (
    CHARACTERS,
    LEXICON,
    RADICALS,
    UNTIL_LEARNT,
    run_module,
    toy_pairs,
    train,
    translate,
    write_lines,
)

PHONETIC = CHARACTERS | {"phonetic_decoder": True}


def test_own_readings_cover_whole_words(tmp_path):
    path = write_lines(tmp_path / "r", ["行 háng", "", "的确\tda1 QUE4", "绿子 lü4 zi"])
    convert = Converter(readings=path)
    assert convert(["行", "行走", "的", "确认"]) == ["hang2", "xing2zou3", "de5", "que4ren4"]
    assert convert(["OK", "的确", "绿", "子"]) == ["<latin>", "da1que4", "lv4", "zi5"]
    assert convert(list("他的确好"), characters=True) == ["ta1", "da1", "que4", "hao3"]
    assert convert(["⾏"]) == ["hang2"]
    own = Converter(readings=write_lines(tmp_path / "s", ["妈妈 ma1 ma1", "地 di4", "長 zhang3"]))
    assert own(["妈妈", "慢慢", "地", "走", "很", "長"])[::5] == ["ma1ma1", "zhang3"]
    assert own(list("慢慢地走"), characters=True)[2] == "di4"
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


def test_sigma_follows_the_counts_with_the_recipes_settings(tmp_path):
    recipe = read_options(str(Path(__file__).parents[2] / "recipes" / "ja-zh-phonetic.yaml"))
    names = [name for name in recipe if "pinyin" in name] + ["transforms", "tgt_segmenter"]
    options = PHONETIC | {name: recipe[name] for name in names}
    targets = ["他慢慢地走", "她高兴地说", "这地很好", "我得走了", "这是长名称"]
    pairs = [("犬", target) for target in targets]
    sigma = sigma_of(train(tmp_path / "a", pairs, **options))
    assert [sigma[word] for word in "地得长"] == ["de5", "dei3", "chang2"]
    text = write_lines(tmp_path / "text", ["他的地很好", "她唱得很好", "树上长了苹果"] * 2)
    sigma = sigma_of(train(tmp_path / "b", pairs, pinyin_text=[text], **options))
    assert [sigma[word] for word in "地得长"] == ["di4", "de5", "zhang3"]


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({}, "chang2 di4 ma1ma5 chong2shi4"),
        ({"pinyin_conventions": 1}, "zhang3 di4 ma1ma1 zhong4shi4"),
    ],
)
def test_sigma_reads_a_word_that_never_occurs(options, labels):
    vocab = Vocab([*SPECIALS, "长", "地", "妈妈", "重试"])
    preprocessing = Preprocessing.from_options({"transforms": ["pinyin"], **options})
    assert usual_readings(vocab, Counter(), preprocessing)[len(SPECIALS) :] == labels.split()


@pytest.mark.parametrize("segmenter", ["zh", "char"])
def test_training_annotation_and_the_api_agree(segmenter):
    text = "妈妈得去银行，他慢慢地走，頭髮長得很快"
    options = {"transforms": ["segment", "pinyin"], "tgt_segmenter": segmenter}
    example = Pipeline(Preprocessing.from_options(options))("犬", text)
    labels = list(example.tgt_pinyin)
    assert "".join(labels).startswith(
        "ma1ma5dei3qu4yin2hang2，ta1man4man4de5zou3，tou2fa5zhang3de5"
    )
    assert "".join(labels) == "".join(onmt_ext.pinyin(text))
    assert list(Translation(text, 0, tuple(example.tgt)).pinyin) == labels
    run = run_module("annotate", "--pinyin", "-segmenter", segmenter, stdin=text.encode())
    assert [item.split("￨")[1] for item in run.stdout.decode().split()] == labels


@pytest.mark.parametrize(
    ("flags", "label"),
    [([], "dei3"), (["-pinyin_in_context"], "dei3"), (["-pinyin_in_context", "false"], "de2")],
)
def test_the_flag_for_context(flags, label, tmp_path):
    source, output = write_lines(tmp_path / "text", ["我得走了"]), tmp_path / "out"
    annotate.main(
        [*flags, "--pinyin", "-segmenter", "char", "-src", str(source), "-output", str(output)]
    )
    assert output.read_text(encoding="utf-8").split()[1] == f"得￨{label}"


@pytest.mark.parametrize("flags", [["-pinyin_in_context"], ["-pinyin_conventions", "1"]])
def test_annotate_refuses_an_option_of_pinyin_without_it(flags):
    with pytest.raises(SystemExit, match="needs --pinyin"):
        annotate.main(["--radicals", *flags])


@pytest.mark.parametrize(("in_context", "long"), [(False, "zhang3"), (True, "chang2")])
def test_the_first_conventions_keep_the_labels_of_old_checkpoints(in_context, long):
    """These are what version 0.4.0 gave, with its faults."""
    convert = Converter(in_context, conventions=1)
    assert convert(["妈妈", "⼈"]) == ["ma1ma1", "<han>"]
    assert convert(list("这条河很长"), characters=True)[-1] == long
    assert convert(["他", "跑", "得", "很快"])[2] == "de2"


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


@pytest.mark.parametrize("option", [{"shuffle_radicals": 1}, {"pinyin_conventions": 1}])
def test_an_option_with_nothing_to_act_on_is_refused(option, tmp_path):
    with pytest.raises(SystemExit, match=f"{next(iter(option))} needs"):
        train(tmp_path, **CHARACTERS | option)
