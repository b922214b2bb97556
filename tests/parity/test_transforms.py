"""Affixes, normalisation, filters, noise and fuzzy matches, against OpenNMT-py's."""

from collections import Counter
from itertools import product
from random import Random

import pytest

from onmt_ext.data.transforms.affixes import Prefix, Suffix
from onmt_ext.data.transforms.base import Context, Example
from onmt_ext.data.transforms.filters import Clean, FilterTooLong
from onmt_ext.data.transforms.fuzzymatch import FuzzyMatch
from onmt_ext.data.transforms.noise import SwitchOut, TokenDrop, TokenMask, Uppercase
from onmt_ext.data.transforms.normalize import Normalize
from onmt_ext.data.vocab import Vocab, Vocabularies
from tests.parity.peer import call, real_pairs

KINDS = {
    kind.__name__.lower(): kind
    for kind in (
        *(Prefix, Suffix, Normalize, FilterTooLong, Clean),
        *(SwitchOut, TokenDrop, TokenMask, Uppercase, FuzzyMatch),
    )
}
VOCABS = {"src": ["<unk>", "</s>", "a", "b"], "tgt": ["<unk>", "x", "y"]}

PEER = """
import random
from argparse import Namespace
from types import SimpleNamespace

import numpy
from onmt.transforms import AVAILABLE_TRANSFORMS
from onmt.utils.parse import ArgumentParser

def defaults(name):
    return vars(ArgumentParser.defaults(AVAILABLE_TRANSFORMS[name].add_options))

def run(vocabs, name, options, pairs, training, chunk):
    kind, values = AVAILABLE_TRANSFORMS[name], defaults(name) | options
    if name == "clean":  # its warm_up would download a model
        transform = kind(Namespace(**defaults(name)))
        for key, value in values.items():
            is_unset_switch = value is False and key not in options  # on, for a corpus
            setattr(transform, key + "_dict", {"infer": is_unset_switch or value})
    else:
        transform = kind(Namespace(**values, seed=-1))
        transform.warm_up({side: SimpleNamespace(ids_to_tokens=v) for side, v in vocabs.items()})
    random.seed(1)
    numpy.random.seed(1)
    examples = [
        {"src": src.split(" "), "tgt": None if tgt is None else tgt.split(" "), "line": line}
        for line, (src, tgt) in enumerate(pairs)
    ]
    results = [None] * len(pairs)
    for start in range(0, len(pairs), chunk):
        batch = [(example, transform, "infer") for example in examples[start : start + chunk]]
        for example, *_ in transform.batch_apply(batch, is_train=training, corpus_name="infer"):
            results[example["line"]] = [example["src"], example["tgt"]]
    return {
        "pairs": results,
        "specials": [sorted(set(side) - {""}) for side in kind.get_specials(Namespace(**values))],
        "reversed": [transform.apply_reverse(tgt or "") for _, tgt in pairs],
    }

def main(vocabs, jobs):
    results = [run(vocabs, *job) for job in jobs]
    return results, {name: defaults(name) for name, *_ in jobs}
"""

AWKWARD = [
    *("", " ", "  a  b ", "a\tb\rc\u3000d\u2028", "\x07bell\u200b \ue000", "😀 e\u0301 ǆ ŉ ß ΐ"),
    *("がぎ 한국어 οδός собака", "<p> <q> text", "<p> <q>text", "<p> <q>", "text <p> <q>"),
    *("100000 dogs", "００００ dogs", "doooog", "dooog", "no no no", "oh no no not", "ono no no !"),
]
PUNCTUATION = [
    *"ab1５ \xa0\r\t()%:;,.!?<`'\"„“”–—´‘‚’…«»，。、∶：？《》）！（；」「．～━〈〉【】％\u200b",
    *("nº", "ºC", "cm", "''", "1\xa02", '",', ',"', '."', "  "),
]


def shuffles(pieces, count, longest, joiner=""):
    """Made-up pairs that meet rules in combinations that real text seldom has."""
    random = Random(1)

    def line():
        return joiner.join(random.choices(pieces, k=random.randint(1, longest)))

    return [(line(), line()) for _ in range(count)]


def repetitions(count):
    """Lines with a phrase about three times, cut off or disturbed anywhere."""
    random = Random(1)
    for phrase, other in shuffles(["a", "b", "ab", "ba", "c", "d", "e", "f"], count, 6, " "):
        text = list(f"{other} {phrase} {phrase} {phrase} {other}")
        text[random.randrange(len(text))] = random.choice("ab ")
        cuts = (random.randint(0, len(other) + 2) for _ in range(2))
        yield "".join(text[next(cuts) : len(text) - next(cuts)]), None


def text(step):
    awkward = [pair for line in AWKWARD for pair in ((line, "some text"), ("some text", line))]
    return [*real_pairs("en")[::step], *real_pairs("ja")[::step], *awkward, ("same", "same")]


