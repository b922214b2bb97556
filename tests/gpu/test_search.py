"""Search on the stand-in gives the CPU's results, and waits once a step."""

import pytest
from torch.testing import assert_close

from onmt_ext import Translator
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.search.beam import BeamSearch
from tests.architectures import ARCHITECTURES
from tests.gpu.installed import stand_in
from tests.support import random_model

LINES = ["犬猫鳥魚海", "彼龍", "其"]
BANS = {"ban_unk_token": True, "min_length": 2, "end_penalty": 1}
CASES = {  # the model, the translator's options and the search's
    "plain": ("radical", {}, {}),
    "bans": ("pa-nmt", {}, BANS | {"block_ngram_repeat": 2, "ignore_when_blocking": ("狗",)}),
    "sampling": ("deep-gru", {"seed": 1}, {"random_sampling_topp": 0.9}),
    "attention": ("transformer", {"attn_debug": True}, {"coverage_penalty": "wu", "beta": 0.2}),
    "copies": ("pointer", {"replace_unk": True}, {"n_best": 2}),
    "ensemble": ("luong-pointer", {}, {}),
}


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize("case", CASES)
def test_search_equals_the_cpus_and_waits_once_a_step(tmp_path, monkeypatch, case, kind):
    name, options, search = CASES[case]
    members = [random_model(tmp_path, **ARCHITECTURES[name])[0]] * (1 + (case == "ensemble"))

    def load(gpu):
        config = TranslatorConfig(gpu=gpu, max_length=4, **options)
        return Translator(members, config, SearchConfig(beam_size=3, **search), warn=False)

    expected = load(-1).translate(LINES, prefixes=["猫狗", "", "鸟"])
    score, waits = BeamSearch._score, []

    def counted(*arguments):
        waits.append(card.syncs.total())
        return score(*arguments)

    with stand_in(kind) as card:
        translator = load(0)
        monkeypatch.setattr(BeamSearch, "_score", counted)
        card.syncs.clear()
        found = translator.translate(LINES, prefixes=["猫狗", "", "鸟"])

    if kind == "cuda":
        assert [*waits, card.syncs.total()] == list(range(len(waits) + 1)), card.syncs
    assert len(waits) > 3
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.text == theirs.text
        for field in ("score", "word_score", "phonetic_score", "attention"):
            assert_close(getattr(ours, field), getattr(theirs, field), atol=1e-4, rtol=0)
