"""A linear layer that multiplies through `kernels`."""

from torch import Tensor, nn

from onmt_ext import kernels


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return kernels.linear(x, self.weight, self.bias)