def sources(pairs):
    return [(source, None) for source, _ in pairs]


SWITCHES = [name for name, option in Normalize.options().items() if option.type is bool]
LENIENT = dict.fromkeys(["src_eq_tgt", "same_char", "same_word"], False) | {
    **{"scripts_ok": [], "src_tgt_ratio": 999, "avg_tok_min": 0, "avg_tok_max": 999}
}
CLEAN_RULES = [
    *({switch: True} for switch in ("src_eq_tgt", "same_char", "same_word")),
    {"scripts_ok": ["Latin", "Common", "Han"]},
    {"scripts_nok": ["Katakana", "Cyrillic"]},
    {"scripts_ok": ["Latin", "Common", "Han", "Hiragana"], "scripts_nok": ["Hiragana"]},
    *({"src_tgt_ratio": ratio} for ratio in (1, 1.5, 3)),
    {"avg_tok_min": 4.5, "avg_tok_max": 12},
]
# A transform, its options, and a function that gives the text.
EXACT = [
    ("prefix", {"src_prefix": "<a>", "tgt_prefix": "<p> <q>"}, lambda: text(20)),
    ("prefix", {"src_prefix": " <a>  <b>", "tgt_prefix": "<p> "}, lambda: text(20)),
    ("suffix", {"src_suffix": "</s>", "tgt_suffix": " <p>  <q>"}, lambda: text(20)),
    ("normalize", {}, lambda: text(3) + sources(text(50))),
    *(
        ("normalize", options, lambda: text(100) + shuffles(PUNCTUATION, 400, 20))
        for options in [
            *(
                {"src_lang": source, "tgt_lang": target}
                for source, target in (("en", "zh"), ("de", "cs"), ("es", "cz"), ("fr", "EN"))
            ),
            *(
                {"src_lang": "en", "tgt_lang": "de", name: not Normalize.options()[name].default}
                for name in SWITCHES
            ),
            dict.fromkeys(SWITCHES, True),
        ]
    ),
    (
        "filtertoolong",
        {},
        lambda: [("a " * m, "b " * n) for m, n in product(range(188, 194), repeat=2)],
    ),
    ("filtertoolong", {"src_seq_length": 5, "tgt_seq_length": 4}, lambda: text(5)),
    ("clean", {}, lambda: text(5) + sources(text(5))),
    ("clean", {"scripts_ok": ["Latin", "Common", "Han"]}, lambda: text(5)),
    *(("clean", LENIENT | rule, lambda: text(5)) for rule in CLEAN_RULES),
    ("clean", LENIENT | {"same_word": True}, lambda: list(repetitions(4000))),
    ("uppercase", {"upper_corpus_ratio": 1}, lambda: text(10) + sources(text(100))),
]
FUZZY = [
    {},
    {"fuzzy_threshold": 0, "fuzzy_token": " <f> "},
    {"fuzzy_threshold": 85, "fuzzymatch_min_length": 12, "fuzzymatch_max_length": 30},
    {"fuzzy_corpus_ratio": 0},
]
SHARES = [0.1, 1]
DRAWS = 6000
NOISE = [
    *(
        (name, options)
        for name in ("switchout", "tokendrop", "tokenmask")
        for options in ({}, {f"{name}_temperature": 0}, {f"{name}_temperature": 0.4})
    ),
    ("uppercase", {}),
    ("uppercase", {"upper_corpus_ratio": 0.3}),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each job, with OpenNMT-py's result. It is slow to start, so one call runs them all."""
    memory = tmp_path_factory.mktemp("fuzzy") / "memory"
    # The long entry is for a line whose score against it rounds to 100.
    entries = [*real_pairs("en")[::4], *real_pairs("ja")[::4], ("  some texts ", " padded ")]
    lines = (f"{source}|~|{target}\n" for source, target in [*entries, ("long " * 40, "long")])
    memory.write_bytes("".join(lines).encode())
    fuzzy = {"tm_path": str(memory), "tm_delimiter": "|~|"}

    jobs = {}
    for index, (name, options, pairs) in enumerate(EXACT):
        jobs["exact", index] = name, options, pairs(), True, 1024
    for index, options in enumerate(FUZZY):
        jobs["fuzzy", index] = "fuzzymatch", fuzzy | options, sources(text(23)), False, 1
    long_lines = [("long " * count, None) for count in (39, 40)]
    jobs["fuzzy", "long"] = (
        "fuzzymatch",
        fuzzy | {"fuzzymatch_max_length": 300},
        long_lines,
        False,
        1,
    )
    chunk = Random(1).sample(real_pairs("en"), 1024)
    for ratio in SHARES:
        jobs["share", ratio] = (
            "fuzzymatch",
            fuzzy | {"fuzzy_corpus_ratio": ratio},
            chunk,
            True,
            1024,
        )
    for index, (name, options) in enumerate(NOISE):
        jobs["noise", index] = name, options, [("a b c", "x y")] * DRAWS, True, 1024

    results, defaults = call(PEER, VOCABS, list(jobs.values()))
    return dict(zip(jobs, zip(jobs.values(), results, strict=True), strict=True)), defaults


def ours(name, options, pairs, training, _):
    transform = KINDS[name](**options)
    vocabs = Vocabularies(Vocab(VOCABS["src"]), Vocab(VOCABS["tgt"]))
    context = Context(training=training, vocabs=vocabs, random=Random(2))
    transform.load(context)
    examples = (Example(s.split(" "), None if t is None else t.split(" ")) for s, t in pairs)
    results = (transform.apply(example, context) for example in examples)
    return [result and [result.src, result.tgt] for result in results]


def untouched(job):
    return [[s.split(" "), None if t is None else t.split(" ")] for s, t in job[2]]


@pytest.mark.parametrize("name", KINDS)
def test_options_have_the_same_names_and_defaults(cases, name):
    expected = {k: tuple(v) if isinstance(v, list) else v for k, v in cases[1][name].items()}
    if name == "clean":  # its flags default to off, but a corpus has them on, and reads no flags
        expected |= {"src_eq_tgt": True, "same_char": True, "same_word": True}
    assert KINDS[name]().values() == expected


def test_vocabularies_get_the_same_special_tokens(cases):
    for (name, options, *_), result in cases[0].values():
        assert list(map(sorted, KINDS[name](**options).specials())) == result["specials"], name


@pytest.mark.parametrize("index", range(len(EXACT)), ids=[name for name, *_ in EXACT])
def test_the_same_tokens_come_out(cases, index):
    job, result = cases[0]["exact", index]
    assert ours(*job) == result["pairs"]
    assert any(result["pairs"]) and result["pairs"] != untouched(job)


@pytest.mark.parametrize("index", [i for i, (name, *_) in enumerate(EXACT) if name == "prefix"])
def test_a_prefix_comes_off_in_the_same_way(cases, index):
    (_, options, pairs, *_), result = cases[0]["exact", index]
    targets = [target for _, target in pairs]
    texts = [Prefix(**options).reverse(target, Context()) for target in targets]
    assert texts == result["reversed"] != targets


@pytest.mark.parametrize("key", [*range(len(FUZZY)), "long"])
def test_a_line_to_translate_gets_the_same_fuzzy_match(cases, key):
    job, result = cases[0]["fuzzy", key]
    assert ours(*job) == result["pairs"]
    assert (result["pairs"] == untouched(job)) == (job[1].get("fuzzy_corpus_ratio") == 0)


@pytest.mark.parametrize("ratio", SHARES)
def test_training_gives_as_many_pairs_a_fuzzy_match(cases, ratio):
    job, result = cases[0]["share", ratio]
    all_matched = cases[0]["share", 1][1]["pairs"]

    def count(pairs):
        rows = list(zip(pairs, untouched(job), all_matched, strict=True))
        assert all(pair in (plain, matched) for pair, plain, matched in rows)
        return sum(pair != plain for pair, plain, _ in rows)

    # OpenNMT-py takes a chunk's first matches. Ours are spread out, and the last may not come.
    assert count(ours(*job)) == pytest.approx(count(result["pairs"]), abs=0 if ratio == 1 else 2)
    assert count(result["pairs"]) > 100


def are_alike(first, second):
    """As pairs, and on each side alone, where fewer outcomes make the test keener."""
    sides = zip(zip(*first, strict=True), zip(*second, strict=True), strict=True)
    return all(pass_chi_squared(*samples) for samples in [(first, second), *sides])


def pass_chi_squared(first, second):
    """For two samples of one size. Chance fails it about once in 100,000."""
    counts = [Counter(map(str, sample)) for sample in (first, second)]
    outcomes = counts[0].keys() | counts[1].keys()
    statistic = sum(
        (counts[0][o] - counts[1][o]) ** 2 / (counts[0][o] + counts[1][o]) for o in outcomes
    )
    freedom = max(len(outcomes) - 1, 1)
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's approximation
    return statistic < freedom * (1 - spread + 4.3 * spread**0.5) ** 3


@pytest.mark.parametrize("index", range(len(NOISE)), ids=[name for name, _ in NOISE])
def test_noise_has_the_same_distribution(cases, index):
    (name, options, *rest), result = cases[0]["noise", index]
    assert are_alike(ours(name, options, *rest), result["pairs"])
    # The test can tell a distribution that is a little off.
    ((option, value),) = KINDS[name](**options).values().items()
    nearby = {option: value + (0.06 if name == "uppercase" else 0.25)}
    assert not are_alike(ours(name, nearby, *rest), result["pairs"])
