"""PA-NMT's decoder, which is Bahdanau's RNNsearch: attention first, then the cell.

e_ij = v' tanh(W s_(i-1) + U h_j)
c_i  = sum_j softmax(e_i)_j h_j
s_i  = GRU(s_(i-1), [y_(i-1); c_i])
t_i  = maxout(O [y_(i-1); s_i; c_i])
"""

import torch
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.config.model import ModelConfig
from onmt_ext.kernels import linear
from onmt_ext.models.decoder import Decoder, Memory, State, Step
from onmt_ext.models.embeddings import Embeddings
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.linear import Linear


class RNNSearchDecoder(Decoder):
    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        size, context, width = config.dec_hid_size, config.enc_hid_size, embeddings.size
        super().__init__(embeddings, width)
        self.initial = Linear(context // 2 if config.encoder_type == "brnn" else context, size)
        self.query = Linear(size, size)  # W
        self.key = nn.Linear(context, size, bias=False)  # U
        self.v = nn.Linear(size, 1, bias=False)
        self.cell = nn.GRUCell(width + context, size)
        self.deep_output = nn.Linear(width + size + context, 2 * width)  # O

    def start(self, encoded: Encoded) -> tuple[State, Memory]:
        # s_0 comes from the backward encoder's state at the first word.
        summary = encoded.final[0][-1, :, None, -self.initial.in_features :]
        values = encoded.states
        if not self.training:  # a beam has far more steps than the source has words
            values = encoded.project(self._context_weight())
        keys = encoded.project(self.key.weight)
        memory = Memory(keys, kernels.for_padded_sums(values), encoded.padding)
        return (kernels.tanh(self.initial(summary)),), memory

    def embed(self, ids: Tensor) -> Tensor:
        """The token's share of the gates and of the deep output, side by side."""
        weight = kernels.joined(self._gate_columns()[0], self._output_columns()[0], dim=0)
        bias = kernels.joined(self.cell.bias_ih, self.deep_output.bias, dim=0)
        return linear(self.look_up(ids), weight, bias)

    def project_recurrent(self, state: State) -> State:
        (hidden,) = state
        return self.query(hidden), linear(hidden, self.cell.weight_hh, self.cell.bias_hh), hidden

    def step(self, token: Tensor, projected: State, memory: Memory) -> Step:
        queries, hidden_gates, hidden = projected
        scores = kernels.additive_scores(queries, memory.keys, self.v.weight)
        context, attention = memory.attend(scores)
        if self.training:
            context = linear(context, self._context_weight())

        widths = [3 * self.cell.hidden_size, self.deep_output.out_features]
        gates, pieces = torch.split(token + context, widths, -1)
        state = kernels.cell_update(gates, hidden_gates, hidden)
        pieces = pieces + linear(state[0], self._output_columns()[1])
        return Step(self.drop(torch.maximum(*pieces.chunk(2, -1))), attention, state)

    def _context_weight(self) -> Tensor:
        """For the context's share of the gates and of the deep output, side by side."""
        return kernels.joined(self._gate_columns()[1], self._output_columns()[2], dim=0)

    def _gate_columns(self) -> tuple[Tensor, ...]:
        """Those that read the token, and the context."""
        return kernels.split_columns(self.cell.weight_ih, self.output_size)

    def _output_columns(self) -> tuple[Tensor, ...]:
        """Those that read the token, the hidden state, and the context."""
        sizes = self.output_size, self.cell.hidden_size
        return kernels.split_columns(self.deep_output.weight, *sizes)
