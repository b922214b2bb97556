"""Files as people save them, lines as people write them, and pipes."""

import gzip
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import annotate, evaluate
from onmt_ext.cli import train as train_command
from onmt_ext.cli import translate as translate_command
from onmt_ext.errors import UsageError
from onmt_ext.search import Translator, TranslatorConfig
from onmt_ext.text import lines as reader
from onmt_ext.text.lines import read_lines
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import split_features
from tests.support import (
    CHARACTERS,
    RADICALS,
    RAW_SEGMENTERS,
    UNTIL_LEARNT,
    lines_of,
    log_of,
    random_model,
    run_module,
    toy_pairs,
    train,
    translate,
    write_config,
    write_lines,
)

AWKWARD = ["\u2028", "\x85", "\t", "\r", "￨", "|", "<s>", "</s>", "<blank>", "▁", "😀", "𠮷", " "]
LINE = (
    st.lists(st.sampled_from([*AWKWARD, "\u3000", "葛\U000e0100", "。"]) | st.text(max_size=3))
    .map("".join)
    .map(lambda line: line.replace("\n", "").replace("\0", "").lstrip("\ufeff").rstrip("\r"))
)
SEEDED = settings(derandomize=True, deadline=None, max_examples=40)


@SEEDED
@given(
    lines=st.lists(LINE, min_size=1),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    suffix=st.sampled_from([".txt", ".gz"]),
    block=st.sampled_from([1, 5, 4096]),
)
def test_any_lines_are_read_back(tmp_path_factory, lines, ending, encoding, suffix, block):
    data = (ending.join(lines) + ending * (not lines[-1])).encode(encoding)
    path = tmp_path_factory.mktemp("read") / f"text{suffix}"
    path.write_bytes(gzip.compress(data) if suffix == ".gz" else data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_BLOCK_BYTES", block)
        assert list(read_lines(path, encoding.removesuffix("-sig"))) == lines


@pytest.mark.parametrize(
    ("saved", "given", "message"),
    [
        ("cp932", "utf-8", "text, line 70001: not utf-8 text.*-encoding"),
        ("utf-16", "utf-8", "text, line 1: not utf-8 text.*-encoding"),
        ("utf-16-le", "utf-8", "text, line 1: not utf-8 text.*-encoding"),
        ("utf-16-le", "utf-16", "text, line 1: .*-encoding utf-16-le"),
        ("utf-8", "cp932", "text, line 70001: not cp932 text"),
        ("gb18030", None, "text, line 70001: .*save it as UTF-8"),
    ],
)
def test_bytes_that_do_not_decode_are_named_by_line(tmp_path, saved, given, message):
    (tmp_path / "text").write_bytes(("dog\n" * 70_000 + "海。\n").encode(saved))
    with pytest.raises(UsageError, match=message):
        list(read_lines(tmp_path / "text", given))


def test_every_command_takes_an_encoding(tmp_path, capsys):
    config = write_config(
        tmp_path, [("犬猫", "狗猫"), ("鳥", "鸟")] * 9, **CHARACTERS, train_steps=60
    )
    for name, encoding in (("train.src", "cp932"), ("train.tgt", "gb18030")):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes().decode().encode(encoding))
    with pytest.raises(SystemExit, match=r"train\.src, line 1: .*-encoding"):
        train_command.main(["-config", config])
    train_command.main(["-config", config, "-encoding", "cp932", "gb18030"])

    source, target, output = (str(tmp_path / name) for name in ("train.src", "train.tgt", "out"))
    files = ["-src", source, "-output", output, "-encoding", "cp932"]
    translate_command.main(["-model", str(tmp_path / "model_step_60.pt"), *files])
    assert lines_of(output) == ["狗猫", "鸟"] * 9
    evaluate.main(["-hyp", output, "-ref", target, "-encoding", "utf-8", "gb18030"])
    assert "chrf      100.00" in capsys.readouterr().out
    annotate.main(["--radicals", *files])
    assert lines_of(output)[:2] == ["犬￨犬 猫￨犬", "鳥￨鳥"]


@SEEDED
@given(lines=st.lists(LINE, min_size=1, max_size=5))
@example(lines=["", "\u3000", "甲\u2028乙\x85丙", "a￨b", "\rx"])
def test_line_n_translates_line_n(radical_model, lines):
    """A known line stands before and after each arbitrary one."""
    output = translate(
        radical_model, ["犬", *(x for line in lines for x in (line, "猫"))], "-replace_unk"
    )
    assert output[::2] == ["狗", *["猫"] * len(lines)]
    assert all(not out for line, out in zip(lines, output[1::2], strict=True) if not line.strip())


