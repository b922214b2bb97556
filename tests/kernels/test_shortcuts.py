"""int8, shared work and running ahead, against the plain result."""

import pytest
import torch
from torch.testing import assert_close

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.training import TrainConfig
from onmt_ext.kernels import runtime
from onmt_ext.search import SearchConfig, Translator, TranslatorConfig, decoders
from onmt_ext.training import gradients
from tests.architectures import ARCHITECTURES
from tests.support import CHARACTERS, log_of, random_model, toy_pairs, train, translate

LINES = [source * (1 + index % 4) for index, (source, _) in enumerate(toy_pairs(100, seed=2))]
WIDE = {"enc_hid_size": 64, "dec_hid_size": 64, "src_word_vec_size": 61, "tgt_word_vec_size": 64}


def results(checkpoint, lines=LINES, **options):
    config = TranslatorConfig(max_length=8, split_length=0, **options)
    translator = Translator(checkpoint, config, SearchConfig(n_best=2), warn=False)
    found = [best for n_best in translator.translate(lines) for best in n_best]
    return [best.text for best in found], torch.tensor([best.score for best in found])


@pytest.mark.parametrize("name", ["radical", "deep-gru", "one-way", "pa-nmt", "transformer"])
def test_int8_owes_nothing_to_batch_mates_to_the_last_bit(tmp_path, name):
    checkpoint, _ = random_model(tmp_path, spread=0.2, **ARCHITECTURES[name] | WIDE)
    alone = results(checkpoint, LINES[:30], precision="int8", batch_size=1)
    together = results(checkpoint, LINES[:30], precision="int8")
    assert alone[0] == together[0] and torch.equal(alone[1], together[1])
    assert 1e-4 < (alone[1] - results(checkpoint, LINES[:30])[1]).abs().mean() < 0.05


def test_int8_translates_what_was_learnt(radical_model, phonetic_model):
    sources = [source for source, _ in toy_pairs(100, seed=1)]
    for model in (radical_model, phonetic_model):
        lines = zip(
            translate(model, sources), translate(model, sources, "-precision", "int8"), strict=True
        )
        assert sum(a == b for a, b in lines) >= 98


@pytest.mark.parametrize("name", ["radical", "deep-gru", "pa-nmt"])
def test_sharing_among_siblings_and_threads_changes_nothing(
    tmp_path, monkeypatch, four_cores, name
):
    checkpoint, _ = random_model(tmp_path, **ARCHITECTURES[name])
    monkeypatch.setattr(decoders, "_LARGEST_TABLE", 0)
    shared = results(checkpoint, batch_size=17)  # six batches, for two threads
    torch.set_num_threads(1)
    monkeypatch.setattr(runtime, "_FEWEST_TO_SHARE", 10**6)
    plain = results(checkpoint)
    assert shared[0] == plain[0]
    assert_close(shared[1], plain[1], atol=1e-5, rtol=1e-5)


def test_a_loop_that_runs_ahead_makes_up_for_updates_that_were_not_finite(
    tmp_path, monkeypatch, capsys
):
    """`fast_gpu` on the CPU is all of it but the graphs. Every batch is the whole corpus."""
    options = CHARACTERS | {"pairs": [("犬猫", "狗猫")], "train_steps": 8}
    clean = train(tmp_path / "a", **options)
    add, calls = gradients.Gradients.add, iter(range(1, 99))
    monkeypatch.setattr(TrainConfig, "__post_init__", lambda _: None)  # which wants a GPU
    monkeypatch.setattr(
        gradients.Gradients, "add", lambda *a: add(*a) * (torch.nan if next(calls) in (2, 5) else 1)
    )
    ahead = train(tmp_path / "b", **options, fast_gpu=True)
    assert_close(Checkpoint.load(ahead).weights, Checkpoint.load(clean).weights, atol=1e-5, rtol=0)
    assert next(calls) == 11 and log_of(capsys).count("skipped a batch") == 2
