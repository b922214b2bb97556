import sqlite3
import sys
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

import pytest

from data_prep.radical_table import table_rows
from onmt_ext.text.radicals import radical, radical_number, token_radical
from tests.support import ROOT, lines_of, reference_data


def test_table_ii_of_the_paper():
    radicals = "".join(map(radical, "溝幅は10mm以上が必要と推定した。"))
    assert radicals == "水巾水一雨艸艸人一力心襾止手宀丿大竹"


@pytest.mark.parametrize(
    ("characters", "number"),
    [
        ("あぁ安", 40),
        ("ハバパﾊㇵ八8８", 12),
        ("aZｚé英", 140),
        (" \u3000。!ー①α😀符ヶ", 118),
        ("王", 96),  # cjklib has none for it
        ("𠮷", 30),
        ("纟", 120),  # written 120' in Unihan
        ("水\u2f54", 85),
    ],
)
def test_rules(characters, number):
    assert {radical_number(character) for character in characters} == {number}


def test_every_code_point_has_one_of_the_214():
    assert {radical_number(chr(code)) for code in range(sys.maxunicode + 1)} == set(range(1, 215))


def test_a_token_has_the_radical_of_its_first_character():
    assert list(map(token_radical, ["海苔", "￭a", "▁", "％3000"])) == ["水", "艸", "竹", "竹"]


def test_every_reference_row():
    rows = [line.split("\t") for line in lines_of(reference_data("radicals.tsv"))[1:]]
    assert len(rows) > 900
    for character, _, number, glyph, *_ in rows:
        assert (radical_number(character), radical(character)) == (int(number), glyph), character


def test_agreement_with_cjklib():
    path = distribution("cjklib3").locate_file("cjklib/cjklib.db")
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT * FROM CharacterKangxiRadical").fetchall()
    agreeing = sum(radical_number(character) == number for character, number in rows)
    assert (agreeing, len(rows)) == (63_675, 63_677)


def test_the_table_is_what_its_generator_makes():
    folder = Path("/usr/share/unicode")
    names = folder / "NamesList.txt"
    if not names.exists() or "Standard 15.0.0" not in names.read_text(encoding="utf-8")[:100]:
        pytest.skip("needs Debian 12's unicode-data")
    shipped = [line for line in lines_of(ROOT / "onmt_ext/text/radicals.txt") if line[0] != "#"]
    assert list(table_rows(folder)) == shipped
