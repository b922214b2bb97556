"""The gradient of the joint loss on a batch, in bounded memory."""

from collections.abc import Hashable

import torch
from torch import Tensor

from onmt_ext import kernels
from onmt_ext.data.batches import Rows, split_to_fit
from onmt_ext.data.corpus import Corpus
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import OutOfMemoryError
from onmt_ext.kernels.cudnn import rnn_precision
from onmt_ext.kernels.graphs import Replayed, Tensors
from onmt_ext.kernels.memory import pass_tokens
from onmt_ext.log import logger
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.layout import Layout
from onmt_ext.models.model import Model
from onmt_ext.training.loss import branch_loss, reported_sums
from onmt_ext.training.tensors import Batch, make_batch, mask_tokens


class Gradients:
    def __init__(
        self,
        model: Model,
        vocabs: Vocabularies,
        dtype: torch.dtype,
        objective: kernels.Objective = kernels.Objective(),
        replay: bool = False,
        token_dropout: float = 0.0,
    ) -> None:
        """With `replay` the decoders run as CUDA graphs, so the gradients must never be freed."""
        self.model, self.vocabs, self.dtype, self.objective = model, vocabs, dtype, objective
        self.replays, self.token_dropout = replay, token_dropout
        self._replayed = Replayed(self._decode_padded, model.device) if replay else None
        self.most_tokens = pass_tokens(model, model.config.enc_hid_size, replay) // objective.passes
        self._in_hand = (0, 0)  # the pairs in the latest pass, and their tokens on the longer side

    def add(self, corpus: Corpus, rows: Rows, dropout_rates: Hashable = None) -> Tensor:
        """Add to each weight's gradient. Returns each branch's `reported_sums`: (branches, 2)."""
        sums = []
        for part in split_to_fit(corpus, rows, self.most_tokens):
            source, target = corpus.source.lengths[part], corpus.target.lengths[part] + 1
            self._in_hand = len(part), int(max(source.sum(), len(part) * target.max()))
            batch = make_batch(
                corpus, part, self.vocabs, self.model.device, self.replays, self.objective.passes
            )
            if self.token_dropout:
                mask_tokens(batch, self.vocabs, self.token_dropout)
            sums.append(self._pass(batch, dropout_rates))
        return torch.stack(sums).sum(0)

    def use_less_memory(self) -> None:
        """After `add` has run out of it, and so has left the gradients half made."""
        pairs, tokens = self._in_hand
        if self._replayed is not None:
            self._replayed.forget()
        if pairs > 1:
            self.most_tokens = max(1, min(self.most_tokens, tokens) // 2)
            logger.info(f"Out of memory: batches now go in parts of {self.most_tokens:,} tokens")
        elif self._replayed is not None:
            self._replayed = None
            logger.info("Out of memory: fast_gpu goes on without graphs")
        else:
            raise OutOfMemoryError(
                f"out of memory on {self.model.device} with one pair of {tokens} tokens; lower "
                "src_seq_length and tgt_seq_length, with the filtertoolong transform, or else "
                "hidden_size, layers or the vocabulary sizes"
            )

    def _pass(self, batch: Batch, dropout_rates: Hashable) -> Tensor:
        with kernels.PackedWeights(self.dtype).active():
            encoded = self.model.encoder(batch.source, batch.source_lengths)
        results = (encoded.states, *encoded.final)
        detached = (result.detach() for result in results)
        inputs = (batch.source, batch.history, batch.scored, batch.gold, encoded.padding, *detached)
        if self._replayed is None:
            sums, *grads = self._decode(encoded.layout, *inputs)
        else:
            sums, *grads = self._replayed(*inputs, settings=dropout_rates)
        if encoded.states.requires_grad:
            with rnn_precision(self.dtype, self.model.device):
                torch.autograd.backward(results, grads)
        return sums

    def _decode(
        self,
        layout: Layout,
        source: Tensor,
        histories: Tensor,
        scored: Tensor,
        golds: Tensor,
        padding: Tensor,
        *results: Tensor,
    ) -> Tensors:
        """The reported sums, then the gradient of each of the encoder's results."""
        leaves = [result.detach().requires_grad_() for result in results]
        encoded, sums = Encoded(leaves[0], padding, tuple(leaves[1:]), layout), []
        # Each branch goes backward before the next begins, so only one is ever in memory.
        for branch, history, gold in zip(self.model.branches, histories, golds, strict=True):
            with kernels.PackedWeights(self.dtype).active():
                losses = branch_loss(branch, encoded, source, history, scored, gold, self.objective)
            losses.objective.backward()
            sums.append(reported_sums(losses))
        grads = (torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves)
        return torch.stack(sums), *grads

    def _decode_padded(self, *inputs: Tensor) -> Tensors:
        batch, width, _ = inputs[0].shape  # of the source
        return self._decode(Layout(batch, width), *inputs)
