"""Stock's optimisers and schedules, with one more schedule; and the first weights."""

from argparse import Namespace
from types import SimpleNamespace
from typing import Any, Self

import torch
from onmt.utils import optimizers
from torch import nn

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import fuse_updates
from onmt_ext.models.model import Model

# The options that stock's builder reads.
OPTIMIZER_OPTIONS = frozenset(
    {
        "optim",
        "learning_rate",
        "max_grad_norm",
        "adam_beta1",
        "adam_beta2",
        "adagrad_accumulator_init",
        "decay_method",
        "learning_rate_decay",
        "start_decay_steps",
        "decay_steps",
        "warmup_steps",
    }
)


class Optimizer(optimizers.Optimizer):
    """Adds `decay_method: plateau`, which lowers the rate whenever validation stalls."""

    _plateau_decay = 1.0
    _plateau_scale = 1.0

    @classmethod
    def build(cls, model: Model, options: Namespace, checkpoint: Checkpoint | None) -> Self:
        saved = None
        if checkpoint is not None and checkpoint.optimizer is not None:
            saved = {"opt": options, "optim": dict(checkpoint.optimizer)}
        optimizer = cls.from_opt(
            SimpleNamespace(parameters=model.ordered_parameters), options, saved
        )
        if options.decay_method == "plateau":
            optimizer._plateau_decay = options.learning_rate_decay
        fuse_updates(optimizer._optimizer)
        return optimizer

    def learning_rate(self) -> float:
        return super().learning_rate() * self._plateau_scale

    def validation_stalled(self) -> None:
        self._plateau_scale *= self._plateau_decay

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"plateau_scale": self._plateau_scale}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._plateau_scale = state_dict.get("plateau_scale", 1.0)


@torch.no_grad()
def initialise(model: Model, uniform: float, glorot: bool, glorot_normal: bool) -> None:
    """As in stock, a `param_init` other than 0 wins over `param_init_glorot`."""
    if not (uniform or glorot or glorot_normal):
        raise UsageError("with param_init: 0, set param_init_glorot or param_init_glorot_normal")
    for weight in model.parameters():
        if uniform and not glorot_normal:
            weight.uniform_(-uniform, uniform)
        elif weight.dim() == 1:
            weight.zero_()
        else:
            (nn.init.xavier_normal_ if glorot_normal else nn.init.xavier_uniform_)(weight)
