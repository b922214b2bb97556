"""Affixes, normalisation, filters, noise and fuzzy matches, against values worked out by hand."""

import math
import pickle
import random
import re
import subprocess
import sys
import time
from collections import Counter
from itertools import product
from random import Random

import pytest

from onmt_ext.data.transforms import filters
from onmt_ext.data.transforms.affixes import Prefix, Suffix
from onmt_ext.data.transforms.base import Context, Example
from onmt_ext.data.transforms.filters import Clean, FilterTooLong
from onmt_ext.data.transforms.fuzzymatch import FuzzyMatch
from onmt_ext.data.transforms.noise import SwitchOut, TokenDrop, TokenMask, Uppercase
from onmt_ext.data.transforms.normalize import Normalize
from onmt_ext.data.vocab import Vocab, Vocabularies
from onmt_ext.errors import UsageError

VOCABS = Vocabularies(Vocab("abcd"), Vocab("wxyz"))
RANDOM = [
    SwitchOut(switchout_temperature=0.2),
    TokenDrop(tokendrop_temperature=0.2),
    TokenMask(tokenmask_temperature=0.2),
    Uppercase(upper_corpus_ratio=0.5),
]


def training(seed=1):
    return Context(training=True, vocabs=VOCABS, random=Random(seed))


def run(transform, source, target=None, context=None):
    """Both sides as text, or None for a pair that is dropped."""
    example = Example(source.split(" "), None if target is None else target.split(" "))
    result = transform.apply(example, context or Context())
    return result and (" ".join(result.src), None if result.tgt is None else " ".join(result.tgt))


def name_of(transform):
    return type(transform).__name__


def test_affixes_go_on_the_sides_that_have_them():
    assert run(Prefix(src_prefix="<a> <b>", tgt_prefix="<c>"), "x", "y") == ("<a> <b> x", "<c> y")
    assert run(Suffix(src_suffix="<a> <b>", tgt_suffix="<c>"), "x", "y") == ("x <a> <b>", "y <c>")
    assert run(Prefix(), "x", "y") == run(Suffix(), "x", "y") == ("x", "y")


@pytest.mark.parametrize("affix", [Prefix(tgt_prefix="<c>"), Suffix(tgt_suffix="<c>")], ids=name_of)
def test_an_affix_alone_is_no_target(affix):
    assert run(affix, "x") == ("x", None)


def test_the_beginning_of_a_translation_has_a_prefix_but_no_suffix():
    example = Example(["x"], [], tgt_is_prefix=True)
    for affix in (Prefix(tgt_prefix="<p>"), Suffix(src_suffix="</s>", tgt_suffix="<e>")):
        example = affix.apply(example, Context())
    assert (example.src, example.tgt) == (["x", "</s>"], ["<p>"])


def test_affixes_come_off_their_own_end_of_a_translation():
    prefix, suffix = Prefix(tgt_prefix="<a> <b>"), Suffix(tgt_suffix="<a> <b>")
    texts = ["<a> <b> y", "y <a> <b>", "<a> y <b>"]
    assert [prefix.reverse(text, Context()) for text in texts] == ["y", texts[1], texts[2]]
    assert [suffix.reverse(text, Context()) for text in texts] == [texts[0], "y", texts[2]]
    assert Prefix().reverse(" y ", Context()) == Suffix().reverse(" y ", Context()) == " y "


