"""A training step on the stand-in: its results, its waits, its launches and its graphs."""

from contextlib import nullcontext
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext.data.batches import BatchSize, epoch_batches
from onmt_ext.kernels import Objective, PackedWeights, graphs, runtime
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.tensors import make_batch
from tests.architectures import ARCHITECTURES, assert_near, loss_and_gradients
from tests.gpu.installed import stand_in
from tests.gpu.support import CPU, OPTIMISERS, Steps
from tests.support import CHARACTERS, random_model, toy_pairs, train

SHORT = [("犬猫", "狗猫"), ("魚", "鱼")]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_replayed_pass_has_the_gradients_of_plain_autograd(tmp_path, name):
    with stand_in() as card:
        found = loss_and_gradients(tmp_path, name, torch.float32, torch.float32, "cuda", True)
        found = {name: tensor.cpu() for name, tensor in found.items()}
    assert (card.captures, card.replays) == (1, 2)
    assert_near(found, loss_and_gradients(tmp_path, name), 1e-4)


@pytest.mark.parametrize("replay", [False, True], ids=["default", "fast_gpu"])
@pytest.mark.parametrize("name", ["radical", "deep-gru", "pa-nmt", "pointer"])
def test_steps_never_wait_until_they_are_settled_and_then_once(tmp_path, name, replay):
    made = random_model(tmp_path, SHORT, **ARCHITECTURES[name])
    with stand_in() as card:
        steps = Steps(made, card.device, "adam", replay, Objective(0.1, 1.0))
        card.syncs.clear()
        for seed in range(3):
            steps.update([0, 1], dropout=0.3, seed=seed)
        assert card.syncs.total() == card.captures == replay, card.syncs
        card.syncs.clear()
        assert steps.settle().batches == 3
        assert card.syncs.total() == 1, card.syncs


@pytest.mark.parametrize(("fast", "waits"), [(False, 3), (True, 0)])
def test_the_whole_loop_waits_once_a_step_and_with_fast_gpu_not_at_all(tmp_path, fast, waits):
    def syncs(steps):
        options = CHARACTERS | {"gpu_ranks": [0], "fast_gpu": fast, "average_decay": 0.1}
        with stand_in() as card:
            train(tmp_path / str(steps), SHORT, **options, train_steps=steps)
        return card.syncs.total()

    assert syncs(5) - syncs(2) == waits


