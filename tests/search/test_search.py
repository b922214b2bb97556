import itertools
import math

import pytest
import torch

from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.vocab import Vocab, Vocabularies
from onmt_ext.inference.unknown import UnknownWords
from onmt_ext.models.rnnsearch import RNNSearchDecoder
from onmt_ext.search import Prediction, SearchConfig, SourceBatch, Translator, TranslatorConfig
from onmt_ext.search.beam import BeamSearch
from onmt_ext.search.constraints import SpecialIds
from onmt_ext.search.sampling import Sampling
from onmt_ext.text.segment import SEGMENTERS
from onmt_ext.text.tokens import SPECIALS
from tests.support import RNNSEARCH, TINY_TRANSFORMER, random_model, toy_pairs

BOS, EOS = 2, 3
PA_NMT = RNNSEARCH | {"phonetic_decoder": True}
TRANSFORMERS = [
    TINY_TRANSFORMER | {"position_encoding": not reach, "max_relative_positions": reach}
    for reach in (0, 2, -1)
]


def translations(checkpoint, lines, search=None, scorers=(), **config):
    search = SearchConfig(**search or {})
    return list(
        Translator(checkpoint, TranslatorConfig(**config), search, scorers).translate(lines)
    )


def forced_scorer(checkpoint, line, alpha):
    """`log p(y) + α log p(σ(y))` of target ids, by the plain training path."""
    model, vocabs = checkpoint.build_model().eval(), checkpoint.vocabs
    example = Pipeline(checkpoint.preprocessing)(line)
    streams = [vocabs.source(example.src), vocabs.features[0](example.src_feats[0])]
    encoded = model.encoder(torch.tensor(streams).T[None], torch.tensor([len(line)]))

    def log_p(branch, ids):
        outputs = branch.decoder(torch.tensor([[BOS, *ids[:-1]]]), encoded)[0]
        return branch.generator(outputs).log_softmax(1)[range(len(ids)), ids].sum().item()

    def score(ids):
        pinyin = log_p(model.phonetic, [vocabs.sigma[i] for i in ids]) if alpha else 0
        return log_p(model, ids) + alpha * pinyin

    return score


@pytest.mark.parametrize(
    ("options", "given", "alpha"),
    [
        ({}, None, 0),
        (PA_NMT, None, 0.5),
        (PA_NMT, 2.0, 2.0),
        ({"phonetic_decoder": True}, 1, 1),
        *[(options | {"phonetic_decoder": True}, None, 0.5) for options in TRANSFORMERS],
    ],
)
def test_search_score_equals_forced_scoring(tmp_path, options, given, alpha):
    checkpoint, _ = random_model(tmp_path, **options)
    for name, weight in checkpoint.weights.items():
        if name.endswith("generator.bias"):
            weight[EOS] += 1  # so that hypotheses end at various lengths
    lines = [source for source, _ in toy_pairs(12)]
    search = {"n_best": 4, "length_penalty": "none"}
    found = translations(checkpoint, lines, search, phonetic_alpha=given, max_length=6)
    assert len({len(t.tokens) for n_best in found for t in n_best}) > 1
    for line, n_best in zip(lines, found, strict=True):
        score = forced_scorer(checkpoint, line, alpha)
        for translation in n_best:
            ids = [*checkpoint.vocabs.target(list(translation.tokens)), EOS][:6]
            assert translation.score == pytest.approx(score(ids), abs=1e-4)


@pytest.mark.parametrize(("penalty", "n_best"), [("none", 1), ("none", 259), ("avg", 259)])
def test_a_beam_as_wide_as_the_vocabulary_allows_equals_brute_force(tmp_path, penalty, n_best):
    checkpoint, _ = random_model(tmp_path, [("彼女海", "他她海")], **PA_NMT)
    vocab = checkpoint.vocabs.target
    others = [index for index in range(len(vocab)) if index != EOS]
    # With 6 other tokens: 1 + 6 + 36 that end with </s>, and 216 that meet the cap of 3.
    everything = [[*ids, EOS][:3] for n in range(4) for ids in itertools.product(others, repeat=n)]
    assert len(everything) == 259

    lines = ["彼女", "海"]
    search = {"beam_size": 7**3, "n_best": n_best, "length_penalty": penalty}
    for line, found in zip(
        lines, translations(checkpoint, lines, search, max_length=3), strict=True
    ):
        score = forced_scorer(checkpoint, line, 0.5)
        scores = {
            tuple(i for i in ids if i != EOS): score(ids)
            / (len(ids) + 1 if penalty == "avg" else 1)
            for ids in everything
        }
        best = sorted(scores.values(), reverse=True)[:n_best]
        if penalty == "avg":  # which can lift a later ending above the settled translation
            found.sort(key=lambda translation: -translation.score)
        assert [t.score for t in found] == pytest.approx(best, abs=1e-4)
        assert [scores[tuple(vocab(list(t.tokens)))] for t in found] == pytest.approx(
            best, abs=1e-4
        )