def test_the_tokens_that_a_vocabulary_needs():
    assert Prefix(src_prefix="<a>  <b>").specials() == (["<a>", "<b>"], [])
    assert Suffix(tgt_suffix="<c>").specials() == ([], ["<c>"])
    assert TokenMask().specials() == (["<mask>"], [])
    assert FuzzyMatch().specials() == (["｟fuzzy｠"], [])


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({}, " the  “dog” ( a pet ) … ", 'the "dog" (a pet) ...'),
        ({}, "`a`", "'a'"),
        ({"penn": False}, "`a`", "`a`"),
        ({}, '"a", b', '"a", b'),
        ({"src_lang": "en"}, '"a", b', '"a," b'),
        ({"src_lang": "de"}, '"a," b', '"a", b'),
        ({"src_lang": "en", "norm_quote_commas": False}, '"a", b', '"a", b'),
        ({}, "1\xa05", "1.5"),
        ({"src_lang": "fr"}, "1\xa05", "1,5"),
        ({"norm_numbers": False}, "1\xa05", "1\xa05"),
        ({}, "好，３。", "好，３。"),
        ({"pre_replace_unicode_punct": True}, "好，３。", "好,3."),
        ({}, "a\u200bb", "a\u200bb"),
        ({"post_remove_control_chars": True}, "a\u200bb", "ab"),
    ],
)
def test_normalize(options, text, expected):
    assert run(Normalize(**options), text) == (expected, None)


def test_each_side_is_normalised_in_its_own_language():
    assert run(Normalize(tgt_lang="de"), "1\xa05", "1\xa05") == ("1.5", "1,5")


def test_a_target_is_too_long_with_its_two_ends():
    short = FilterTooLong(src_seq_length=2, tgt_seq_length=4)
    assert run(short, "a b", "x y") == ("a b", "x y")
    assert run(short, "a b") == ("a b", None)
    assert run(short, "a b c", "x") is run(short, "a", "x y z") is None


@pytest.mark.parametrize(
    ("source", "target", "allowing"),
    [
        ("the dog", "the dog", {"src_eq_tgt": False}),
        ("the doooog", "der Hund", {"same_char": False}),
        ("the big big big dog", "der grosse Hund", {"same_word": False}),
        ("the dog", "小狗儿", {"scripts_ok": ["Latin", "Common", "Han"]}),
        ("the dog", "小狗儿", {"scripts_ok": []}),
        ("the very big black dog", "Hund", {"src_tgt_ratio": 3}),
        ("a b", "der Hund", {"avg_tok_min": 1.5}),
        ("the law", "Rindfleischetikettierungsgesetz", {"avg_tok_max": 31}),
    ],
)
def test_each_rule_of_clean_holds_on_both_sides_until_it_is_relaxed(source, target, allowing):
    for pair in ((source, target), (target, source)):
        assert run(Clean(), *pair) is None
        assert run(Clean(**allowing), *pair) == pair


def test_clean_allows_round_numbers_but_no_empty_side():
    assert run(Clean(), "100000 dogs", "100000 Hunde") == ("100000 dogs", "100000 Hunde")
    assert run(Clean(avg_tok_min=0), "", "Hund") is run(Clean(avg_tok_min=0), "dog", "") is None


def test_clean_drops_a_forbidden_script():
    clean = Clean(scripts_ok=[], scripts_nok=["Hiragana", "Katakana"])
    assert run(clean, "dog", "小狗儿") == ("dog", "小狗儿")
    assert run(clean, "dog", "小さい犬") is None


def test_a_repeated_phrase_is_found_as_its_definition_has_it():
    """Every text of up to 11 letters and spaces."""
    thrice = re.compile(r"( .*)\1\1|(.* )\2\2")
    for letters in (text for n in range(12) for text in product("ab ", repeat=n)):
        text = "".join(letters)
        assert filters._has_phrase_thrice(text.split(" ")) == bool(thrice.search(text)), text


def test_clean_is_quick_on_a_long_line_that_never_quite_repeats():
    """The Thue-Morse sequence is full of squares, and has no cube."""
    words = [("one", "two")[index.bit_count() % 2] for index in range(50_000)]
    start = time.process_time()
    assert run(Clean(), " ".join(words)) is not None
    assert run(Clean(), " ".join([*words, *words[:999] * 3, "end"])) is None
    assert time.process_time() - start < 10


def test_langid_keeps_the_languages_named():
    english, chinese = "The file could not be opened.", "无法打开这个文件，请稍后再试。"
    clean = Clean(langid=["en", "zh"], scripts_ok=[], src_tgt_ratio=9)
    assert run(clean, english, chinese) == (english, chinese)
    assert run(clean, "Die Datei konnte nicht geöffnet werden.", chinese) is None
    assert run(clean, english, "ファイルを開くことができません。") is None


