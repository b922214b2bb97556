"""An output appears whole or not at all, and never in the place of something that matters."""

import bz2
import gzip
import lzma
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from data_prep import cli as prepare
from onmt_ext import Translator, UsageError
from onmt_ext.__main__ import main
from onmt_ext.text import corpus_folder
from onmt_ext.text.locks import exclusively
from tests.support import CHARACTERS, lines_of, snapshot, train, translate, write_lines


@pytest.fixture
def here(tmp_path, monkeypatch, radical_model):
    """A folder with a model, a text, and a corpus."""
    monkeypatch.chdir(tmp_path)
    for name in ("model.pt", "other.pt"):
        shutil.copy(radical_model, name)
    (tmp_path / "corpus").mkdir()
    for name in (
        "in.ja",
        *(f"corpus/{s}.{side}" for s in ("train", "test") for side in ("ja", "zh")),
    ):
        write_lines(tmp_path / name, ["犬", "猫"])
    (tmp_path / "link").symlink_to("corpus/test.zh")
    (tmp_path / "a.yaml").write_text("data: {a: {path_src: in.ja, path_tgt: corpus/train.zh}}")
    return tmp_path


TRANSLATE = "translate -model model.pt -src in.ja"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("translate -model model.pt -src corpus/test.ja -output corpus/test.zh", "of a corpus"),
        (f"{TRANSLATE} -output link", "part of a corpus"),
        (f"{TRANSLATE} -output o -report corpus/train.zh", "part of a corpus"),
        (f"{TRANSLATE} -output other.pt", "is a checkpoint"),
        (f"{TRANSLATE} -output o -log_file other.pt", "is a checkpoint"),
        (f"{TRANSLATE} -output o -log_file ./o", "named for two outputs"),
        (f"{TRANSLATE} -save_config in.ja", "also an input"),
        (f"{TRANSLATE} -output o -log_file log -beam_size 100000", "1,000 at most"),
        (f"{TRANSLATE} -output o -transforms segment radicals terminology", "not supported"),
        (f"{TRANSLATE} -output o -log_file log -src_prefix x", "needs the prefix transform"),
        (f"{TRANSLATE} -output o -beta 1", "needs a coverage_penalty"),
        ("annotate --radicals -src in.ja -output model.pt", "is a checkpoint"),
        ("average_models -m model.pt model.pt -o other.pt", "is a checkpoint"),
        ("release_model -m model.pt -o other.pt", "is a checkpoint"),
        ("train -config a.yaml -save_config a.yaml", "also an input"),
        ("train -config a.yaml -save_config in.ja", "also an input"),
        ("train -config a.yaml -log_file other.pt", "is a checkpoint"),
        ("train -config a.yaml -log_file v -src_vocab v", "for the log and for a vocabulary"),
        ("build_vocab -config a.yaml -overwrite -src_vocab a.yaml", "also an input"),
        ("build_vocab -config a.yaml -overwrite -tgt_vocab other.pt", "is a checkpoint"),
    ],
)
def test_a_refusal_changes_nothing(here, command, message):
    before = snapshot(here)
    with pytest.raises(SystemExit, match=message):
        main(command.split())
    assert snapshot(here) == before


def test_a_models_own_text_is_safe_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = {"a": {"path_src": "train.src", "path_tgt": "words"}}
    write_lines(tmp_path / "words", ["狗"] * 200)
    model = train(tmp_path, **CHARACTERS, data=data)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(SystemExit, match="also an input"):
        translate(model, ["犬"], "-output", tmp_path / "words")


def test_an_earlier_translation_is_replaced_through_its_link_with_its_mode(here):
    write_lines(here / "in.zh", ["old"])
    (here / "in.zh").chmod(0o600)
    (here / "out").symlink_to("in.zh")
    main(f"{TRANSLATE} -output out".split())
    assert lines_of("in.zh") == ["狗", "猫"] and (here / "in.zh").stat().st_mode & 0o777 == 0o600
    main(f"{TRANSLATE} -output {os.devnull} -log_file {os.devnull}".split())


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_the_suffix_picks_the_compression(here, suffix, library):
    main(f"{TRANSLATE} -output o.{suffix}".split())
    assert library.decompress((here / f"o.{suffix}").read_bytes()).decode() == "狗\n猫\n"
    main(f"annotate --radicals -src o.{suffix} -output o".split())
    assert lines_of("o") == ["狗￨犬", "猫￨犬"]


def test_a_failure_on_a_later_line_leaves_the_earlier_output(here):
    write_lines(here / "in.ja", ["犬"] * 5 + ["犬" * 5000])
    write_lines(here / "o", ["old"])
    before = snapshot(here)
    with pytest.raises(SystemExit, match="line 6"):
        main(f"{TRANSLATE} -output o -split_length 0".split())
    assert snapshot(here) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_output(here, number):
    write_lines(here / "o", ["old"])
    before = snapshot(here)
    command = [sys.executable, "-m", "onmt_ext", "annotate", "--radicals", "-output", "o"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"a\n")
        process.stdin.flush()
        while not any(path.stat().st_size for path in here.glob("o.*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(30) == 130
    assert snapshot(here) == before


def test_prefixes_are_a_list_and_no_longer_than_the_texts(radical_model):
    translator = Translator.load(radical_model)
    for prefixes, message in (("狗猫", "a list of prefixes"), (["狗", "猫"], "more prefixes")):
        with pytest.raises(UsageError, match=message):
            translator.translate(["犬"], prefixes=prefixes)
    with pytest.raises(UsageError, match="a list of texts"):
        list(translator.stream("犬猫"))


def prepared(folder, stem, *flags):
    inputs = [str(folder / f"{stem}.{language}") for language in ("ja", "zh")]
    arguments = ["-format", "lines", "-src_lang", "ja", "-output", str(folder), "-input", *inputs]
    prepare.main([*arguments, *flags])


def write_pairs(folder, stem, numbers):
    write_lines(folder / f"{stem}.ja", [f"{n}匹の犬です。" for n in numbers])
    write_lines(folder / f"{stem}.zh", [f"有{n}只狗。" for n in numbers])


def test_only_splits_are_held_out(tmp_path):
    for stem, numbers in (("part1", range(20)), ("testing", range(30)), ("raw", range(3))):
        write_pairs(tmp_path, stem, numbers)
    prepared(tmp_path, "raw", "-split", "medical")
    prepared(tmp_path, "testing", "-split", "train")
    assert len(lines_of(tmp_path / "train.ja")) == 30 - 3


def test_one_prepare_at_a_time_and_a_failed_one_leaves_nothing(tmp_path, monkeypatch):
    write_pairs(tmp_path, "raw", range(30))
    flags, before = ("-dev_size", "5", "-test_size", "5"), snapshot(tmp_path)
    with exclusively(tmp_path / ".lock", ""), pytest.raises(SystemExit, match="another command"):
        prepared(tmp_path, "raw", *flags)

    def full_at_the_last_file(path, calls=iter(range(6)), real=corpus_folder.open_output):  # noqa: B008
        if next(calls) == 5:
            raise OSError("No space left on device")
        return real(path)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space"):
        patch.setattr(corpus_folder, "open_output", full_at_the_last_file)
        prepared(tmp_path, "raw", *flags)
    assert snapshot(tmp_path) == before
    prepared(tmp_path, "raw", *flags)
    assert len(lines_of(tmp_path / "train.ja")) == 20
