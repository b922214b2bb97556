"""The subword transforms and inferfeats, against OpenNMT-py's."""

from random import Random

import pytest

from onmt_ext.data.transforms.base import Context, Example
from onmt_ext.data.transforms.inferfeats import InferFeats
from onmt_ext.data.transforms.subwords import BPE, OnmtTokenize, SentencePiece
from onmt_ext.errors import UsageError
from tests.parity.peer import call, real_pairs
from tests.parity.test_tokenizer import real_lines, write_models
from tests.parity.test_transforms import pass_chi_squared

KINDS = {"sentencepiece": SentencePiece, "bpe": BPE, "onmt_tokenize": OnmtTokenize}

PEER = """
from argparse import Namespace

from onmt.transforms import AVAILABLE_TRANSFORMS
from onmt.utils.parse import ArgumentParser

def defaults(name):
    return vars(ArgumentParser.defaults(AVAILABLE_TRANSFORMS[name].add_options))

def loaded(name, options):
    values = Namespace(**{"share_vocab": False, "seed": 1} | defaults(name) | options)
    AVAILABLE_TRANSFORMS[name]._validate_options(values)
    transform = AVAILABLE_TRANSFORMS[name](values)
    transform.warm_up(None)
    return transform, AVAILABLE_TRANSFORMS[name].get_specials(values)

def word_numbers(features, words, tokens):
    example = {"src": tokens, "src_original": words, "src_feats": [list(range(len(words)))]}
    try:
        return features.apply(example)["src_feats"][0] if tokens else []
    except (AssertionError, IndexError):
        return None

def run(name, options, pairs, training):
    (transform, specials), (features, _) = loaded(name, options), loaded("inferfeats", options)
    rows = []
    for source, target in pairs:
        words = source.split(" ")
        example = transform.apply({"src": words, "tgt": target.split(" ")}, is_train=training)
        text = transform.apply_reverse(" ".join(example["tgt"]))
        numbers = word_numbers(features, words, example["src"])
        rows.append([example["src"], example["tgt"], text, numbers])
    return rows, specials

def main(jobs, names):
    return [run(*job) for job in jobs], {name: defaults(name) for name in names}
"""

AWKWARD = [
    *(
        "",
        " ",
        "  a  b ",
        "a\tb\rc\u3000d",
        "one｟newline｠two｟newline｠｟newline｠three",
        "😀 e\u0301",
    ),
    *("a￭ ￭b ▁c d@@ @@", "THE WiFi ｟a b｠ A B 10,000.5 U.S.A.", "1000000 ....... -----", "％0020"),
]


def both(**options):
    return {f"{side}_{name}": value for side in ("src", "tgt") for name, value in options.items()}


def tokenizer(kind="none", model=None, **arguments):
    options = both(subword_type=kind, onmttok_kwargs=repr({"mode": "aggressive"} | arguments))
    return options | (both(subword_model=model) if model else {})