def test_short_mandarin_is_not_lost_to_its_relatives():
    clean = Clean(langid=["zh"], scripts_ok=[], avg_tok_min=0)
    lines = ["文件", "下一个", "打印机", "我的世界", "上海", "个人", "地方", "显示", "颜色", "大小"]
    assert [line for line in lines if run(clean, line)] == lines


def test_only_langid_needs_its_extra(monkeypatch):
    filters._language_identifier.cache_clear()
    monkeypatch.setitem(sys.modules, "py3langid.langid", None)
    Clean().load(Context())
    with pytest.raises(UsageError, match=r"\[langid\]"):
        Clean(langid=["en"]).load(Context())


@pytest.mark.parametrize("transform", RANDOM, ids=name_of)
def test_chance_follows_the_context_alone(transform):
    def draws(context):
        return [run(transform, "a b c d", "w x y z", context) for _ in range(50)]

    state = random.getstate()
    assert draws(training(1)) == draws(training(1)) != draws(training(2))
    assert set(draws(Context(vocabs=VOCABS))) == {("a b c d", "w x y z")}
    assert random.getstate() == state
    assert transform.is_random and not transform.in_translation
    assert transform.is_noise != isinstance(transform, Uppercase)


@pytest.mark.parametrize("transform", RANDOM[:3], ids=name_of)
@pytest.mark.parametrize("tokens", [[], ["a"]])
def test_noise_spares_the_last_token(transform, tokens):
    context = training()
    for _ in range(50):
        assert transform.apply(Example([*tokens], [*tokens]), context) == Example(tokens, tokens)


@pytest.mark.parametrize(
    ("temperature", "odds"), [(0, [1, 1, 1]), (math.log(2), [4, 2, 1]), (1e9, [1, 0, 0])]
)
def test_the_temperature_sets_the_odds_of_each_number_of_changes(temperature, odds):
    mask, context = TokenMask(tokenmask_temperature=temperature), training()
    counts = Counter(run(mask, "a b c", "w x", context)[0].count("<mask>") for _ in range(10_000))
    shares = [counts[k] / 10_000 for k in range(3)]
    assert shares == pytest.approx([odd / sum(odds) for odd in odds], abs=0.02)


@pytest.mark.parametrize(
    ("transform", "sources", "targets"),
    [
        (RANDOM[0], "a a,a b,a c,a d,b a,c a,d a", "w w,w x,w y,w z,x w,y w,z w"),
        (RANDOM[1], "a a,a", "w w,w"),
        (RANDOM[2], "a a,a <mask>,<mask> a", "w w"),
    ],
)
def test_all_that_noise_can_make_of_two_tokens(transform, sources, targets):
    context = training()
    seen = {run(transform, "a a", "w w", context) for _ in range(3000)}
    assert seen == set(product(sources.split(","), targets.split(",")))


def test_uppercase_changes_both_sides_and_drops_accents():
    always, never = Uppercase(upper_corpus_ratio=1), Uppercase(upper_corpus_ratio=0)
    assert run(always, "café straße", "οδός 路", training()) == ("CAFE STRASSE", "ΟΔΟΣ 路")
    assert run(never, "café", "οδός", training()) == ("café", "οδός")


