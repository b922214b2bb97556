"""Random sampling: `beam_size` independent draws for each sentence, ranked as a beam's are."""

import numpy as np
import torch
from torch import Tensor

from onmt_ext.kernels.runtime import to_device
from onmt_ext.search.beam import BeamSearch
from onmt_ext.search.hypotheses import FinishedHypotheses
from onmt_ext.search.scorer import SourceBatch


class Sampling(BeamSearch):
    def _continue(
        self, totals: Tensor, scores: Tensor, source: SourceBatch, live: list[int], length: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        config, (batch, beam, vocab) = self.config, scores.shape
        width = (
            min(config.random_sampling_topk, vocab) if config.random_sampling_topk > 0 else vocab
        )
        if config.random_sampling_temp == 0:
            best, tokens = scores.topk(1)
        else:
            best, tokens = (scores / config.random_sampling_temp).topk(width)
        mass = best.softmax(-1).nan_to_num_().cumsum(-1)  # (batch, beam, width), likeliest first
        limit = mass[..., -1:]
        if config.random_sampling_topp > 0:  # up to the token that reaches p of the whole
            whole = (scores / (config.random_sampling_temp or 1)).logsumexp(-1, keepdim=True)
            reached = (best - whole).exp().cumsum(-1) >= config.random_sampling_topp
            limit = torch.where(reached, mass, limit).amin(-1, keepdim=True)

        # Each sentence has its own random numbers, so its batch mates do not matter.
        generators = (np.random.default_rng([*source.seeds[index], length]) for index in live)
        draws = np.stack([1 - generator.random(config.beam_size) for generator in generators])
        shares = to_device(torch.from_numpy(draws).to(scores.dtype), scores.device)
        # At the first step, one hypothesis takes all of a sentence's draws.
        chosen = torch.searchsorted(mass, shares.view(batch, beam, -1) * limit)
        totals = (totals.unsqueeze(2) + best.gather(2, chosen)).flatten(1)
        parents = torch.arange(batch * beam, device=scores.device).view(batch, beam)
        return totals, parents.expand_as(totals), tokens.gather(2, chosen).flatten(1)

    def _has_enough(self, finished: FinishedHypotheses) -> bool:
        return False  # every draw runs to its end
