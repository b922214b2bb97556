"""The radical paper's decoder, which is OpenNMT-py's: a cell, then global attention."""

import torch
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.config.model import ModelConfig
from onmt_ext.kernels import linear
from onmt_ext.models.decoder import Decoder, Memory, State, Step
from onmt_ext.models.embeddings import Embeddings
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.linear import Linear


class LuongAttention(nn.Module):
    def __init__(self, size: int, kind: str) -> None:
        super().__init__()
        self.kind = kind
        if kind == "general":
            self.bilinear = nn.Linear(size, size, bias=False)
        elif kind == "mlp":
            self.key = nn.Linear(size, size, bias=False)
            self.query = Linear(size, size)
            self.v = nn.Linear(size, 1, bias=False)
        self.output = nn.Linear(2 * size, size, bias=kind == "mlp")  # of [context; hidden]

    def keys(self, encoded: Encoded) -> Tensor:
        match self.kind:
            case "mlp":
                return encoded.project(self.key.weight)
            case "general":  # (W q) · h = q · (W' h), which is work for a sentence, not for a step
                keys = encoded.project(kernels.transposed(self.bilinear.weight))
            case _:
                keys = encoded.states
        return kernels.for_padded_sums(keys)

    def scores(self, hidden: Tensor, keys: Tensor) -> Tensor:
        if self.kind == "mlp":
            return kernels.additive_scores(self.query(hidden), keys, self.v.weight)
        return kernels.dot_scores(hidden, keys)


class LuongDecoder(Decoder):
    """The state is each layer's cell state in turn, then the last output if input feeding is on."""

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        size = config.dec_hid_size
        super().__init__(embeddings, size)
        self.input_feed = bool(config.input_feed)
        self.parts_per_layer = 2 if config.rnn_type == "LSTM" else 1
        cell = nn.LSTMCell if config.rnn_type == "LSTM" else nn.GRUCell
        inputs = [embeddings.size + size * self.input_feed, *[size] * (config.dec_layers - 1)]
        self.layers = [cell(width, size) for width in inputs]
        self.cells = nn.ModuleList(self.layers)
        self.attention = LuongAttention(size, config.global_attention)

    def start(self, encoded: Encoded) -> tuple[State, Memory]:
        layers = range(len(self.layers))
        state = tuple(part[layer].unsqueeze(1) for layer in layers for part in encoded.final)
        if self.input_feed:
            state += (torch.zeros_like(state[0]),)
        # W [context; hidden] has the attention's mean of W's share of each source state in it.
        values = encoded.project(self._context_and_hidden_columns()[0])
        keys = self.attention.keys(encoded)
        return state, Memory(keys, kernels.for_padded_sums(values), encoded.padding)

    def embed(self, ids: Tensor) -> Tensor:
        """The token's share of the first layer's gates."""
        return linear(self.look_up(ids), self._token_and_feed_columns()[0], self.layers[0].bias_ih)

    def project_recurrent(self, state: State) -> State:
        """For each layer, its recurrent gates and what its cell keeps; then a GRU's fed gates."""
        projected: State = ()
        fed_gates: State = ()
        for layer, cell in enumerate(self.layers):
            w_hh, b_hh = cell.weight_hh, cell.bias_hh
            hidden = state[layer * self.parts_per_layer]
            if layer == 0 and self.input_feed:
                w_feed = self._token_and_feed_columns()[1]
                if self.parts_per_layer == 1:
                    fed_gates = (linear(state[-1], w_feed),)
                else:  # an LSTM only ever adds the two
                    hidden = torch.cat([state[-1], hidden], -1)
                    w_hh = kernels.joined(w_feed, w_hh, dim=1)
            projected += (linear(hidden, w_hh, b_hh), state[(layer + 1) * self.parts_per_layer - 1])
        return projected + fed_gates

    def step(self, token: Tensor, projected: State, memory: Memory) -> Step:
        gates = token + projected[-1] if len(projected) % 2 else token
        state = kernels.cell_update(gates, *projected[:2])
        for layer, cell in enumerate(self.layers[1:], 1):
            gates = linear(self.drop(state[-self.parts_per_layer]), cell.weight_ih, cell.bias_ih)
            state += kernels.cell_update(gates, *projected[2 * layer : 2 * layer + 2])

        hidden = state[-self.parts_per_layer]  # (batch, beam, size)
        from_context, attention = memory.attend(self.attention.scores(hidden, memory.keys))
        w_hidden, bias = self._context_and_hidden_columns()[1], self.attention.output.bias
        output = from_context + linear(hidden, w_hidden, bias)
        output = self.drop(output if self.attention.kind == "mlp" else kernels.tanh(output))
        return Step(output, attention, (*state, output) if self.input_feed else state)

    def _token_and_feed_columns(self) -> tuple[Tensor, ...]:
        return kernels.split_columns(self.layers[0].weight_ih, self.embeddings.size)

    def _context_and_hidden_columns(self) -> tuple[Tensor, ...]:
        return kernels.split_columns(self.attention.output.weight, self.output_size)
