"""OpenNMT-py's pre-norm Transformer, as a pure step over `kernels`."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from onmt_ext import kernels
from onmt_ext.config.model import ModelConfig
from onmt_ext.errors import UsageError
from onmt_ext.kernels.runtime import to_device
from onmt_ext.models.decoder import Decoder, Memory, State, Step
from onmt_ext.models.dropout import Dropout, EmbeddingDropout
from onmt_ext.models.embeddings import Embeddings
from onmt_ext.models.encoder import Encoded
from onmt_ext.models.layout import Layout
from onmt_ext.models.linear import Linear
from onmt_ext.models.multi_head import CrossAttention, SelfAttention

NORMS = {"standard": nn.LayerNorm, "rms": nn.RMSNorm}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "silu": F.silu,
    "gated-gelu": F.gelu,
}


def _norm(config: ModelConfig) -> nn.Module:
    return NORMS[config.layer_norm](config.dec_hid_size, eps=config.norm_eps)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size, inner, bias = config.dec_hid_size, config.transformer_ff, config.add_ffnbias
        self.inner = Linear(size, inner, bias)
        self.output = Linear(inner, size, bias)
        self.norm = _norm(config)
        gated = config.pos_ffn_activation_fn in ("silu", "gated-gelu")
        self.gate = Linear(size, inner, bias) if gated else None
        self.activation = _ACTIVATIONS[config.pos_ffn_activation_fn]
        self.drop = Dropout()

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        inner = self.activation(self.inner(normed))
        if self.gate is not None:
            inner = inner * self.gate(normed)
        return x + self.drop(self.output(self.drop(inner)))


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        self.feed_forward = FeedForward(config)
        self.norm = _norm(config)
        self.drop = Dropout()

    def forward(self, x: Tensor, padding: Tensor, layout: Layout) -> Tensor:
        attended, _ = self.self_attention(self.norm(x), padding, layout=layout)  # (tokens, size)
        return self.feed_forward(x + self.drop(attended))


class TransformerEncoder(nn.Module):
    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__()
        if embeddings.size != config.enc_hid_size:
            raise UsageError(
                f"a Transformer's source embedding, with its features, must be as wide as "
                f"hidden_size, {config.enc_hid_size}, and not {embeddings.size}; "
                "set src_word_vec_size and feat_vec_size, or feat_merge: sum"
            )
        self.embeddings = embeddings
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.enc_layers))
        self.norm = _norm(config)
        self.drop = EmbeddingDropout()

    def forward(self, source: Tensor, lengths: Tensor) -> Encoded:
        batch, width, _ = source.shape
        positions = (torch.arange(width) < lengths[:, None]).flatten().nonzero()[:, 0]
        is_full = len(positions) == batch * width
        layout = Layout(batch, width, None if is_full else to_device(positions, source.device))
        x = self.drop(layout.unpad(self.embeddings(source)))  # (tokens, size)
        padding = layout.mask(x)
        for layer in self.layers:
            x = layer(x, padding.unsqueeze(1), layout)
        return Encoded(layout.pad(self.norm(x)), padding, (), layout)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        self.feed_forward = FeedForward(config)
        self.self_attention_norm = _norm(config)
        self.cross_attention = CrossAttention(config)
        self.cross_attention_norm = _norm(config)
        self.drop = Dropout()

    def forward(self, x: Tensor, cache: State, memory: Memory, future: Tensor | None) -> Step:
        """`x` is (batch, beam, new positions, size), and `cache` the earlier keys and values."""
        attended, seen = self.self_attention(self.self_attention_norm(x), future, cache)
        x = x + self.drop(attended)
        # Beam and position make one axis of queries, so that hypotheses share the memory.
        attended, weights = self.cross_attention(self.cross_attention_norm(x).flatten(1, 2), memory)
        return Step(self.feed_forward(x + self.drop(attended.view_as(x))), weights, seen)


class TransformerDecoder(Decoder):
    """The state is the KV cache: each layer's keys and values, (batch, beam, heads, steps, size).

    The memory's keys and values are (batch, layers, heads, source, head size).
    """

    def __init__(self, config: ModelConfig, embeddings: Embeddings) -> None:
        super().__init__(embeddings, config.dec_hid_size)
        self.norm = _norm(config)
        self._layers = [DecoderLayer(config) for _ in range(config.dec_layers)]
        self.layers = nn.ModuleList(self._layers)

    def start(self, encoded: Encoded) -> tuple[State, Memory]:
        states, layout = encoded.layout.unpad(encoded.states), encoded.layout
        pairs = [layer.cross_attention.keys_and_values(states, layout) for layer in self._layers]
        # Stacked with the layers first, so that each layer's slice is contiguous.
        keys, values = (torch.stack(part).transpose(0, 1) for part in zip(*pairs, strict=True))
        return (), Memory(keys, values, encoded.padding.unsqueeze(1))

    def embed(self, ids: Tensor) -> Tensor:
        if self.embeddings.positions is not None:  # which waits for the step, to know the position
            return self.embeddings.words(ids)
        return self.embeddings(ids.unsqueeze(2))

    def step(self, token: Tensor, projected: State, memory: Memory) -> Step:
        output, attention, state = self._advance(token.unsqueeze(2), projected, memory)
        return Step(output.squeeze(2), kernels.cast(attention.mean(1), output.dtype), state)

    def forward(self, history: Tensor, encoded: Encoded) -> Tensor:
        """No position waits for another, so training takes them all in one step."""
        return self._advance(self.embed(history).unsqueeze(1), *self.start(encoded)).output[:, 0]

    def _advance(self, x: Tensor, state: State, memory: Memory) -> Step:
        """Take the first positions, or one more: `x` is (batch, beam, positions, size)."""
        if self.embeddings.positions is not None:
            x = self.embeddings.positions(x, start=state[0].size(-2) if state else 0)
        x, count = self.drop_embedding(x), x.size(2)
        future = x.new_full((count, count), -torch.inf).triu_(1) if count > 1 else None
        next_state: State = ()
        sources = zip(memory.keys.unbind(1), memory.values.unbind(1), strict=True)
        for layer, (keys, values) in zip(self._layers, sources, strict=True):
            cache = state[len(next_state) :][:2]
            x, attention, seen = layer(x, cache, Memory(keys, values, memory.padding), future)
            next_state += seen
        return Step(self.norm(x), attention, next_state)
