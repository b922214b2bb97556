"""OpenNMT-py's embeddings, with a width for each source feature."""

import warnings
from collections.abc import Sequence

import torch
from onmt.modules import Embeddings
from onmt.modules.embeddings import PositionalEncoding
from torch import Tensor, nn

from onmt_ext.models.linear import Linear
from onmt_ext.vocab import PAD, Vocab


class Scale(nn.Module):
    """By √width, so that a token is not drowned by the first layer's output."""

    factor: Tensor  # saved, so that stock refuses the checkpoint and does not run without it

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("factor", torch.tensor([width**0.5]))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor


def build_embeddings(
    vocab: Vocab,
    width: int,
    features: Sequence[Vocab] = (),
    feature_widths: Sequence[int] = (),
    merge: str = "concat",
    positions: str | None = None,
    scaled: bool = False,
) -> Embeddings:
    """Embeddings without dropout, which their owners apply. `positions` is a kind of sinusoid."""
    with warnings.catch_warnings(action="ignore"):  # about the width options that we override
        embeddings = Embeddings(
            word_vec_size=width,
            word_vocab_size=len(vocab),
            word_padding_idx=vocab[PAD],
            feat_merge=merge,
            feat_vocab_sizes=[len(feature) for feature in features],
            feat_padding_idx=[feature[PAD] for feature in features],
        )
    # Stock gives every feature the same width, so the layers that depend on it are made again.
    for index, (feature, size) in enumerate(zip(features, feature_widths, strict=True), 1):
        embeddings.emb_luts[index] = nn.Embedding(len(feature), size, feature[PAD])
    joined_width = width + sum(feature_widths)
    if merge == "concat":
        embeddings.embedding_size = joined_width
    elif merge == "mlp" and features:
        embeddings.make_embedding.mlp[0] = Linear(joined_width, width)
    if positions:
        embeddings.position_encoding = True
        embeddings.make_embedding.pe = PositionalEncoding(embeddings.embedding_size, positions)
    if scaled:
        embeddings.make_embedding.scale = Scale(width)
    return embeddings
