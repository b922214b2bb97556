"""An option is written once, and flags, YAML, the API and the reference all follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pytest

from onmt_ext.cli.parser import Parser
from onmt_ext.cli.reference import reference
from onmt_ext.cli.train import parser as training_parser
from onmt_ext.config.commands import ConfigFile
from onmt_ext.config.files import read_options
from onmt_ext.config.model import ModelConfig
from onmt_ext.config.option import Config, option
from onmt_ext.errors import UsageError
from tests.support import ROOT


@dataclass(frozen=True, kw_only=True)
class Sample(Config):
    """A sample"""

    count: int = option(1, "", at_least=0, flags=("-c",))
    rate: float = option(0.5, "", below=1)
    loud: bool = option(False, "")
    kind: Literal["a", "b"] = option("a", "")
    sizes: tuple[int, ...] = option((), "")
    weights: Mapping[str, float] = option({}, "")
    name: str | None = option(None, "")


def parse(*arguments):
    return Sample.from_options(Parser("", ConfigFile, Sample).parse(list(map(str, arguments))))


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def test_flags_a_file_and_a_call_give_one_value(tmp_path):
    values = {"count": 3, "rate": -1e-3, "loud": True, "sizes": (-1, 2), "weights": {"x": 2.0}}
    expected = Sample(**values, name="犬")
    flags = "-c 3 --rate=-1e-3 -loud -sizes -1 2 -weights x=2 -name 犬"
    text = "count: 3\r\nrate: -1e-3\r\nloud: yes\r\nsizes: [-1, 2]\r\nweights: {x: 2}\r\nname: 犬"
    assert expected.changes() == values | {"name": "犬"}
    assert parse(*flags.split()) == expected
    assert parse("-config", write(tmp_path / "a.yaml", text, "utf-8-sig")) == expected


def test_a_flag_overrules_the_file(tmp_path):
    path = write(tmp_path / "a.yaml", "count: 3\nloud: true\nsizes: 4")
    assert parse("-count", 0, "-config", path, "-loud", "false") == Sample(count=0, sizes=(4,))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": -1}, "count must be 0 or more, not -1"),
        ({"count": 1.5}, "count must be a whole number"),
        ({"count": True}, "count must be a whole number"),
        ({"rate": 1}, "rate must be below 1"),
        ({"rate": "nan"}, "rate must be a finite number"),
        ({"loud": "maybe"}, "loud must be true or false"),
        ({"kind": "c"}, "kind must be one of a, b, not c"),
        ({"sizes": [1, "x"]}, "sizes must be a whole number, not x"),
        ({"weights": "x"}, "weights must be a dictionary"),
        ({"name": ["x"]}, "name must be text"),
    ],
)
def test_a_wrong_value_is_named(options, message):
    with pytest.raises(UsageError, match=message):
        Sample(**options)


def test_a_misspelling_gets_the_nearest_name_and_is_never_a_short_flag(tmp_path):
    for arguments in (["-cuont", 3], ["-config", write(tmp_path / "a.yaml", "cuont: 3")]):
        with pytest.raises(UsageError, match="unknown option cuont; the nearest is count"):
            parse(*arguments)
    assert parse("-cou", 3).count == 3  # as in OpenNMT-py, a flag may be cut short


def test_a_file_extends_another_from_its_own_folder(tmp_path):
    write(tmp_path / "base/a.yaml", "count: 1\nrate: 0.1\nweights: {x: 1}\nname: a")
    write(tmp_path / "base/b.yaml", "extends: a.yaml\ncount: 2\nweights: {y: 1}")
    last = write(tmp_path / "c.yaml", "extends: base/b.yaml\nname: null")
    assert read_options(last) == {"count": 2, "rate": 0.1, "weights": {"y": 1}}
    assert read_options({"extends": last, "rate": 0})["rate"] == 0
    write(tmp_path / "base/a.yaml", "extends: ../c.yaml")
    with pytest.raises(UsageError, match="extends itself"):
        read_options(last)


def test_a_later_side_overrules_an_earlier_shorthand(tmp_path):
    path = write(tmp_path / "a.yaml", "layers: 3\nencoder_type: brnn")
    flags = training_parser().parse(["-config", str(path), "-dec_layers", "1"])
    for options in (flags, read_options({"extends": path, "dec_layers": 1})):
        model = ModelConfig.from_options(options)
        assert (model.enc_layers, model.dec_layers) == (3, 1)


def test_the_reference_is_that_of_todays_options():
    page = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert page == "\n\n".join(reference()) + "\n", "run make reference"
    assert "| `beam_size` | `5` |" in page
    assert all(f"| `{name}` |" in page for name in training_parser().options)
