"""The arithmetic that models are written in, and the only place that knows devices.

By itself, every function here is plain PyTorch with plain autograd. Inside
`with PackedWeights(dtype).active():` the same calls use packed weights, that precision and
deferred gradients.
"""

from onmt_ext.kernels.activation import tanh
from onmt_ext.kernels.attention import additive_scores, dot_scores, for_padded_sums, weighted_sum
from onmt_ext.kernels.cells import cell_update
from onmt_ext.kernels.dropout import dropout
from onmt_ext.kernels.linear import joined, linear, split_columns, transposed
from onmt_ext.kernels.loss import IGNORED, Losses, Objective, generator_loss
from onmt_ext.kernels.matmul import cast
from onmt_ext.kernels.packing import PackedWeights, once
from onmt_ext.kernels.recurrent import run_rnn
from onmt_ext.kernels.topk import top_k

__all__ = [
    "IGNORED",
    "Losses",
    "Objective",
    "PackedWeights",
    "additive_scores",
    "cast",
    "cell_update",
    "dot_scores",
    "dropout",
    "for_padded_sums",
    "generator_loss",
    "joined",
    "linear",
    "once",
    "run_rnn",
    "split_columns",
    "tanh",
    "top_k",
    "transposed",
    "weighted_sum",
]
