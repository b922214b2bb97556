"""`average_decay`: the model that is validated and saved trails the one in training."""

from dataclasses import dataclass

import torch

from onmt_ext.models.model import Model


@dataclass(frozen=True)
class MovingAverage:
    model: Model
    decay: float
    every: int

    @torch.no_grad()
    def update(self, trained: Model, step: int) -> None:
        if step % self.every == 0:
            share = max(self.decay, 9 / (step + 10))  # it forgets the first weights quickly
            torch._foreach_lerp_(list(self.model.parameters()), list(trained.parameters()), share)