@pytest.fixture
def memory(tmp_path):
    path = tmp_path / "memory"
    path.write_text("open the file\t打开 文件\nclose the door\t关门\nyes\t是\n", encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("options", "source", "added"),
    [
        ({}, "open the files", "｟fuzzy｠打开 文件"),
        ({}, "close the doors", "｟fuzzy｠关门"),
        ({"fuzzy_token": " || "}, "close the doors", " || 关门"),
        ({}, "open the file", ""),
        ({}, "something else", ""),
        ({}, "open the file｟fuzzy｠", ""),
        # 13 characters in common, of 13 and 14, make 96.3.
        ({"fuzzy_threshold": 96}, "open the files", "｟fuzzy｠打开 文件"),
        ({"fuzzy_threshold": 97}, "open the files", ""),
        ({"fuzzymatch_max_length": 14}, "open the files", ""),
        ({}, "yes !", ""),
        ({"fuzzymatch_min_length": 3}, "yes !", "｟fuzzy｠是"),
        ({"fuzzy_corpus_ratio": 0}, "open the files", ""),
    ],
)
def test_every_line_to_translate_gets_its_match(memory, options, source, added):
    fuzzy, context = FuzzyMatch(tm_path=memory, **options), Context()
    assert [run(fuzzy, source, None, context) for _ in range(3)] == [(source + added, None)] * 3


@pytest.mark.parametrize(("one_in", "expected"), [(1, 50), (2, 50), (10, 20)])
def test_training_matches_its_share_of_pairs_if_so_many_have_a_match(memory, one_in, expected):
    fuzzy = FuzzyMatch(tm_path=memory, fuzzy_corpus_ratio=0.25)
    sources = ["something else" if index % one_in else "open the files" for index in range(200)]

    def matched(context):
        return ["｟fuzzy｠" in run(fuzzy, source, "x", context)[0] for source in sources]

    assert sum(matched(training(1))) == expected
    assert matched(training(1)) == matched(training(2))  # or the vocabulary would lack its tokens


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("good line\tx\nbad line\n", "memory, line 2: expected two sides"),
        ("one line\tx\ty\n", "memory, line 1: expected two sides"),
        ("no\tx\n", "no source of 4 to 70 characters"),
    ],
)
def test_a_bad_memory_is_reported_on_loading(memory, contents, message):
    memory.write_text(contents, encoding="utf-8")
    with pytest.raises(UsageError, match=message):
        FuzzyMatch(tm_path=memory).load(Context())


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (FilterTooLong, {"src_seq_length": 0}, "src_seq_length must be 1 or more"),
        (Clean, {"src_tgt_ratio": 0.5}, "src_tgt_ratio must be 1 or more"),
        (Clean, {"avg_tok_min": 21}, "avg_tok_min must not be above avg_tok_max"),
        (Clean, {"scripts_ok": ["Latin", "Chinese"]}, "scripts_ok must name .* not Chinese"),
        (Clean, {"scripts_nok": ["Han,Latin"]}, "scripts_nok must name .* not Han,Latin"),
        (Clean, {"langid": ["english"]}, "unknown language english"),
        (TokenDrop, {"tokendrop_temperature": -1}, "tokendrop_temperature must be 0 or more"),
        (Uppercase, {"upper_corpus_ratio": 2}, "upper_corpus_ratio must be 1 at most"),
        (FuzzyMatch, {}, "needs tm_path"),
        (FuzzyMatch, {"tm_path": "no/such/file"}, "tm_path no/such/file"),
        (FuzzyMatch, {"tm_delimiter": ""}, "tm_delimiter must not be empty"),
    ],
)
def test_a_bad_option_is_named(kind, options, message):
    with pytest.raises(UsageError, match=message):
        kind(**options).load(Context())


def test_a_loaded_transform_can_go_to_another_process(memory):
    pair = "open  the files", "öffne die Dateien"
    for transform, source in [
        (Normalize(), "open the files"),
        (Clean(), pair[0]),
        (FuzzyMatch(tm_path=memory), f"{pair[0]}｟fuzzy｠打开 文件"),
    ]:
        transform.load(Context())
        assert run(pickle.loads(pickle.dumps(transform)), *pair) == (source, pair[1])


def test_checking_options_loads_no_library():
    program = """
import sys
from onmt_ext.data.transforms import affixes, filters, fuzzymatch, noise, normalize
normalize.Normalize(), filters.Clean(langid="en"), fuzzymatch.FuzzyMatch(tm_path="missing")
print(*{"sacremoses", "py3langid", "rapidfuzz", "numpy", "torch"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
