"""Tiny models of every kind, and their gradients by plain autograd or as the trainer has them."""

import numpy as np
import torch

from onmt_ext.kernels import Objective
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.loss import branch_losses, reported_sums
from onmt_ext.training.tensors import make_batch
from tests.support import POINTER, RNNSEARCH, TINY_TRANSFORMER, random_model, toy_pairs

ARCHITECTURES = {
    "radical": {},
    "no-feed": {"input_feed": 0, "global_attention": "dot", "feat_merge": "sum"},
    "deep-gru": {"rnn_type": "GRU", "enc_layers": 2, "dec_layers": 2, "global_attention": "mlp"},
    "one-way": {"encoder_type": "rnn", "feat_merge": "mlp", "bridge": True},
    "tied": {"tgt_word_vec_size": 12, "share_decoder_embeddings": True},
    "luong-phonetic": {"phonetic_decoder": True, "global_attention": "dot"},
    "pa-nmt": RNNSEARCH | {"phonetic_decoder": True, "enc_hid_size": 20},
    "transformer": TINY_TRANSFORMER | {"phonetic_decoder": True, "add_ffnbias": True},
    "pointer": TINY_TRANSFORMER | POINTER,
    "luong-pointer": {"pointer": True, "scale_embeddings": True, "phonetic_decoder": True},
}
OBJECTIVE = Objective(smoothing=0.1)
# One long pair, so that the scan is long enough for the backward weights to be packed too.
PAIRS = [*toy_pairs(12), ("犬猫" * 10, "狗猫" * 10)]


def loss_and_gradients(folder, name, dtype=torch.float64, packing=None, device="cpu", replay=False):
    """By plain autograd, or as the trainer has them with a packing of this dtype."""
    checkpoint, corpus = random_model(folder, PAIRS, spread=0.3, **ARCHITECTURES[name])
    model, rows = checkpoint.build_model().to(device, dtype), np.arange(len(PAIRS))
    if packing is None:
        batch = make_batch(corpus, rows, checkpoint.vocabs, torch.device(device))
        losses = branch_losses(model, batch, OBJECTIVE)
        sum(loss.objective for loss in losses).backward()
        sums = torch.stack(list(map(reported_sums, losses)))
    else:
        gradients = Gradients(model, checkpoint.vocabs, packing, OBJECTIVE, replay=replay)
        for _ in range(3 if replay else 1):  # called, recorded, replayed
            model.zero_grad(set_to_none=not replay)
            sums = gradients.add(corpus, rows)
    results = {name: weight.grad for name, weight in model.named_parameters()}
    return results | {"nll": sums[:, 0], "correct": sums[:, 1]}


def assert_near(actual, expected, tolerance):
    """Each tensor is within a share of its own norm."""
    for name, value in expected.items():
        if not name.startswith("correct"):  # a count, which a near tie can change
            assert (actual[name].cpu() - value).norm() <= tolerance * value.norm(), name