@pytest.mark.parametrize("name", RAW_SEGMENTERS)
@SEEDED
@given(lines=st.lists(LINE, min_size=1))
def test_annotation_keeps_every_line_and_its_text(tmp_path_factory, name, lines):
    folder = tmp_path_factory.mktemp("annotate")
    files = ["-src", write_lines(folder / "in", lines), "-output", str(folder / "out")]
    annotate.main(["--radicals", "--pinyin", "-segmenter", name, *files])
    words = [split_features(line, 2)[0] for line in lines_of(folder / "out")]
    assert list(map(SEGMENTERS[name].join, words)) == lines


@pytest.mark.parametrize("segmenter", ["char", "zh", "space"])
def test_awkward_text_is_learnt_and_written_as_text(tmp_path, segmenter):
    texts = [f"a{mark}b" for mark in AWKWARD] + ["x </s> y", "x <s> <blank>", "用 New 的3 GB"]
    pairs = [(chr(0x4E00 + n), text) for n, text in enumerate(texts)]
    options = RADICALS | {"tgt_segmenter": segmenter, "phonetic_decoder": True}
    model = train(tmp_path, pairs, **options, train_steps=120)
    assert translate(model, [source for source, _ in pairs]) == texts


def test_other_forms_translate_as_the_usual_ones(tmp_path):
    pairs = [("が", "一"), ("か", "二"), ("ガ", "三"), ("カ", "四"), ("1", "五")]
    model = train(tmp_path, pairs, **RADICALS, train_steps=60)
    assert translate(model, ["か\u3099", "ｶﾞ", "ｶ", "１"]) == ["一", "三", "四", "五"]


def test_an_unseen_kanji_is_copied_or_looked_up(tmp_path):
    pairs = []
    for n, pair in enumerate(toy_pairs(900)):  # each with a character that occurs nowhere else
        at = n % (len(pair[0]) + 1)
        pairs.append([side[:at] + chr(0x3400 + n) + side[at:] for side in pair])
    limits = {"src_words_min_frequency": 2, "tgt_words_min_frequency": 2}
    model = train(tmp_path, pairs, **CHARACTERS, **limits, train_steps=300)
    table = write_lines(tmp_path / "table", ["\ufeff鰯|||沙丁鱼\r"])
    assert translate(model, ["犬鰯鳥"], "-replace_unk") == ["狗鰯鸟"]
    assert translate(model, ["犬鰯鳥"], "-replace_unk", "-phrase_table", table) == ["狗沙丁鱼鸟"]


def test_a_short_english_line_gets_its_long_chinese(tmp_path):
    """OpenNMT-py's cap would be 3 * 1.25 + 5 = 8 characters."""
    pair = ("NATO joins UNESCO", "北大西洋公约组织加入联合国教育科学文化机构")
    model = train(tmp_path, [pair], **CHARACTERS | {"src_segmenter": "en"}, train_steps=100)
    assert translate(model, [pair[0]]) == [pair[1]]


@pytest.fixture(scope="module")
def sentence_model(tmp_path_factory):
    pairs = [(f"{source}。", f"{target}。") for source, target in toy_pairs(2000)]
    return train(tmp_path_factory.mktemp("sentences"), pairs, **CHARACTERS, **UNTIL_LEARNT)


def test_a_paragraph_is_translated_sentence_by_sentence(sentence_model):
    pairs = [(s, t) for s, t in toy_pairs(600, seed=2) if len(s) < 4]
    source, target = ("".join(f"{pair[side]}。" for pair in pairs) for side in (0, 1))
    assert translate(sentence_model, ["犬。", source, "猫。"]) == ["狗。", target, "猫。"]
    assert len(translate(sentence_model, [source], "-split_length", 0)[0]) < len(target) / 2
    best, second = translate(sentence_model, [source], "-n_best", 2)
    assert best == target != second


def test_a_paragraph_without_stops_reaches_the_model_whole_in_short_pieces(sentence_model):
    translator = Translator(Checkpoint.load(sentence_model), TranslatorConfig(max_length=3))
    ((translation,),) = translator.translate(["犬猫鳥" * 5000])
    assert "".join(translation.source_tokens) == "犬猫鳥" * 5000
    assert max(len(piece.source_tokens) for piece in translation.pieces) <= 64


