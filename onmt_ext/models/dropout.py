"""Dropout whose rate the trainer sets, and can change on a schedule."""

from torch import Tensor, nn

from onmt_ext import kernels


class Dropout(nn.Module):
    def __init__(self, of_attention: bool = False) -> None:
        super().__init__()
        self.of_attention = of_attention
        self.rate = 0.0

    def forward(self, x: Tensor) -> Tensor:
        return kernels.dropout(x, self.rate, self.training)


class EmbeddingDropout(Dropout):
    """OpenNMT-py has it. The Lua OpenNMT of the radical paper had not."""

    is_on = True

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) if self.is_on else x


def set_embedding_dropout(model: nn.Module, is_on: bool) -> None:
    for module in model.modules():
        if isinstance(module, EmbeddingDropout):
            module.is_on = is_on


def set_dropout(model: nn.Module, rate: float, attention_rate: float = 0.0) -> None:
    for module in model.modules():
        if isinstance(module, Dropout):
            module.rate = attention_rate if module.of_attention else rate
        elif isinstance(module, nn.RNNBase) and module.num_layers > 1:  # it acts between layers
            module.dropout = rate
