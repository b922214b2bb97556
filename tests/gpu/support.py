"""A trainer's steps on any device, real or not, without the loop around them."""

from copy import deepcopy
from typing import get_args, get_type_hints

import numpy as np
import torch

from onmt_ext.config.training import OptimizerConfig
from onmt_ext.kernels import Objective
from onmt_ext.training.gradients import Gradients
from onmt_ext.training.optimizer import Optimizer
from onmt_ext.training.process_group import ProcessGroup
from onmt_ext.training.statistics import Statistics
from onmt_ext.training.updater import Draw, Updater

CPU = torch.device("cpu")
OPTIMISERS = get_args(get_type_hints(OptimizerConfig)["optim"])


class Steps:
    """`made` is what `random_model` gives."""

    def __init__(self, made, device, optim="sgd", replay=False, objective=None, **options):
        checkpoint, self.corpus = made
        self.model = checkpoint.build_model().to(device)
        config = OptimizerConfig(optim=optim, learning_rate=0.1, **options)
        self.optimizer = Optimizer(self.model, config)
        objective = objective or Objective()
        self.gradients = Gradients(self.model, checkpoint.vocabs, torch.float32, objective, replay)
        self.updater = Updater(self.gradients, self.optimizer, ProcessGroup(device), by_tokens=True)

    def update(self, *batches, dropout=0.0, seed=0):
        draws = [Draw(self.corpus, np.array(rows), seed) for rows in batches]
        self.updater.update(draws, (dropout, 0.0), lambda: False)

    def settle(self):
        self.updater.settle(statistics := Statistics())
        return statistics

    def weights(self):
        return deepcopy(self.model.weights())