@pytest.mark.parametrize("kind", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("optim", OPTIMISERS)
def test_a_skipped_batch_moves_no_weight_and_no_running_mean(tmp_path, monkeypatch, optim, kind):
    made, add = random_model(tmp_path, SHORT), Gradients.add

    def poisoned(gradients, *arguments):
        sums = add(gradients, *arguments)
        gradients.model.generator.bias.grad[0] = torch.nan
        return sums

    with nullcontext() if kind == "cpu" else stand_in(kind):
        steps = Steps(made, CPU if kind == "cpu" else torch.device(kind, 0), optim)
        steps.update([1])
        before = steps.weights(), deepcopy(steps.optimizer.state_dict())
        monkeypatch.setattr(Gradients, "add", poisoned)
        steps.update([1])
        assert steps.settle().batches == 1
        np.testing.assert_equal((steps.weights(), steps.optimizer.state_dict()), before)


@pytest.mark.parametrize("optim", OPTIMISERS)
def test_an_optimiser_follows_the_cpu_with_one_wait_at_most(tmp_path, optim):
    made = random_model(tmp_path, SHORT)
    options = {"max_grad_norm": 0.1}
    expected = Steps(made, CPU, optim, **options)
    expected.update([0, 1])
    with stand_in(capability=(8, 0) if runtime.has_bf16(CPU) else (7, 5)) as card:
        steps = Steps(made, card.device, optim, **options)
        card.syncs.clear()
        steps.update([0, 1])
        assert card.syncs.total() == (optim not in ("sgd", "adam")), card.syncs
        assert_close(steps.weights(), expected.weights(), atol=2e-3, rtol=0)


def test_dividing_the_gradients_is_one_launch(tmp_path):
    made = random_model(tmp_path, SHORT, **ARCHITECTURES["pointer"])
    with stand_in() as card:
        steps = Steps(made, card.device, "muon")
        steps.update([0, 1])
        card.launches.clear()
        steps.optimizer.step_if_finite(torch.zeros((), device=card.device), normaliser=5)
    assert card.launches["_foreach_div_"] == 1
    assert card.launches["div_"] == card.launches["masked_fill_"] == 0


@pytest.mark.parametrize("rnn_type", ["LSTM", "GRU"])
def test_cudnn_a_layer_at_a_time_is_torchs_rnn_with_dropout_between(tmp_path, rnn_type):
    """Dropout of 1 leaves nothing to chance."""
    sizes = {"rnn_type": rnn_type, "enc_layers": 3, "dec_layers": 3}
    checkpoint, corpus = random_model(tmp_path, **sizes)

    def encoded(device, rate, packing):
        encoder = checkpoint.build_model().to(device).train().encoder
        encoder.rnn.dropout = rate
        batch = make_batch(corpus, np.arange(5), checkpoint.vocabs, device)
        with packing:
            result = encoder(batch.source, batch.source_lengths)
        return [tensor.cpu() for tensor in (result.states, *result.final)]

    for rate in (1e-12, 1.0):
        with stand_in() as card:
            found = encoded(card.device, rate, PackedWeights().active())
        assert card.launches["cudnn"] == 3 and card.is_reseeded
        assert_close(found, encoded(CPU, rate, nullcontext()))


@pytest.mark.parametrize("replay", [False, True], ids=["default", "fast_gpu"])
def test_a_batchs_dropout_follows_its_seed(tmp_path, replay):
    made = random_model(tmp_path, SHORT, **ARCHITECTURES["deep-gru"])
    with stand_in() as card:
        steps, losses = Steps(made, card.device, replay=replay), []
        for seed in (1, 2, 1):
            steps.model.load_weights(made[0].weights)
            steps.update([0, 1], dropout=0.5, seed=seed)
            losses.append(steps.settle().loss)
    assert losses[0] == losses[2] != losses[1]


@pytest.mark.parametrize(("dtype", "hosts"), [("bf16", True), ("bf16", False), ("fp32", True)])
def test_tf32_is_the_runs_own_before_and_after_bleu(tmp_path, monkeypatch, dtype, hosts):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", hosts)
    add, in_training = Gradients.add, []

    def watched(*arguments):
        card.cudnn_tf32.clear()
        sums = add(*arguments)
        in_training.append(set(card.cudnn_tf32))
        return sums

    monkeypatch.setattr(Gradients, "add", watched)
    options = {"valid_metrics": ["char_bleu"], "valid_steps": 1, "model_dtype": dtype}
    with stand_in() as card:
        train(tmp_path, SHORT, SHORT[1:], **CHARACTERS, **options, train_steps=2, gpu_ranks=[0])
    assert card.launches["topk"] and in_training == [{dtype == "bf16"}] * 2
    assert torch.backends.cudnn.allow_tf32 == hosts


def test_batches_of_other_sizes_share_a_graph_and_keep_their_own_gradients(tmp_path):
    made, objective = random_model(tmp_path, toy_pairs(20)), Objective(0.1, 1.0)
    batches = [range(17), range(20), range(2), range(1, 19), range(2, 4), range(3, 20)]
    expected = Steps(made, CPU, objective=objective)
    with stand_in() as card:
        steps = Steps(made, card.device, replay=True, objective=objective)
        for rows in batches:
            steps.update(rows)
            expected.update(rows)
        assert (card.captures, card.replays) == (2, 4)
        assert_close(steps.weights(), expected.weights())
        assert steps.settle().loss == pytest.approx(expected.settle().loss)
        steps.update(range(2), dropout=0.5)  # a graph has its rate built in
        assert card.replays == 4


def test_batches_of_tokens_come_in_few_shapes_whose_graphs_share_their_memory(tmp_path):
    rng = np.random.default_rng(0)
    targets = rng.lognormal(3, 0.6, 10_000).clip(1, 150)  # a median of 20 tokens
    sources = targets * rng.lognormal(0.3, 0.2, len(targets))
    pairs = [("犬" * int(s + 1), "狗" * int(t)) for s, t in zip(sources, targets, strict=True)]
    checkpoint, corpus = random_model(tmp_path, pairs)
    epochs = (epoch_batches(corpus, BatchSize(4096, "tokens"), 2000, 1, n) for n in range(10))
    batches = (make_batch(corpus, rows, checkpoint.vocabs, CPU, True) for e in epochs for rows in e)
    shapes = [(batch.source.shape, batch.history.shape) for batch in batches]

    with stand_in() as card:
        replayed = graphs.Replayed(lambda *inputs: tuple(-x for x in inputs), card.device)
        for pair in shapes:
            replayed(*(torch.ones(shape, device=card.device) for shape in pair))
        largest = sum(
            4 * max(shape.numel() for shape in side) for side in zip(*shapes, strict=True)
        )
        # Inputs and outputs. A buffer is under twice its need, and those before it add as much.
        assert card.used < 2 * 2 * 2 * largest
    assert card.captures <= 64 and card.replays > 0.9 * len(shapes)
