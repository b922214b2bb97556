"""Consistency, token dropout, Muon, the linear schedule and the penalty on ending."""

import math
import re

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from onmt_ext import kernels
from onmt_ext.checkpoint import Checkpoint
from onmt_ext.kernels.muon import Muon
from onmt_ext.models.dropout import set_dropout, set_embedding_dropout
from onmt_ext.search import SearchConfig, Translator
from onmt_ext.training.loss import branch_losses
from onmt_ext.training.tensors import make_batch, mask_tokens
from tests.support import (
    CHARACTERS,
    POINTER,
    RNNSEARCH,
    TINY_TRANSFORMER,
    TRANSFORMER,
    log_of,
    random_model,
    toy_pairs,
    train,
)

BEST = CHARACTERS | TRANSFORMER | POINTER | {"optim": "muon", "weight_decay": 0.1}
BEST |= {"consistency": 1, "token_dropout": 0.1, "dropout": 0.1, "train_steps": 0}
BEST |= {"decay_method": "linear", "warmup_steps": 2}


def loss_of(logits, gold, objective, fused):
    generator = torch.nn.Linear(logits.size(1), logits.size(1), bias=False).double()
    torch.nn.init.eye_(generator.weight)
    if not fused:
        return kernels.generator_loss(logits, generator, gold, objective)
    with kernels.PackedWeights(torch.float64).active():
        return kernels.generator_loss(logits, generator, gold, objective)


@pytest.mark.parametrize("fused", [False, True])
def test_consistency_by_hand(fused):
    logits = torch.tensor([[0.5, 0.5], [0.8, 0.2]], dtype=torch.float64).log()
    losses = loss_of(logits, torch.tensor([0, 0]), kernels.Objective(consistency=3), fused)
    nll = -math.log(0.5 * 0.8)
    divergence = -0.3 * math.log(0.5 / 0.8) + 0.3 * math.log(0.5 / 0.2)
    assert losses.nll.item() == pytest.approx(nll / 2)
    assert losses.objective.item() == pytest.approx((nll + 3 * divergence) / 2)


def test_the_fused_gradient_of_consistency_equals_autograds():
    logits = torch.randn(8, 7, dtype=torch.float64, requires_grad=True)
    gold, objective = torch.tensor([1, kernels.IGNORED, 6, 0] * 2), kernels.Objective(0.1, 0.7)
    plain, fused = (loss_of(logits, gold, objective, fused).objective for fused in (False, True))
    assert_close(fused, plain)
    assert_close(*(torch.autograd.grad(loss, logits) for loss in (fused, plain)))


def test_token_dropout_hides_its_share_of_what_is_read(tmp_path):
    checkpoint, corpus = random_model(tmp_path, toy_pairs(2000), phonetic_decoder=True)
    clean, noisy = (
        make_batch(corpus, np.arange(2000), checkpoint.vocabs, torch.device("cpu")) for _ in "ab"
    )
    mask_tokens(noisy, checkpoint.vocabs, 0.25)
    assert torch.equal(noisy.gold, clean.gold) and (noisy.history[..., 0] == 2).all()
    assert (noisy.source[..., 0] == 3).float().mean() == pytest.approx(0.25, abs=0.02)
    assert (noisy.history != clean.history)[..., 1:].float().mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muons_first_update_is_near_the_gradients_polar_factor(shape):
    torch.manual_seed(0)
    weight = torch.ones(shape, requires_grad=True)
    weight.grad = 100 * torch.randn(shape)
    u, _, vh = torch.linalg.svd(weight.grad, full_matrices=False)
    Muon([weight], lr=0.5, weight_decay=0.2).step()
    update = (0.9 - weight.detach()) / (0.5 * 0.2 * 24**0.5)
    assert_close(u.T @ update @ vh.T, 0.92 * torch.eye(8), atol=0.26, rtol=0)  # 0.68 to 1.13


def test_the_linear_schedule_spans_the_epochs(tmp_path, capsys):
    options = BEST | {"train_epochs": 2, "batch_size": 50, "learning_rate": 0.08}
    last = train(tmp_path, **options, valid=toy_pairs(2), report_every=1)
    rates = [float(rate) for rate in re.findall(r"Step .* lr: ([\d.]+);", log_of(capsys))]
    assert last.name == "model_step_8.pt"
    assert rates == [0.04, 0.07, 0.06, 0.05, 0.04, 0.03, 0.02, 0.01]
    with pytest.raises(SystemExit, match=r"train_epochs is 2, but .* has had 2"):
        train(tmp_path, **options, valid=toy_pairs(2), train_from=str(last))


def test_a_run_with_all_of_them_resumes_exactly(tmp_path):
    options = BEST | {"train_epochs": 2, "save_checkpoint_steps": 5}
    whole = Checkpoint.load(train(tmp_path / "a", **options))
    train(tmp_path / "b", **options).unlink()
    (tmp_path / "b/model_step_10.pt").unlink()
    resumed = train(tmp_path / "b", **options, train_from=str(tmp_path / "b/model_step_5.pt"))
    assert_close(Checkpoint.load(resumed).weights, whole.weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_decay": 0.1}, "needs optim: muon"),
        ({"decay_method": "linear", "train_steps": 0}, "needs train_steps or train_epochs"),
        ({"token_dropout": 1}, "token_dropout must be below 1"),
        (TRANSFORMER | {"scale_embeddings": True}, "already scales"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        train(tmp_path, **options)


@pytest.mark.parametrize(("penalty", "ends"), [(0.4, True), (0.41, False)])
def test_the_end_penalty_by_hand(tmp_path, penalty, ends):
    """</s> has 0.6 and 狗 0.4 at every step, and log 1.5 is 0.405."""
    checkpoint, _ = random_model(tmp_path, [("犬", "狗")], spread=0.0)
    checkpoint.weights["generator.bias"][:] = torch.tensor([1e-20] * 3 + [0.6, 0.4]).log()
    search = SearchConfig(beam_size=1, end_penalty=penalty)
    ((best,),) = Translator(checkpoint, search=search).translate(["犬"])
    assert (best.text == "") == ends


@pytest.mark.parametrize("options", [{}, RNNSEARCH, TINY_TRANSFORMER], ids=["luong", "gru", "tr"])
@pytest.mark.parametrize("is_on", [True, False])
def test_only_embedding_dropout_zeroes_part_of_an_embeddings_gradient(tmp_path, options, is_on):
    """Dropout elsewhere hides whole paths, but never one coordinate of a token that occurs once."""
    checkpoint, corpus = random_model(tmp_path, [("犬猫鳥", "狗猫鸟")], spread=0.2, **options)
    model = checkpoint.build_model().train()
    set_dropout(model, 0.4)
    set_embedding_dropout(model, is_on)
    torch.manual_seed(1)
    batch = make_batch(corpus, np.arange(1), checkpoint.vocabs, torch.device("cpu"))
    branch_losses(model, batch)[0].objective.backward()
    for side in (model.encoder, model.decoder):
        assert (side.embeddings.words.weight.grad[4:] == 0).any() == is_on


def test_the_option_reaches_the_run_and_is_on_as_in_opennmt(tmp_path):
    def biases(name, **options):
        path = train(tmp_path / name, **CHARACTERS, dropout=0.5, **options)
        return Checkpoint.load(path).weights["generator.bias"].tolist()

    assert (
        biases("a") == biases("b", embedding_dropout=True) != biases("c", embedding_dropout=False)
    )