def test_alpha_zero_does_not_compute_the_phonetic_decoder(tmp_path, monkeypatch):
    checkpoint, _ = random_model(tmp_path, **PA_NMT)
    started, start = [], RNNSearchDecoder.start
    monkeypatch.setattr(RNNSearchDecoder, "start", lambda *a: started.append(a) or start(*a))
    translations(checkpoint, ["犬"], phonetic_alpha=0)
    assert len({decoder for decoder, _ in started}) == 1
    translations(checkpoint, ["犬"])
    (words, encoded), (pinyin, shared) = started[-2:]
    assert words is not pinyin and encoded is shared  # the encoder ran once


def test_the_score_of_a_given_target_equals_forced_scoring(tmp_path):
    checkpoint, _ = random_model(tmp_path, **PA_NMT)
    pairs = [*toy_pairs(8), ("犬", ""), ("犬", "鰯" * 40)]
    for (source, target), scored in zip(pairs, Translator(checkpoint).score(pairs), strict=True):
        ids = [*checkpoint.vocabs.target(list(target)), EOS]
        expected = forced_scorer(checkpoint, source, 0.5)(ids)
        assert (scored.text, scored.score) == (target, pytest.approx(expected, abs=1e-3))


@pytest.mark.parametrize("of_probabilities", [False, True])
def test_an_ensemble_by_hand(tmp_path, of_probabilities):
    """With all weights 0 but the generator's bias, each member is a fixed distribution."""
    members = [random_model(tmp_path, [("犬", "狗")], spread=0.0)[0] for _ in range(2)]
    for member, (end, dog) in zip(members, [(0.9, 0.1), (0.5, 0.5)], strict=True):
        member.weights["generator.bias"][:] = torch.tensor([1e-20] * 3 + [end, dog]).log()
    translator = Translator(members, TranslatorConfig(avg_raw_probs=of_probabilities))
    # The geometric means are as 3 to 1.
    expected = 0.3 * 0.7 if of_probabilities else 0.25 * 0.75
    assert translator.score([("犬", "狗")])[0].score == pytest.approx(math.log(expected))


class Scripted:
    """Probabilities and attention that depend on the last token. 0 is <unk>, 1 is A, 4 is B."""

    def __init__(self, after_start, after_a, after_b):
        rows = [after_b, after_a, after_start, after_start, after_b]
        self.table = torch.tensor([[row.get(t, 0.0) for t in "?A^$B"] for row in rows]).log()
        self.attention = torch.tensor([[0.5, 0.5], [0.9, 0.1], [0.8, 0.2], [0.5, 0.5], [0.2, 0.8]])

    def start(self, source):
        return None

    def step(self, tokens, state):
        return Prediction(self.table[tokens], self.attention[tokens]), state

    def reorder(self, state, selection):
        return state


# A is the better first step, but B then ends with certainty: A$ is 0.3 and B$ is 0.4.
GARDEN_PATH = Scripted({"A": 0.6, "B": 0.4}, {"$": 0.5, "A": 0.3, "B": 0.2}, {"$": 1.0})


def search(*scorers, repeatable=(), **options):
    ids = torch.zeros(1, 2, 1, dtype=torch.long)
    source, config = (
        SourceBatch([["x", "y"]], ids, torch.tensor([2]), seeds=[[1]]),
        SearchConfig(**options),
    )
    method = Sampling if config.samples else BeamSearch
    found = method(scorers, config, SpecialIds(BOS, EOS, 0, repeatable))(source, [10])[0]
    return [("".join("?A^$B"[i] for i in h.ids), pytest.approx(h.score, abs=1e-6)) for h in found]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"beam_size": 1}, [("A", math.log(0.3) / 3)]),
        ({"n_best": 2}, [("B", math.log(0.4) / 3), ("A", math.log(0.3) / 3)]),
        ({"length_penalty": "none"}, [("B", math.log(0.4))]),
        ({"length_penalty": "wu", "alpha": 0.6}, [("B", math.log(0.4) / (8 / 6) ** 0.6)]),
        ({"min_length": 2}, [("AB", math.log(0.6 * 0.2) / 4)]),
        (  # B covers the source as (1.0, 1.0), and A as (1.7, 0.3)
            {"beam_size": 2, "n_best": 2, "coverage_penalty": "wu", "beta": 0.5},
            [("B", math.log(0.4) / 3), ("A", math.log(0.3) / 3 + 0.5 * math.log(0.3))],
        ),
        (
            {"n_best": 2, "coverage_penalty": "summary", "beta": 0.5},
            [("B", math.log(0.4) / 3), ("A", math.log(0.3) / 3 - 0.5 * 0.7)],
        ),
    ],
)
def test_scripted_search_by_hand(config, expected):
    assert search((1.0, GARDEN_PATH), **config) == expected


