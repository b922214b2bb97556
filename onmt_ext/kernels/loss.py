"""The generator and the cross-entropy, fused."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from onmt_ext.kernels.linear import weight_matmul
from onmt_ext.kernels.packing import active_packing
from onmt_ext.kernels.runtime import cache_blocks

IGNORED = -1  # a gold id that counts for nothing


class Objective(NamedTuple):
    smoothing: float = 0.0
    consistency: float = 0.0  # R-Drop: the weight of KL(p, q) + KL(q, p) between two passes

    @property
    def passes(self) -> int:
        """How many times a batch holds each sentence, one whole pass after the other."""
        return 2 if self.consistency else 1


class Losses(NamedTuple):
    """Sums over tokens, as a mean over passes."""

    objective: Tensor  # differentiable
    nll: Tensor  # the plain loss, for perplexity
    correct: Tensor


def generator_loss(
    outputs: Tensor,
    generator: nn.Linear,
    gold: Tensor,
    objective: Objective = Objective(),
    revise: Callable[[Tensor], Tensor] = lambda logits: logits,
) -> Losses:
    """Score decoder outputs (tokens, size) against gold ids (tokens,)."""
    if (packed := active_packing()) is None:
        sums = _plain_sums(revise(generator(outputs)), gold, objective)
    else:
        logits = weight_matmul(generator.weight, generator.bias, packed.dtype, widen=False)(outputs)
        sums = _CrossEntropy.apply(revise(logits), gold, objective, outputs.dtype)
    return Losses(*(total / objective.passes for total in sums))


def _plain_sums(logits: Tensor, gold: Tensor, objective: Objective) -> tuple[Tensor, ...]:
    loss = partial(F.cross_entropy, target=gold, reduction="sum", ignore_index=IGNORED)
    total = loss(logits, label_smoothing=objective.smoothing)
    if objective.consistency:
        p, q = logits[gold != IGNORED].log_softmax(1).chunk(2)
        total = total + objective.consistency * ((p.exp() - q.exp()) * (p - q)).sum()
    return total, loss(logits.detach()), (logits.argmax(1) == gold).sum()


class _CrossEntropy(torch.autograd.Function):
    """Overwrites the logits with their gradient, so only one (tokens, vocab) tensor exists."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, gold: Tensor, objective: Objective, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor, Tensor]:
        smoothing, consistency = objective
        logits = logits.detach().unflatten(0, (objective.passes, -1))
        passes, tokens, vocab = logits.shape
        counted = (gold != IGNORED).view(passes, tokens, 1)
        gold = gold.clamp(min=0).view(passes, tokens, 1)
        gold_logits = logits.gather(2, gold).to(dtype)
        mean_logits = logits.mean(2, keepdim=True).to(dtype) if smoothing else gold_logits
        top_logits, top_probs, mean_gaps = (torch.zeros_like(gold_logits) for _ in range(3))
        gold_mass = torch.full_like(gold_logits, smoothing - 1)
        for block in cache_blocks(tokens, passes * vocab, logits.device):
            scores = logits[:, block].to(dtype)
            probs = scores.softmax(2)
            top_logits[:, block] = scores.amax(2, keepdim=True)
            top_probs[:, block] = probs.amax(2, keepdim=True)
            if consistency:
                mean_gaps[:, block] = _add_divergence_gradient(scores, probs, consistency)
            if smoothing:
                probs -= smoothing / vocab
            logits[:, block] = probs.scatter_add_(2, gold[:, block], gold_mass[:, block])
        # Any token gives log Z. The likeliest one's probability cannot underflow.
        log_z = top_logits - top_probs.log()
        nll = ((log_z - gold_logits) * counted).sum()
        others = ((smoothing * (log_z - mean_logits) + consistency * mean_gaps) * counted).sum()
        correct = ((gold_logits == top_logits) & counted).sum()
        ctx.gradient, ctx.counted = logits, counted
        ctx.mark_non_differentiable(nll, correct)
        return (1 - smoothing) * nll + others, nll, correct

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, ctx.gradient = ctx.gradient, None
        gradient.mul_((grads[0] * ctx.counted).to(gradient.dtype))
        return gradient.flatten(0, 1), None, None, None


def _add_divergence_gradient(scores: Tensor, probs: Tensor, weight: float) -> Tensor:
    """Add it to `probs`, (2, tokens, vocab). Returns each pass's mean gap, (2, tokens, 1).

    A gap is a pass's logit less the other's. The two means add up to KL(p, q) + KL(q, p), whose
    gradient for the first pass is `p (gap - mean gap) + p - q`.
    """
    gradient = (scores - scores.flip(0)).mul_(probs)
    mean_gaps = gradient.sum(2, keepdim=True)
    gradient.addcmul_(probs, 1 - mean_gaps).sub_(probs.flip(0))
    probs.add_(gradient, alpha=weight)
    return mean_gaps
