"""The optimiser of a run: torch's, with a schedule, clipping, and a state that resumes it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from onmt_ext.compat.pickles import map_leaves
from onmt_ext.config.training import OptimizerConfig
from onmt_ext.errors import UsageError
from onmt_ext.kernels.adafactor import Adafactor
from onmt_ext.kernels.memory import out_of_memory_as
from onmt_ext.kernels.muon import Muon
from onmt_ext.kernels.updates import fuse_updates, step_if
from onmt_ext.models.model import Model
from onmt_ext.training.schedules import rate_factor

_SETTINGS = ("betas", "weight_decay")  # which are the options' to give, and not the saved state's
_NO_ROOM = (
    "out of memory in the optimiser; lower hidden_size, layers or the vocabulary sizes, or use "
    "optim: sgd, which keeps no state"
)


class Optimizer:
    def __init__(
        self, model: Model, config: OptimizerConfig, saved: dict[str, Any] | None = None
    ) -> None:
        """`saved` is a `state_dict`, with or without the running means under `optimizer`."""
        self.config, self._width = config, model.config.dec_hid_size
        self.training_step = self._decay_step = 1  # the next one
        self.share_done = 0.0  # of the run, which the trainer keeps up to date
        self._plateau_scale = 1.0
        self._parts = _optimizers(model, config)
        if saved:
            self._resume(saved)
        self._parts = list(map(fuse_updates, self._parts))
        self._groups = [group for part in self._parts for group in part.param_groups]

    def gradients(self) -> list[Tensor]:
        return [w.grad for group in self._groups for w in group["params"] if w.grad is not None]

    def clear_gradients(self, keep_memory: bool) -> None:
        for part in self._parts:
            part.zero_grad(set_to_none=not keep_memory)

    def learning_rate(self) -> float:
        """That of the next step."""
        factor = rate_factor(self.config, self._decay_step, self.share_done, self._width)
        return self.config.learning_rate * factor * self._plateau_scale

    @property
    def last_rate(self) -> float:
        return self._groups[0]["lr"]

    def step_if_finite(self, loss: Tensor, normaliser: int) -> Tensor:
        """Normalise, clip and update, if the loss and its gradient are finite. Returns whether."""
        grads, rate = self.gradients(), self.learning_rate()
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(grads)))
        is_finite = loss.isfinite() & norm.isfinite()
        divisor = (norm / (self.config.max_grad_norm or torch.inf)).clamp(min=normaliser)
        for group in self._groups:
            group["lr"] = rate
        # Not an OutOfMemoryError, since half of the weights may have moved.
        with out_of_memory_as(UsageError, _NO_ROOM):
            step_if(is_finite, self._parts, grads, divisor)
        self._count(1)
        return is_finite

    def take_back_step(self) -> None:
        self._count(-1)

    def validation_stalled(self) -> None:
        if self.config.decay_method == "plateau":
            self._plateau_scale *= self.config.learning_rate_decay

    def state_dict(self) -> dict[str, Any]:
        """In OpenNMT-py's layout, with arrays for tensors."""
        states = [part.state_dict() for part in self._parts]
        arrays = map_leaves(lambda tensor: tensor.cpu().numpy(), Tensor, states)
        return {
            "training_step": self.training_step,
            "decay_step": self._decay_step,
            "optimizer": arrays if len(arrays) > 1 else arrays[0],
            "plateau_scale": self._plateau_scale,
        }

    def _count(self, steps: int) -> None:
        self.training_step += steps
        self._decay_step += steps

    def _resume(self, saved: dict[str, Any]) -> None:
        self.training_step, self._decay_step = saved["training_step"], saved.get("decay_step", 1)
        if self.config.decay_method == "plateau":
            self._plateau_scale = saved.get("plateau_scale", 1.0)
        if (states := map_leaves(torch.tensor, np.ndarray, saved.get("optimizer"))) is None:
            return
        try:
            states = states if isinstance(states, list) else [states]
            for part, state in zip(self._parts, states, strict=True):
                settings = [{k: g[k] for k in _SETTINGS if k in g} for g in part.param_groups]
                part.load_state_dict(state)
                for group, ours in zip(part.param_groups, settings, strict=True):
                    group.update(ours)
        except (KeyError, ValueError, TypeError):
            raise UsageError(
                "the saved optimiser is of another kind or has other weights frozen; "
                "set reset_optim: states"
            ) from None


def _optimizers(model: Model, config: OptimizerConfig) -> list[optim.Optimizer]:
    weights = [weight for weight in model.ordered_parameters() if weight.requires_grad]
    rate, betas = config.learning_rate, (config.adam_beta1, config.adam_beta2)
    match config.optim:
        case "sgd":
            return [optim.SGD(weights, rate)]
        case "adagrad":
            start = config.adagrad_accumulator_init
            return [optim.Adagrad(weights, rate, initial_accumulator_value=start)]
        case "adadelta":
            return [optim.Adadelta(weights, rate)]
        case "adafactor":
            return [Adafactor(weights, rate)]
        case "adam":
            return [optim.Adam(weights, rate, betas)]
        case "muon":  # for the layers' matrices. Adam takes tables, and vectors without decay
            tables = {m.weight for m in model.modules() if isinstance(m, nn.Embedding)}
            tables |= {branch.generator.weight for branch in model.branches}
            vectors = {weight for weight in weights if weight.squeeze().dim() < 2} - tables
            matrices = (w for w in weights if w not in tables and w not in vectors)
            groups = [
                {"params": [w for w in weights if w in kind], "weight_decay": decay}
                for kind, decay in ((tables, config.weight_decay), (vectors, 0))
            ]
            return [Muon(matrices, rate, config.weight_decay), optim.AdamW(groups, rate, betas)]
