"""Stock's pre-norm Transformer, with its weights' names, as a pure step over `kernels`.

Stock's decoder keeps its cache on the module and a copy of the memory for each hypothesis.
"""

import torch
from onmt.modules import Embeddings
from onmt.modules.position_ffn import ACTIVATION_FUNCTIONS
from onmt.modules.rmsnorm import RMSNorm
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import to_device
from onmt_ext.models.config import ModelConfig
from onmt_ext.models.decoder import Decoder, Memory, State, Step
from onmt_ext.models.dropout import Dropout
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.layout import Layout
from onmt_ext.models.linear import Linear
from onmt_ext.models.multi_head import SelfAttention, SourceAttention

NORMS = {"standard": nn.LayerNorm, "rms": RMSNorm}


def _norm(config: ModelConfig) -> nn.Module:
    return NORMS[config.layer_norm](config.dec_hid_size, eps=config.norm_eps)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size, inner, bias = config.dec_hid_size, config.transformer_ff, config.add_ffnbias
        self.w_1 = Linear(size, inner, bias)
        self.w_2 = Linear(inner, size, bias)
        self.layer_norm = _norm(config)
        gated = config.pos_ffn_activation_fn in ("silu", "gated-gelu")
        self.w_3 = Linear(size, inner, bias) if gated else None
        self.activation = ACTIVATION_FUNCTIONS[config.pos_ffn_activation_fn]
        self.drop = Dropout()

    def forward(self, x: Tensor) -> Tensor:
        normed = self.layer_norm(x)
        inner = self.activation(self.w_1(normed))
        if self.w_3 is not None:
            inner = inner * self.w_3(normed)
        return x + self.drop(self.w_2(self.drop(inner)))


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attn = SelfAttention(config)
        self.feed_forward = FeedForward(config)
        self.layer_norm = _norm(config)
        self.drop = Dropout()

    def forward(self, x: Tensor, padding: Tensor, layout: Layout) -> Tensor:
        attended, _ = self.self_attn(self.layer_norm(x), padding, layout=layout)  # (tokens, size)
        return self.feed_forward(x + self.drop(attended))


class TransformerEncoder(nn.Module):
    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        if embeddings.embedding_size != config.enc_hid_size:
            raise UsageError(
                f"a Transformer's source embedding, with its features, must be as wide as "
                f"hidden_size, {config.enc_hid_size}, and not {embeddings.embedding_size}; "
                "set src_word_vec_size and feat_vec_size, or feat_merge: sum"
            )
        self.embeddings = embeddings
        self.transformer = nn.ModuleList(EncoderLayer(config) for _ in range(config.enc_layers))
        self.layer_norm = _norm(config)
        self.drop = Dropout()

    def forward(self, source: Tensor, lengths: Tensor) -> Encoded:
        batch, width, _ = source.shape
        positions = (torch.arange(width) < lengths[:, None]).flatten().nonzero()[:, 0]
        is_full = len(positions) == batch * width
        layout = Layout(batch, width, None if is_full else to_device(positions, source.device))
        x = self.drop(layout.unpad(self.embeddings(source)))  # (tokens, size)
        padding = layout.mask(x)
        for layer in self.transformer:
            x = layer(x, padding.unsqueeze(1), layout)
        return Encoded(layout.pad(self.layer_norm(x)), padding, (), layout)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attn = SelfAttention(config)
        self.feed_forward = FeedForward(config)
        self.layer_norm_1 = _norm(config)
        self.context_attn = SourceAttention(config)
        self.layer_norm_2 = _norm(config)
        self.drop = Dropout()

    def forward(self, x: Tensor, past: State, memory: Memory, future: Tensor | None) -> Step:
        """`x` is (batch, beam, new positions, size), and `past` the earlier keys and values."""
        attended, seen = self.self_attn(self.layer_norm_1(x), future, past)
        x = x + self.drop(attended)
        # Beam and position make one axis of queries, so that hypotheses share the memory.
        attended, weights = self.context_attn(self.layer_norm_2(x).flatten(1, 2), memory)
        return Step(self.feed_forward(x + self.drop(attended.view_as(x))), weights, seen)


class TransformerDecoder(Decoder):
    """The state is each layer's keys and values so far: (batch, beam, heads, steps, head size).

    The memory's keys and values are (batch, layers, heads, source, head size).
    """

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__(embeddings, config.dec_hid_size)
        self.layer_norm = _norm(config)
        self.layers = [DecoderLayer(config) for _ in range(config.dec_layers)]
        self.transformer_layers = nn.ModuleList(self.layers)

    def start(self, encoded: Encoded) -> tuple[State, Memory]:
        states, layout = encoded.layout.unpad(encoded.states), encoded.layout
        pairs = [layer.context_attn.keys_and_values(states, layout) for layer in self.layers]
        # Stacked with the layers first, so that each layer's slice is contiguous.
        keys, values = (torch.stack(part).transpose(0, 1) for part in zip(*pairs, strict=True))
        return (), Memory(keys, values, encoded.padding.unsqueeze(1))

    def read(self, ids: Tensor) -> Tensor:
        if self.embeddings.position_encoding:  # which waits for the step, to know the position
            return self.embeddings.word_lut(ids)
        return self.embeddings(ids.unsqueeze(2))

    def step(self, token: Tensor, recalled: State, memory: Memory) -> Step:
        output, attention, state = self._advance(token.unsqueeze(2), recalled, memory)
        return Step(output.squeeze(2), kernels.cast(attention.mean(1), output.dtype), state)

    def forward(self, history: Tensor, encoded: Encoded) -> Tensor:
        """No position waits for another, so training takes them all in one step."""
        return self._advance(self.read(history).unsqueeze(1), *self.start(encoded)).output[:, 0]

    def _advance(self, x: Tensor, state: State, memory: Memory) -> Step:
        """Take the first positions, or one more: `x` is (batch, beam, positions, size)."""
        if self.embeddings.position_encoding:
            start = state[0].size(-2) if state else 0
            x = self.embeddings.make_embedding.pe(x.flatten(0, 1), start).view_as(x)
        x, count = self.drop(x), x.size(2)
        future = x.new_full((count, count), -torch.inf).triu_(1) if count > 1 else None
        next_state: State = ()
        sources = zip(memory.keys.unbind(1), memory.values.unbind(1), strict=True)
        for layer, (keys, values) in zip(self.layers, sources, strict=True):
            past = state[len(next_state) :][:2]
            x, attention, seen = layer(x, past, Memory(keys, values, memory.padding), future)
            next_state += seen
        return Step(self.layer_norm(x), attention, next_state)
