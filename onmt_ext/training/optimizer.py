"""Stock's optimisers and schedules, with ours added."""

from argparse import Namespace
from types import SimpleNamespace
from typing import Any, Self

import torch
from onmt.utils import optimizers
from torch import Tensor, nn
from torch.optim import AdamW

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.errors import UsageError
from onmt_ext.kernels.muon import Muon
from onmt_ext.kernels.updates import condition_step, fuse_updates
from onmt_ext.models.model import Model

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
        "weight_decay",
    }
)


class Optimizer(optimizers.Optimizer):
    """Adds `plateau`, which lowers the rate when validation stalls, and `linear`, down to 0."""

    share_done = 0.0  # of the run, which the trainer keeps up to date
    _linear_warmup = 0  # steps
    _plateau_decay = 1.0
    _plateau_scale = 1.0
    _norm_limit = 0.0  # we clip, since we need the norm anyway

    @classmethod
    def build(cls, model: Model, options: Namespace, checkpoint: Checkpoint | None) -> Self:
        if options.optim == "muon":
            inner = _muon_and_adam(model, options)
        else:
            weights = SimpleNamespace(parameters=model.ordered_parameters)
            inner = optimizers.build_torch_optimizer(weights, options)
        optimizer = cls(
            inner, options.learning_rate, optimizers.make_learning_rate_decay_fn(options)
        )
        if checkpoint is not None and checkpoint.optimizer and options.reset_optim != "all":
            optimizer._resume(checkpoint.optimizer, with_states=options.reset_optim != "states")
        optimizer._norm_limit = options.max_grad_norm
        if options.decay_method == "plateau":
            optimizer._plateau_decay = options.learning_rate_decay
        elif options.decay_method == "linear":
            optimizer._linear_warmup = options.warmup_steps
        if options.optim == "muon":
            inner.optimizers = list(map(fuse_updates, inner.optimizers))
        else:
            optimizer._optimizer = fuse_updates(inner)
        return optimizer

    def _resume(self, saved: dict[str, Any], with_states: bool) -> None:
        try:
            self.load_state_dict(
                {k: v for k, v in saved.items() if with_states or k != "optimizer"}
            )
        except (KeyError, ValueError, TypeError, AssertionError):
            raise UsageError(
                "the saved optimiser is of another kind or has other weights frozen; "
                "set reset_optim: states"
            ) from None

    def gradients(self) -> list[Tensor]:
        groups = self._optimizer.param_groups
        return [w.grad for group in groups for w in group["params"] if w.grad is not None]

    @property
    def last_rate(self) -> float:
        return self._optimizer.param_groups[0]["lr"]

    def clear_gradients(self, keep_memory: bool) -> None:
        self._optimizer.zero_grad(set_to_none=not keep_memory)

    def step_if_finite(self, loss: Tensor, normaliser: int) -> Tensor:
        """Normalise, clip and update, if the loss and its gradient are finite. Returns whether."""
        grads = self.gradients()
        norm = torch.stack(torch._foreach_norm(grads)).norm()
        is_finite = loss.isfinite() & norm.isfinite()
        divisor = (norm / (self._norm_limit or torch.inf)).clamp(min=normaliser)
        condition_step(self._optimizer, grads, divisor, is_finite)
        self.step()
        return is_finite

    def take_back_step(self) -> None:
        self._training_step -= 1
        self._decay_step -= 1

    def learning_rate(self) -> float:
        rate = super().learning_rate() * self._plateau_scale
        if self._linear_warmup:
            rate *= min(self._decay_step / self._linear_warmup, 1 - self.share_done)
        return rate

    def validation_stalled(self) -> None:
        self._plateau_scale *= self._plateau_decay

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"plateau_scale": self._plateau_scale}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._plateau_scale = state_dict.get("plateau_scale", 1.0)


def _muon_and_adam(model: Model, options: Namespace) -> optimizers.MultipleOptimizer:
    """Muon takes the layers' matrices. Adam takes tables of tokens, and vectors without decay."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    tables |= {branch.generator.weight for branch in model.branches}
    weights = [weight for weight in model.ordered_parameters() if weight.requires_grad]
    vectors = {weight for weight in weights if weight.squeeze().dim() < 2} - tables
    groups = [
        {"params": [w for w in weights if w in tables], "weight_decay": options.weight_decay},
        {"params": [w for w in weights if w in vectors], "weight_decay": 0},
    ]
    matrices = (w for w in weights if w not in tables and w not in vectors)
    rate, betas = options.learning_rate, (options.adam_beta1, options.adam_beta2)
    muon, adam = Muon(matrices, rate, options.weight_decay), AdamW(groups, rate, betas)
    return optimizers.MultipleOptimizer([muon, adam])
