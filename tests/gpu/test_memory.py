"""The stand-in counts the bytes of its tensors, and runs out of them as a card does."""

import gc
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext import Translator
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.data.batches import BatchSize
from onmt_ext.errors import OutOfMemoryError, UsageError
from onmt_ext.kernels.memory import if_it_fits
from onmt_ext.training.updater import Updater
from onmt_ext.training.validation import Validation
from tests.architectures import ARCHITECTURES
from tests.gpu.installed import stand_in
from tests.gpu.support import CPU, Steps
from tests.support import CHARACTERS, random_model, toy_pairs, train

PAIRS = toy_pairs(64)


@pytest.fixture(autouse=True)
def quick_collections():
    """Each shortage is followed by one, which would otherwise walk all of torch and the suite."""
    gc.freeze()
    yield
    gc.unfreeze()


def need(card, work):
    """The most bytes that `work` takes beyond those in use."""
    gc.collect()
    card.peak = before = card.used
    work()
    return card.peak - before


@pytest.mark.parametrize("name", ["radical", "pa-nmt", "pointer"])
def test_a_pass_follows_the_free_memory_and_fits_in_it(tmp_path, name):
    made = random_model(tmp_path, [("犬猫鳥魚", "狗猫鸟")], **ARCHITECTURES[name])
    with stand_in(memory=1 << 30) as card:
        roomy = Steps(made, card.device).gradients.most_tokens
        card.memory >>= 6
        steps = Steps(made, card.device)
        tokens = steps.gradients.most_tokens
        assert roomy / 128 < tokens < roomy / 32
        steps.update([0] * (2 * tokens // 4))
        assert steps.gradients.most_tokens == tokens  # it never ran out
        assert card.peak > card.memory / 4


@pytest.mark.parametrize(
    ("name", "kind", "replay"),
    [("radical", "cuda", False), ("pa-nmt", "mps", False), ("pointer", "cuda", True)],
)
def test_a_batch_that_does_not_fit_is_split_and_gives_the_same_step(tmp_path, name, kind, replay):
    made, batches = random_model(tmp_path, PAIRS, **ARCHITECTURES[name]), (range(2), range(64))
    expected = Steps(made, CPU)
    for _ in range(2):
        expected.update(*batches)
    with stand_in(kind) as card:
        steps = Steps(made, card.device, replay=replay)
        whole = need(card, lambda: steps.update(*batches))
        card.memory = card.used + 0.7 * whole  # another program has taken the rest
        steps.update(*batches)  # the first batch's gradient is there when the second fails
        assert steps.gradients.most_tokens <= 64 * 6 // 2
        assert_close(steps.weights(), expected.weights())
        assert steps.settle().loss == pytest.approx(expected.settle().loss)


@pytest.mark.parametrize("name", ["radical", "pa-nmt", "pointer"])
def test_a_pass_that_fails_gives_all_its_memory_back(tmp_path, name):
    made = random_model(tmp_path, PAIRS, **ARCHITECTURES[name])
    with stand_in() as card:
        steps = Steps(made, card.device)
        work, before = partial(steps.gradients.add, steps.corpus, np.arange(8)), card.used
        whole = need(card, work)
        for share in (0.3, 0.7, 0.8, 0.9, 0.95, 0.99):  # the last few fail going backward
            steps.model.zero_grad()
            card.memory = before + share * whole
            assert if_it_fits(work, card.device) is None
            steps.model.zero_grad()
            torch.ones((), requires_grad=True).backward()  # empties autograd's queue, as CUDA would
            gc.collect()
            assert card.used == before, share


def test_graphs_are_given_up_if_a_pair_fits_only_without_them(tmp_path):
    made, batches = random_model(tmp_path, PAIRS), ([0], [0])
    expected = Steps(made, CPU)
    expected.update(*batches)
    with stand_in() as card:
        steps = Steps(made, card.device, replay=True)
        card.memory = card.used + need(card, lambda: steps.update(*batches))
        card.memory -= 1
        del steps
        gc.collect()
        steps = Steps(made, card.device, replay=True)
        replays = card.replays
        steps.update(*batches)
        assert card.replays == replays == 1
        assert_close(steps.weights(), expected.weights())


def test_a_pair_that_does_not_fit_saves_the_last_step_and_says_what_to_lower(tmp_path, monkeypatch):
    options = CHARACTERS | {"pairs": PAIRS[:4], "gpu_ranks": [0], "optim": "adam"}
    with stand_in():
        expected = Checkpoint.load(train(tmp_path / "whole", **options, train_steps=2))
    update = Updater.update

    def squeezed(updater, *arguments):
        if updater.optimizer.training_step == 3:
            card.memory = card.used
        update(updater, *arguments)

    monkeypatch.setattr(Updater, "update", squeezed)
    with stand_in() as card, pytest.raises(SystemExit, match=r"one pair .* src_seq_length"):
        train(tmp_path / "cut", **options, train_steps=5)
    saved = Checkpoint.load(tmp_path / "cut/model_step_2.pt")
    np.testing.assert_equal(saved.weights, expected.weights)
    np.testing.assert_equal(saved.optimizer, expected.optimizer)


def test_an_optimiser_that_runs_out_half_way_is_not_offered_for_saving(tmp_path):
    with stand_in() as card:
        steps = Steps(random_model(tmp_path), card.device, "muon")
        sums = steps.gradients.add(steps.corpus, np.arange(1))
        gc.collect()
        card.memory = card.used + 1000
        with pytest.raises(UsageError, match="in the optimiser; lower hidden_size") as raised:
            steps.optimizer.step_if_finite(sums.sum(), 1)
    assert not isinstance(raised.value, OutOfMemoryError)


def test_a_model_that_does_not_fit_is_one_line(tmp_path):
    checkpoint, _ = random_model(tmp_path)
    with stand_in(memory=100):
        with pytest.raises(SystemExit, match="out of memory for the model"):
            train(tmp_path, **CHARACTERS, gpu_ranks=[0])
        with pytest.raises(OutOfMemoryError, match="does not fit on cuda:0"):
            Translator(checkpoint, TranslatorConfig(gpu=0))


def test_validation_halves_its_batch(tmp_path):
    checkpoint, corpus = random_model(tmp_path, PAIRS)
    validation = Validation(corpus, PAIRS, (), BatchSize(64), torch.float32)
    expected, _ = validation(checkpoint.build_model(), checkpoint)
    with stand_in() as card:
        model = checkpoint.build_model().to(card.device)
        card.memory = card.used + need(card, lambda: validation(model, checkpoint)) / 2
        found, _ = validation(model, checkpoint)
        assert found.loss == pytest.approx(expected.loss) and found.correct == expected.correct
        card.memory = card.used
        with pytest.raises(OutOfMemoryError, match="one pair of the validation corpus"):
            validation(model, checkpoint)


@pytest.mark.parametrize("search", [{}, {"random_sampling_topk": 5}], ids=["beam", "sampling"])
def test_translation_halves_its_batch(tmp_path, search):
    checkpoint, _ = random_model(tmp_path, **ARCHITECTURES["pa-nmt"])
    lines, prefixes = [source for source, _ in PAIRS[:16]], ["狗", "", "猫猫"] * 5

    def translator(gpu):
        config = TranslatorConfig(gpu=gpu, max_length=2, seed=1)
        loaded = Translator(checkpoint, config, SearchConfig(**search), warn=False)
        return lambda: [best.text for best in loaded.translate(lines, prefixes=prefixes)]

    with stand_in() as card:
        translate = translator(0)
        card.memory = need(card, translate) * 0.6 + card.used
        assert translate() == translator(-1)()
        card.memory = card.used + 1000
        with pytest.raises(OutOfMemoryError, match=r"one sentence of 5 tokens; lower beam_size"):
            translate()


def test_the_cpu_runs_out_too_and_other_errors_pass():
    assert if_it_fits(lambda: torch.empty(1 << 60, dtype=torch.uint8), CPU) is None
    assert if_it_fits(lambda: np.empty(1 << 60, dtype=np.uint8), CPU) is None
    with pytest.raises(RuntimeError, match="must match the size"):
        if_it_fits(lambda: torch.ones(2) + torch.ones(3), CPU)