def test_a_segmented_paragraph_keeps_its_spaces_and_features(tmp_path):
    pairs = [("犬￨a 。￨p", "狗 。"), ("猫￨a 。￨p", "猫 。")]
    model = train(tmp_path, pairs, n_src_feats=1, train_steps=60)
    assert translate(model, ["犬￨a 。￨p 猫￨a 。￨p"]) == ["狗 。 猫 。"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (("犬\n" * 9 + "犬" * 1_000_001).encode(), "line 10: longer than the limit of 1,000,000"),
        ("犬\n".encode() * 100_000 + b"\xff\n", "line 100001: not utf-8"),
        (b"", "is empty"),
        (None, "No such file"),
    ],
    ids=["long", "undecodable", "empty", "missing"],
)
def test_a_faulty_file_is_refused_before_the_output_is_touched(
    radical_model, tmp_path, content, message
):
    if content is not None:
        (tmp_path / "in").write_bytes(content)
    files = ["-src", str(tmp_path / "in"), "-output", write_lines(tmp_path / "out", ["kept"])]
    for main, flags in (
        (translate_command.main, ["-model", str(radical_model)]),
        (annotate.main, ["--radicals"]),
    ):
        with pytest.raises(SystemExit, match=message):
            main([*flags, *files])
    assert lines_of(tmp_path / "out") == ["kept"]


def test_an_output_that_is_an_input_or_cannot_be_written_is_refused(radical_model, tmp_path):
    kept = write_lines(tmp_path / "kept", ["犬"])
    (tmp_path / "link").symlink_to(kept)
    mistakes = {
        **dict.fromkeys([kept, tmp_path / "link", radical_model], "also an input"),
        **{tmp_path: "is a folder", f"{kept}/out": "cannot be written"},
    }
    for output, message in mistakes.items():
        with pytest.raises(SystemExit, match=message):
            translate_command.main(
                ["-model", str(radical_model), "-src", kept, "-output", str(output)]
            )
    with (tmp_path / "kept").open() as redirected:
        command = [sys.executable, "-m", "onmt_ext", "annotate", "--radicals", "-output", kept]
        result = subprocess.run(command, stdin=redirected, capture_output=True, check=False)
    assert b"also an input" in result.stderr and lines_of(kept) == ["犬"]


@pytest.mark.parametrize("name", ["translate", "annotate"])
def test_a_pipe_is_answered_line_by_line(radical_model, name):
    flags, answers = ["--radicals"], ["犬￨犬", "", "鳥￨鳥"]
    if name == "translate":
        flags, answers = ["-model", radical_model, "-src", "-", "-output", "-"], ["狗", "", "鸟"]
    command = ["timeout", "60", sys.executable, "-m", "onmt_ext", name, *flags]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        for line, answer in zip(["犬", "", "鳥"], answers, strict=True):
            process.stdin.write(f"{line}\n".encode())
            assert process.stdout.readline().decode() == f"{answer}\n"
    assert process.returncode == 0


def test_translation_reads_only_a_window_ahead(radical_model):
    lines = iter(["犬"] * 100_000)
    assert next(Translator(Checkpoint.load(radical_model)).translate(lines))[0].text == "狗"
    assert len(list(lines)) > 90_000


def test_a_mistake_is_one_line_with_no_traceback():
    result = run_module("evaluate", "-hyp", "-", "-ref", __file__, stdin=b"a\n\xff")
    assert result.returncode == 1 and result.stdout == b""
    assert result.stderr.count(b"\n") == 1 and b"standard input, line 2" in result.stderr


JAPANESE = "大犬猫これはとてもきなです。そのどこにいますか。the GPU is a big one"


@pytest.mark.parametrize(
    ("line", "warnings"),
    [
        ("その犬はとても大きな猫です。GPU", []),
        ("犬猫", []),
        ("鰯", []),
        ("これは鰯鯖鮪鮭鯛鰤鮎鯉です。", ["unknown"]),
        ("大犬大猫" * 15, ["Han script"]),
        ("this is the one " * 5, ["Latin script"]),
        ("Это очень большая собака", ["Cyrillic script", "unknown"]),
    ],
)
def test_text_that_the_model_cannot_read_is_warned_of_once(tmp_path, caplog, line, warnings):
    corpus = [(JAPANESE, "狗"), *[(JAPANESE[:24], "猫")] * 9]
    checkpoint = replace(random_model(tmp_path, corpus)[0], sentence_length=999)
    translator = Translator(checkpoint)
    for _ in range(2):
        list(translator.translate([line]))
    given = [message for message in caplog.messages if message.startswith("Lines 1 to 1")]
    assert len(given) == len(warnings) and all(map(str.__contains__, given, warnings))


def test_training_warns_of_swapped_or_foreign_files(tmp_path, capsys):
    train(tmp_path, [("犬", "dog")], [("Это", "dog")], **CHARACTERS)
    assert "covering 0.0% of the validation text. Check" in log_of(capsys)
    with pytest.raises(SystemExit, match="phonetic_decoder needs a Chinese target"):
        train(tmp_path / "b", [("犬", "dog")], **CHARACTERS, phonetic_decoder=True)


def test_a_stray_giant_pair_is_skipped_and_counted(tmp_path, capsys):
    train(tmp_path, [("犬", "狗"), ("犬" * 5000, "狗")], **CHARACTERS)
    assert "1 pairs; skipped 1 of over 4,096 tokens" in log_of(capsys)