def test_a_second_scorer_acts_before_pruning():
    prefers_b = Scripted({"A": 0.1, "B": 0.9}, {"$": 1.0}, {"$": 1.0})
    found = search((1.0, GARDEN_PATH), (0.5, prefers_b), beam_size=1, length_penalty="none")
    assert found == [("B", math.log(0.4) + 0.5 * math.log(0.9))]


def test_a_later_ending_never_displaces_the_translation():
    """$ ends the top beam first, at log(0.5) / 2. AB$ comes later, at a better log(0.4) / 4."""
    scorer = Scripted({"$": 0.5, "A": 0.4, "?": 0.1}, {"B": 1.0}, {"$": 1.0})
    first, second = ("", math.log(0.5) / 2), ("?", math.log(0.1) / 3)
    assert search((1.0, scorer)) == [first]
    assert search((1.0, scorer), n_best=3) == [first, second, ("AB", math.log(0.4) / 4)]


LOOP = Scripted({"A": 1.0}, {"B": 0.6, "A": 0.3, "$": 0.1}, {"A": 0.9, "$": 0.1})


@pytest.mark.parametrize(
    ("n", "repeatable", "expected"),
    [(0, [], "AB" * 5), (1, [], "AB"), (2, [], "ABAA"), (3, [], "ABAB"), (2, [4], "AB" * 5)],
)
def test_ngram_blocking_by_hand(n, repeatable, expected):
    assert (
        search((1.0, LOOP), repeatable=repeatable, beam_size=1, block_ngram_repeat=n)[0][0]
        == expected
    )


@pytest.mark.parametrize(
    ("config", "shares"),
    [
        ({"random_sampling_topk": -1}, [0.5, 0.3, 0.2]),
        ({"random_sampling_topk": 2}, [5 / 8, 3 / 8, 0]),
        ({"random_sampling_topp": 0.7}, [5 / 8, 3 / 8, 0]),
        ({"random_sampling_topp": 0.4}, [1, 0, 0]),
        ({"random_sampling_topk": -1, "random_sampling_temp": 0.5}, [25 / 38, 9 / 38, 4 / 38]),
        ({"random_sampling_topk": -1, "random_sampling_temp": 0}, [1, 0, 0]),
    ],
)
def test_sampling_draws_each_token_by_its_share(config, shares):
    scorer = Scripted({"A": 0.5, "B": 0.3, "?": 0.2}, {"$": 1.0}, {"$": 1.0})
    drawn = [text for text, _ in search((1.0, scorer), beam_size=1000, n_best=1000, **config)]
    assert [drawn.count(token) / 1000 for token in "AB?"] == pytest.approx(shares, abs=0.05)


def test_samples_follow_the_seed_and_not_the_batch(tmp_path):
    checkpoint, _ = random_model(tmp_path, size_multiple=8)
    sampling = {"random_sampling_topk": -1, "beam_size": 3, "n_best": 3}

    def sample(**config):
        found = translations(checkpoint, ["犬猫"] * 10 + ["鳥"] * 10, sampling, **config)
        return [translation.text for n_best in found for translation in n_best]

    drawn = sample(seed=1)
    assert drawn == sample(seed=1, batch_size=3) != sample(seed=2)
    assert len(set(drawn)) > 30
    assert not any(mark in "".join(drawn) for mark in ("<blank>", "<s>", "averyunlikely"))


def test_unk_can_be_banned():
    scorer = Scripted({"?": 0.7, "A": 0.3}, {"$": 1.0}, {"$": 1.0})
    assert search((1.0, scorer))[0][0] == "?"
    assert search((1.0, scorer), ban_unk_token=True)[0][0] == "A"


@pytest.mark.parametrize(
    ("segmenter", "source", "expected"),
    [("en", ["New", "York", "￭!"], "在New York!"), ("char", ["N", "Y", "▁"], "在NY ")],
)
def test_copied_words_are_kept_apart_and_copied_letters_are_not(segmenter, source, expected):
    vocabs = Vocabularies(*[Vocab(SPECIALS)] * 2)
    unknown = UnknownWords(Preprocessing(["segment"], segmenter, "zh"), "", vocabs)
    attention = torch.eye(3)[[2, 0, 1, 2, 0]]
    tokens = unknown.replace(["在", "<unk>", "<unk>", "<unk>"], source, attention)
    assert SEGMENTERS["zh"].join(tokens) == expected and len(tokens) == 4
