import itertools
import math

import pytest
import torch

from onmt_ext.models.rnnsearch import RNNSearchDecoder
from onmt_ext.preprocessing import Pipeline, Preprocessing
from onmt_ext.search import Prediction, SearchConfig, SourceBatch, Translator, TranslatorConfig
from onmt_ext.search.beam import BeamSearch, SpecialIds
from onmt_ext.search.unknown import UnknownWords
from onmt_ext.text.segment import SEGMENTERS
from tests.support import RNNSEARCH, ROOT, random_model, toy_pairs

BOS, EOS = 2, 3
PA_NMT = RNNSEARCH | {"phonetic_decoder": True}


def translations(checkpoint, lines, search=None, scorers=(), **config):
    search = SearchConfig(**search or {})
    return list(
        Translator(checkpoint, TranslatorConfig(**config), search, scorers).translate(lines)
    )


def forced_scorer(checkpoint, line, alpha):
    """`log p(y) + α log p(σ(y))` of target ids, by the plain training path."""
    model, vocabs = checkpoint.build_model().eval(), checkpoint.vocabs
    example = Pipeline(checkpoint.preprocessing)(line)
    streams = [vocabs.source(example["src"]), vocabs.features[0](example["src_feats"][0])]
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
    [({}, None, 0), (PA_NMT, None, 0.5), (PA_NMT, 2.0, 2.0), ({"phonetic_decoder": True}, 1, 1)],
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
        assert [t.score for t in found] == pytest.approx(best, abs=1e-4)
        assert [scores[tuple(vocab(list(t.tokens)))] for t in found] == pytest.approx(
            best, abs=1e-4
        )


def test_alpha_zero_does_not_compute_the_phonetic_decoder(tmp_path, monkeypatch):
    checkpoint, _ = random_model(tmp_path, **PA_NMT)
    started, start = [], RNNSearchDecoder.start
    monkeypatch.setattr(RNNSearchDecoder, "start", lambda *a: started.append(a) or start(*a))
    translations(checkpoint, ["犬"], phonetic_alpha=0)
    assert len(started) == 1
    translations(checkpoint, ["犬"])
    assert len(started) == 3 and started[1][1] is started[2][1]  # and the encoder ran once


@pytest.mark.parametrize("options", [{}, PA_NMT])
def test_output_does_not_depend_on_batch_mates(tmp_path, options):
    checkpoint, _ = random_model(tmp_path, **options)
    lines = [source for source, _ in toy_pairs(20)]
    search = {"n_best": 2, "coverage_penalty": "wu", "beta": 0.2}
    together, alone = (translations(checkpoint, lines, search, batch_size=n) for n in (64, 1))
    for a, b in zip(itertools.chain(*together), itertools.chain(*alone), strict=True):
        assert (a.text, a.score) == (b.text, pytest.approx(b.score, abs=1e-4))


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


def search(*scorers, **config):
    source = SourceBatch([["x", "y"]], torch.zeros(1, 2, 1, dtype=torch.long), torch.tensor([2]))
    found = BeamSearch(scorers, SearchConfig(**config), SpecialIds(BOS, EOS, 0))(source, [10])[0]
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
            {"n_best": 2, "coverage_penalty": "wu", "beta": 0.5},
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


def test_unk_can_be_banned():
    scorer = Scripted({"?": 0.7, "A": 0.3}, {"$": 1.0}, {"$": 1.0})
    assert search((1.0, scorer))[0][0] == "?"
    assert search((1.0, scorer), ban_unk_token=True)[0][0] == "A"


@pytest.mark.parametrize(
    ("segmenter", "source", "expected"),
    [("en", ["New", "York", "￭!"], "在New York!"), ("char", ["N", "Y", "▁"], "在NY ")],
)
def test_copied_words_are_kept_apart_and_copied_letters_are_not(segmenter, source, expected):
    unknown = UnknownWords(Preprocessing(["segment"], segmenter, "zh"), phrase_table="")
    attention = torch.eye(3)[[2, 0, 1, 2, 0]]
    tokens = unknown.replace(["在", "<unk>", "<unk>", "<unk>"], source, attention)
    assert SEGMENTERS["zh"].join(tokens) == expected


def test_the_scorer_in_the_manual(radical_model, monkeypatch, tmp_path, capsys):
    code = (ROOT / "docs/scorers.md").read_text(encoding="utf-8").split("```python\n")[-1]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pt").symlink_to(radical_model)
    exec(code.split("```")[0], {})
    output = capsys.readouterr().out.strip()
    assert output.count("猫") == 1 and len(set(output)) == len(output)
