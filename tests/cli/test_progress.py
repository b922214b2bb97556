"""Long work shows a bar on a terminal, and plain lines in a log."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from importlib import import_module

import pytest

from onmt_ext import log
from onmt_ext.cli import COMMANDS
from tests.support import CHARACTERS, log_of, toy_pairs, translate, write_config, write_corpus

LABELS = {
    "annotate": "Annotating",
    "build_vocab": "Reading train",
    "evaluate": "Scoring chrf",
    "prepare": "Cleaning",
    "translate": "Translating",
}


@pytest.fixture
def flags(tmp_path, radical_model):
    pairs, output = toy_pairs(40), ["-output", tmp_path / "out"]
    source, target = write_corpus(tmp_path, "text", pairs).values()
    corpus = ["-format", "lines", "-src_lang", "ja", "-split", "train", "-input", source, target]
    config = ["-config", write_config(tmp_path, pairs, **CHARACTERS)]
    flags = {
        "annotate": ["--radicals", "-src", source, *output],
        "build_vocab": config,
        "evaluate": ["-hyp", source, "-ref", target],
        "prepare": [*corpus, *output],
        "train": config,
        "translate": ["-model", radical_model, "-src", source, *output],
    }
    return lambda name: list(map(str, flags[name]))


@pytest.fixture
def every_line(monkeypatch):
    monkeypatch.setattr(log, "_SECONDS_BETWEEN_LINES", 0)


@pytest.mark.parametrize("name", LABELS)
def test_a_log_has_plain_lines(name, flags, every_line, capfd):
    import_module(COMMANDS[name]).main(flags(name))
    text = log_of(capfd)
    assert re.search(rf"INFO\] {LABELS[name]}: 40 of 40 \w+ in 00:\d\d\n", text)
    assert "\r" not in text


def test_translation_counts_lines_batch_by_batch(radical_model, every_line, capsys):
    lines = ["犬猫海。犬猫海。犬猫海。", "", "犬", "猫"]  # three pieces, none, one and one
    translate(radical_model, lines, "-batch_size", 2, "-split_length", 5)
    assert re.findall(r"Translating: (\d) of 4", log_of(capsys)) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(("name", "label"), [("annotate", "Annotating"), ("train", "Training")])
def test_a_terminal_has_a_bar(name, label, flags):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    process = subprocess.Popen(
        [sys.executable, "-m", "onmt_ext", name, *flags(name)], stderr=theirs
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:  # Linux ends it with EIO
        while data := terminal.read(4096):
            shown += data
    assert process.wait() == 0 and re.search(rf"\r{label}: +0%\|", shown.decode())