SPACERS = {"reversible_tokenization": "spacer"}
# Files are named as `write_models` names them.
EXACT = [
    *(
        ("sentencepiece", both(subword_model=model) | SPACERS)
        for model in ("unigram", "sp_bpe", "char", "bytes", "bare")
    ),
    ("sentencepiece", {"src_subword_model": "unigram", "tgt_subword_model": "sp_bpe"}),
    ("sentencepiece", {"src_subword_model": "unigram", "share_vocab": True}),
    ("sentencepiece", both(subword_model="unigram", subword_nbest=-1, subword_alpha=0.1)),
    ("bpe", {"src_subword_model": "codes", "tgt_subword_model": "old_codes"}),
    ("bpe", {"src_subword_model": "codes", "share_vocab": True, "src_subword_alpha": 0.5}),
    ("bpe", both(subword_model="codes", subword_vocab="nmt_vocab", vocab_threshold=20)),
    ("bpe", both(subword_model="codes", subword_vocab="nmt_vocab")),
    ("onmt_tokenize", {}),
    ("onmt_tokenize", tokenizer(mode="conservative", joiner_annotate=True)),
    ("onmt_tokenize", tokenizer(joiner_annotate=True, joiner_new=True, case_markup=True)),
    ("onmt_tokenize", tokenizer(spacer_annotate=True, case_markup=True) | SPACERS),
    ("onmt_tokenize", tokenizer(spacer_annotate=True, spacer_new=True) | SPACERS),
    (
        "onmt_tokenize",
        tokenizer("bpe", "codes", joiner_annotate=True, case_markup=True, soft_case_regions=True),
    ),
    (
        "onmt_tokenize",
        tokenizer("bpe", "codes", mode="space", joiner_annotate=True, support_prior_joiners=True)
        | both(subword_vocab="bpe_vocab", vocab_threshold=20),
    ),
    ("onmt_tokenize", tokenizer("bpe", "codes", mode="none") | {"gpt2_pretok": True}),
    ("onmt_tokenize", tokenizer("sentencepiece", "bytes", mode="none") | SPACERS),
    (
        "onmt_tokenize",
        tokenizer("sentencepiece", "unigram", joiner_annotate=True, preserve_placeholders=True),
    ),
    (
        "onmt_tokenize",
        tokenizer("sentencepiece", "unigram", mode="none")
        | both(subword_vocab="sp_vocab", vocab_threshold=20),
    ),
    (
        "onmt_tokenize",
        {"src_subword_type": "bpe", "src_subword_model": "codes", "share_vocab": True}
        | {"src_onmttok_kwargs": "{'mode': 'aggressive', 'joiner_annotate': True}"},
    ),
]
DRAWS = 4000
SAMPLED = [
    ("sentencepiece", both(subword_model="unigram", subword_nbest=-1, subword_alpha=0.3)),
    ("sentencepiece", both(subword_model="unigram", subword_nbest=8, subword_alpha=0.3)),
    ("sentencepiece", both(subword_model="sp_bpe", subword_nbest=-1, subword_alpha=0.2)),
    ("bpe", both(subword_model="codes", subword_alpha=0.2)),
    ("onmt_tokenize", tokenizer("bpe", "codes", joiner_annotate=True) | both(subword_alpha=0.2)),
    *(
        (
            "onmt_tokenize",
            tokenizer("sentencepiece", model, mode="none")
            | both(subword_nbest=nbest, subword_alpha=0.2)
            | both(subword_vocab="sp_vocab", vocab_threshold=threshold),
        )
        for model, nbest, threshold in (("unigram", -1, 0), ("unigram", 8, 3), ("sp_bpe", 1, 3))
    ),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each job, with OpenNMT-py's result. It is slow to start, so one call runs them all."""
    files = write_models(tmp_path_factory.mktemp("models"), Random(1).sample(real_lines(1), 2000))

    def with_paths(options):
        names = [name for name in options if name.endswith(("_model", "_subword_vocab"))]
        return options | {name: files[options[name]] for name in names}

    pairs = [*real_pairs("en")[::16], *real_pairs("ja")[::32], *zip(AWKWARD, AWKWARD, strict=True)]
    jobs = {}
    for index, (name, options) in enumerate(EXACT):
        jobs["exact", index] = name, with_paths(options), pairs, False
    for index, (name, options) in enumerate(SAMPLED):
        jobs["sampled", index] = name, with_paths(options), [("the list", "there")] * DRAWS, True
    results, defaults = call(PEER, list(jobs.values()), [*KINDS, "inferfeats"])
    return dict(zip(jobs, zip(jobs.values(), results, strict=True), strict=True)), defaults


def ours(name, options, pairs, training):
    transform, features = KINDS[name].from_options(options), InferFeats.from_options(options)
    context = Context(training=training, random=Random(2))
    transform.load(context)
    rows = []
    for source, target in pairs:
        words = source.split(" ")
        example = Example(words, target.split(" "), [list(range(len(words)))])
        example = transform.apply(example, context)
        try:
            numbers = features.apply(example, context).src_feats[0]
        except UsageError:
            numbers = None
        text = transform.reverse(" ".join(example.tgt), context)
        rows.append([example.src, example.tgt, text, numbers])
    return rows


@pytest.mark.parametrize("name", [*KINDS, "inferfeats"])
def test_options_have_the_same_names_and_defaults(cases, name):
    kind, defaults = KINDS.get(name, InferFeats), cases[1][name]
    assert kind.options().keys() - {"share_vocab"} == defaults.keys()
    assert kind(**defaults) == kind()


@pytest.mark.parametrize("index", range(len(EXACT)), ids=[name for name, _ in EXACT])
def test_the_same_tokens_text_and_features_come_out(cases, index):
    job, (rows, specials) = cases[0]["exact", index]
    for pair, row, expected in zip(job[2], ours(*job), rows, strict=True):
        assert row == expected, pair
    assert list(map(list, KINDS[job[0]].from_options(job[1]).specials())) == specials


def are_alike(first, second):
    return all(
        pass_chi_squared(*([row[side] for row in rows] for rows in (first, second)))
        for side in (0, 1)
    )


@pytest.mark.parametrize("index", range(len(SAMPLED)), ids=[name for name, _ in SAMPLED])
def test_samples_have_the_same_distribution(cases, index):
    (name, options, *rest), (rows, _) = cases[0]["sampled", index]
    assert are_alike(ours(name, options, *rest), rows)
    # The test can tell a distribution that is a little off.
    nearby = options | both(subword_alpha=options["src_subword_alpha"] + 0.08)
    assert not are_alike(ours(name, nearby, *rest), rows)
