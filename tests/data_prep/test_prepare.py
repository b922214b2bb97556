"""onmt_prepare, on small files in each publisher's format."""

import bz2
import functools
import gzip
import re
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from data_prep import cli
from data_prep.cleaning import Cleaner
from data_prep.splits import split
from tests.support import lines_of, run_module, write_lines

PAIRS = [
    ("犬が走る。", "狗在跑。"),
    ('"はい"と言う。', '说"是"。'),
    ("A&B, 1<2 です", "是 A&B, 1<2"),
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepare(command_line):
    cli.main(["-src_lang", "ja", "-output", "out", *command_line.split(" ")])


def written(folder, name):
    files = sorted(folder.glob(f"out/{name}.*"))
    return list(zip(*map(lines_of, files), strict=True))


TMX = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="ja-JP"/><body>
<tu><prop type="x">p</prop><tuv xml:lang="zh-TW"><seg>錯</seg></tuv>
  <tuv xml:lang="ZH-CN">
  <seg>狗<bpt i="1">&lt;b&gt;</bpt>在跑<ept i="1">&lt;/b&gt;</ept>。</seg></tuv>
  <tuv xml:lang="ja-JP"><note>n</note><seg><hi>犬</hi>が<!-- c -->走る。</seg></tuv></tu>
<tu><tuv lang="ja"><seg>"はい"と言う。</seg></tuv><tuv lang="zh"><seg>说"是"。</seg></tuv></tu>
<tu><tuv xml:lang="ja"><seg>猫です</seg></tuv><tuv xml:lang="en"><seg>A cat</seg></tuv></tu>
<tu><tuv xml:lang="jpn"><seg>A&amp;B,
  1&lt;2 です</seg></tuv><tuv xml:lang="zh-Hans"><seg><![CDATA[是 A&B, 1<2]]></seg></tuv></tu>
</body></tmx>"""
CSV = """id,ZH,ja
1,狗在跑。,犬が走る。
2,"说""是""。",\"""はい""と言う。"
3,"是 A&B, 1<2","A&B,
1<2 です"
,,
"""
TSV = "".join(f"{ja}\t{zh}\n" for ja, zh in PAIRS)
NUMBERED = list(enumerate(PAIRS, 1))
SENTENCES = "".join(
    f"{n}\tjpn\t{ja}\n1{n}\tcmn\t{zh}\n2{n}\teng\tNo.\n" for n, (ja, zh) in NUMBERED
)
FORMATS = {
    "lines -input a b -encoding cp932 gb18030": {
        "a": "\r\n".join(ja for ja, _ in PAIRS).encode("cp932"),
        "b": "\n".join(zh for _, zh in PAIRS).encode("gb18030"),
    },
    "tsv -input a.gz": {"a.gz": gzip.compress(f"\ufeff{TSV}\n".encode())},
    "tsv -input a -header": {"a": f"source\ttarget\n{TSV}"},
    "tsv -input a -columns 3 1": {"a": "".join(f"{zh}\t0.9\t{ja}\n" for ja, zh in PAIRS)},
    "csv -input a": {"a": CSV},
    "csv -input a -columns 3 2": {"a": CSV},
    "csv -input a -columns 原文 译文": {"a": CSV.replace("ZH,ja", "译文, 原文")},
    "csv -input a -delimiter ;": {
        "a": TSV.replace("\t", ";").replace('"はい"と言う。', '"""はい""と言う。"')
    },
    "csv -input a -delimiter tab": {"a": re.sub("(?<!B),", "\t", CSV)},
    "tmx -input a": {"a": TMX.format("UTF-16").encode("utf-16")},
    "tmx -input a.gz": {"a.gz": gzip.compress(TMX.format("UTF-8").encode())},
    "tatoeba -input a": {"a": "".join(f"{n}\t{ja}\t1{n}\t{zh}\n" for n, (ja, zh) in NUMBERED)},
    "tatoeba -input b": {"b": TSV.replace("\n", "\tCC-BY 2.0 (France) Attribution: tatoeba.org\n")},
    "tatoeba -input links.csv sentences.bz2": {
        "links.csv": "1\t11\n11\t1\n1\t21\n12\t2\n3\t13\n3\t99\n",
        "sentences.bz2": bz2.compress(SENTENCES.encode()),
    },
}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("flags", FORMATS)
def test_every_format_gives_the_same_pairs(flags, tmp_path, capsys):
    write_files(tmp_path, FORMATS[flags])
    prepare(f"-split train -format {flags}")
    assert written(tmp_path, "train") == PAIRS
    assert ("dropped" in capsys.readouterr().out) == flags.startswith("tmx")  # the cat


SOURCE_SET = """<srcset setid="t" srclang="any">
<DOC docid="a" genre="nw"><p><seg id=1> 犬が走る。 </seg></p>
<seg id="2">"はい"と言う。</seg></DOC>
<doc docid='b'><SEG id="1">A&B,
1<2 です</SEG></doc></srcset>"""
REFERENCE_SETS = """<refset setid="t" trglang="zh">
<doc docid="b" sysid="x"><seg id="1">是 A&amp;B, 1&#60;2</seg></doc>
<doc docid="a" sysid="y"><seg id="2">说&quot;是"。</seg><seg id="1">狗在跑。</seg></doc>
<doc docid="a" sysid="z"><seg id="1">?a&copy=1</seg><seg id="2"/></doc>
<doc docid="b" sysid="y"><seg id="1">&amp;lt;</seg></doc></refset>"""


def test_sgml_matches_each_reference_by_its_ids(tmp_path):
    write_files(tmp_path, {"src": SOURCE_SET, "ref": REFERENCE_SETS})
    prepare("-format sgml -input src ref")
    second = ["?a&copy=1", "", "&lt;"]
    assert written(tmp_path, "test") == [
        (*p, other) for p, other in zip(PAIRS, second, strict=True)
    ]
    assert (tmp_path / "out/test.zh.1").exists()


def write_aspec(folder, splits):
    for name, pairs in splits.items():
        (folder / name).mkdir(parents=True)
        write_lines(folder / name / f"{name}.txt", (f"J-1 ||| {ja} ||| {zh}" for ja, zh in pairs))


@pytest.mark.parametrize(
    ("flag", "train", "report"),
    [
        ("", PAIRS[:1], "dropped 1 duplicate; dropped 1 with a held-out sentence"),
        (" -keep_all", [PAIRS[0], *PAIRS[:2]], "kept 1 in train with a held-out sentence"),
    ],
)
def test_aspec_keeps_its_published_splits(flag, train, report, tmp_path, capsys):
    held_out = {"dev": [PAIRS[1]] * 2, "devtest": [("猫", "")], "test": PAIRS[2:]}
    write_aspec(tmp_path / "ASPEC-JC", {"train": [PAIRS[0], *PAIRS[:2]]} | held_out)
    prepare(f"-format aspec -input ASPEC-JC{flag}")
    assert {name: written(tmp_path, name) for name in held_out} == held_out
    assert written(tmp_path, "train") == train
    assert report in capsys.readouterr().out


MISTAKES = [
    ("lines -input a b", {"a": "犬\n猫\n", "b": "狗\n"}, "a has 2, b has 1"),
    ("lines -input a", {}, "each translation's"),
    ("tsv -input a", {"a": f"{TSV}犬\tは\t狗\n"}, "a, line 4: 3 columns"),
    ("tsv -input a -columns 2 1", {"a": TSV}, "no pairs are left; dropped 3 in the wrong script"),
    ("tsv -input a -columns 1 3", {"a": TSV}, "columns 1 to 2"),
    ("tsv -input a", {"a": TSV}, "too few to hold out 1000"),
    ("tsv -input a", {"a": '犬\t狗\n"""猫"""\t猫\n'}, "use -format csv -delimiter tab"),
    ("tsv -input a", {"a": '"犬"\t"狗"\n'}, "use -format csv -delimiter tab"),
    ("csv -input a", {"a": "id,zh\n1,狗\n"}, "choose with -columns"),
    ("csv -input a", {"a": "ja;zh\n犬;狗\n"}, "1 column .*-delimiter"),
    ("csv -input a -columns en zh", {"a": CSV}, r"0 columns named en \(id \| ZH \| ja\)"),
    ("csv -input a", {"a": '犬,狗\n"猫,猫\n鳥,鸟\n'}, "line 2: bad quoting"),
    ("tmx -input a", {"a": TMX.format("UTF-8")[:-30]}, "not well-formed"),
    ("tmx -input a -tgt_lang ko", {"a": TMX.format("UTF-8")}, "no ko; its languages are: ZH-CN"),
    ("tmx -input a -encoding cp932", {}, "-encoding does not apply"),
    ("sgml -input a b", {"a": SOURCE_SET, "b": SOURCE_SET.replace("'b'", "c")}, "of document b"),
    ("sgml -input a a", {"a": SOURCE_SET.replace("</seg></p>", "")}, "line 2: <seg> is not closed"),
    ("sgml -input a b", {"a": REFERENCE_SETS, "b": SOURCE_SET}, "source's file first"),
    ("tatoeba -input a", {"a": SENTENCES}, "and their links"),
    ("tatoeba -input links.tar.bz2", {}, "unpack it first"),
    ("aspec -input .", {}, r"train\.txt: No such file"),
    ("tsv -input a -split ../x", {"a": TSV}, "would name files"),
]


@pytest.mark.parametrize(("flags", "files", "message"), MISTAKES)
def test_a_mistake_is_named_and_writes_nothing(flags, files, message, tmp_path):
    write_files(tmp_path, files)
    with pytest.raises(SystemExit, match=message):
        prepare(f"-format {flags}")
    assert not (tmp_path / "out").exists()


def test_tmx_cannot_pull_in_another_file(tmp_path):
    secret = write_lines(tmp_path / "secret", ["秘密"])
    text = TMX.format("UTF-8").replace('SYSTEM "tmx14.dtd"', f'[<!ENTITY s SYSTEM "{secret}">]')
    write_files(tmp_path, {"a": text.replace("狗", "&s;")})
    with pytest.raises(SystemExit, match="Entity 's' not defined"):
        prepare("-format tmx -input a -split train")


@pytest.mark.parametrize(
    ("language", "source", "target", "reason"),
    [
        ("ja", "保存", "保存", None),
        ("ja", "GitHub の README を読む", "阅读 GitHub README", None),
        ("ja", "「の」は助詞です。", "“の”是一个助词。", None),
        ("en", "Hi", "你好啊，朋友", None),
        (
            "en",
            "The United Nations Educational, Scientific and Cultural Organization",
            "联合国教科文组织",
            None,
        ),
        ("ja", "猫", "", "empty"),
        ("ja", "あ" * 1001, "啊" * 600, "too long"),
        ("ja", "ＯＫ", "ok", "untranslated"),
        ("ja", "犬が走る。", "犬が走る。", "untranslated"),
        ("ja", "我们明天一起去银行办事。", "我们明天一起去银行办事。", "untranslated"),
        ("ja", "狗在跑。", "犬が走る。", "in the wrong script"),
        ("ja", "The dog runs.", "狗在跑。", "in the wrong script"),
        ("en", "The dog runs.", "Le chien court.", "in the wrong script"),
        ("en", "Yes.", "是的，我们明天一起去银行办事。", "unequal in length"),
    ],
)
def test_cleaning(language, source, target, reason):
    kept, dropped = Cleaner((language, "zh"), max_length=1000, max_ratio=3)([(source, target)])
    assert (kept, dropped) == (([], {reason: 1}) if reason else ([(source, target)], {}))


def test_simplifying_touches_only_chinese_and_comes_before_duplicates(tmp_path):
    write_files(tmp_path, {"a": "電話です\t是電話\n電話です\t是电话\n"})
    prepare("-format tsv -input a -split train -simplify")
    assert written(tmp_path, "train") == [("電話です", "是电话")]


def test_held_out_sentences_are_in_no_other_split():
    pairs = [(f"s{n}", f"t{n}") for n in range(30)]
    pairs += [(f"Ｓ {n}", f"u{n}") for n in range(10)] + [(f"v{n}", f"t{n}") for n in range(10, 20)]
    splits = split(pairs, 4, 6, seed=1)
    assert set(splits["dev"] + splits["test"]) == set(pairs[20:30])
    assert [len(part) for part in splits.values()] == [40, 4, 6]
    assert splits == split(pairs, 4, 6, seed=1) != split(pairs, 4, 6, seed=2)


def test_a_drawn_split_loses_no_pair_and_never_overwrites(tmp_path):
    write_files(tmp_path, {"a": TSV})
    prepare(flags := "-format tsv -input a -dev_size 1 -test_size 1")
    rows = [row for name in ("train", "dev", "test") for row in written(tmp_path, name)]
    assert sorted(rows) == sorted(PAIRS)
    with pytest.raises(SystemExit, match=r"train\.ja exists"):
        prepare(flags)


def test_sets_that_are_prepared_one_by_one_share_no_sentence(tmp_path):
    write_files(tmp_path, {"all": TSV, "first": "犬です\t狗在跑。\n", "last": TSV.split("\n")[2]})
    prepare("-format tsv -input first -split nist08")
    prepare("-format tsv -input all -split train")
    assert written(tmp_path, "train") == PAIRS[1:]
    with pytest.raises(SystemExit, match="Prepare train last"):
        prepare("-format tsv -input last -split dev")


def test_mtdata_downloads_a_corpus_by_its_id(tmp_path):
    write_files(tmp_path, {"corpus.tsv": "".join(f"{zh}\t{ja}\n" for ja, zh in PAIRS)})
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # mtdata adds to its index from any mtdata*.py in the working folder.
        (tmp_path / "mtdata_local.py").write_text(
            "from mtdata.entry import Entry\n"
            "def load_all(index):\n"
            "    for name in ('corpus', 'gone'):\n"
            f"        url = f'http://127.0.0.1:{server.server_port}/{{name}}.tsv'\n"
            "        index.add_entry(Entry(f'Local-{name}-1-zho-jpn', url))\n"
        )

        def fetch(name):
            flags = f"-format mtdata -src_lang ja -output out -split train -input {name}".split()
            cache = str(tmp_path / "cache")
            return run_module("prepare", *flags, MTDATA=cache, no_proxy="127.0.0.1").stderr.decode()

        assert "could not fetch or read Local-gone" in fetch("Local-gone-1-zho-jpn")
        assert "see mtdata list" in fetch("nonsense")
        assert "error" not in fetch("Local-corpus-1-zho-jpn")
        server.shutdown()
    assert written(tmp_path, "train") == PAIRS
