"""What ranks finished hypotheses beside their scores: Wu et al.'s penalties, and Gehrmann's."""

from torch import Tensor

from onmt_ext.config.translation import SearchConfig


def length_divisor(config: SearchConfig, length: int) -> float:
    """`length` counts `<s>` and `</s>`, as OpenNMT-py's does."""
    base = {"none": 1, "wu": (5 + length) / 6, "avg": length}[config.length_penalty]
    return base**config.alpha


def coverage_penalty(config: SearchConfig, coverage: Tensor) -> float:
    """`coverage` is (source,): the attention that each token has had, over all steps."""
    if config.coverage_penalty == "wu":
        return config.beta * -float(coverage.clamp(max=1).log().sum())
    return config.beta * float((coverage - 1).clamp(min=0).sum())
