import zipfile

import polib
import pytest

from data_prep.readers.catalogues import read_catalogues
from data_prep.request import Request
from onmt_ext.errors import UsageError

HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset={}\\n"\n'
CATALOGUE = """
msgctxt "month"
msgid "May"
msgstr "{}"

msgid "May"
msgstr "{}"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "{}"

msgid "Two\\n"
"lines"
msgstr "{}"

#, fuzzy
msgid "Guess"
msgstr "?"

msgid "Untranslated"
msgstr ""

#~ msgid "Obsolete"
#~ msgstr "旧"
"""
JAPANESE = CATALOGUE.format("五月", "してよい", "%d 件", "二\\n行")
CHINESE = CATALOGUE.format("5月", "可以", "%d 个文件", "两\\n行")


def catalogue_pairs(paths, source, target):
    return read_catalogues(Request(input=paths, src_lang=source, tgt_lang=target))


def write_catalogue(folder, name, body, charset="UTF-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((HEADER.format(charset) + body).encode(charset))
    return path


@pytest.fixture
def sources(tmp_path):
    """Japanese as a .po in a folder, and Chinese as a .mo in a wheel, as in language packs."""
    write_catalogue(tmp_path, "a/pack_ja_JP/locale/ja_JP/LC_MESSAGES/app.po", JAPANESE, "EUC-JP")
    chinese = polib.pofile(write_catalogue(tmp_path, "zh.po", CHINESE)).to_binary()
    other = HEADER.format("UTF-8") + 'msgid "May"\nmsgstr "錯"\n'
    with zipfile.ZipFile(tmp_path / "b.whl", "w") as wheel:
        wheel.writestr("pack_zh_CN/locale/zh_CN/LC_MESSAGES/app.mo", chinese)
        wheel.writestr("pack_zh_TW/locale/zh_TW/LC_MESSAGES/app.po", other)
    return [tmp_path / "a", tmp_path / "b.whl"]


def test_translations_are_matched_on_the_english_message(sources):
    expected = {("五月", "5月"), ("してよい", "可以"), ("%d 件", "%d 个文件"), ("二 行", "两 行")}
    assert set(catalogue_pairs(sources, "ja", "zh")) == expected


def test_english_is_the_message_itself(sources):
    expected = {("May", "5月"), ("May", "可以"), ("%d files", "%d 个文件"), ("Two lines", "两 行")}
    assert set(catalogue_pairs(sources, "en", "zh")) == expected


def test_another_programs_message_is_not_a_translation(tmp_path):
    write_catalogue(tmp_path, "one/ja/LC_MESSAGES/app.po", JAPANESE)
    write_catalogue(tmp_path, "two/zh_Hans/LC_MESSAGES/app.po", CHINESE)
    assert catalogue_pairs([tmp_path], "ja", "zh") == []


def test_unreadable_input_is_named(sources, tmp_path):
    with pytest.raises(UsageError, match="found no ko messages"):
        catalogue_pairs(sources, "ko", "zh")
    with pytest.raises(UsageError, match=r"zh\.po is not a folder"):
        catalogue_pairs([tmp_path / "zh.po"], "en", "zh")
    write_catalogue(tmp_path, "a/ja/LC_MESSAGES/broken.po", "nonsense here\n")
    with pytest.raises(UsageError, match=r"broken\.po.*line 3"):
        catalogue_pairs(sources, "ja", "zh")
