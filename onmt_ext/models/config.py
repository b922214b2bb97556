"""The options that define a model's architecture."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from onmt_ext.config import Config
from onmt_ext.errors import UsageError, unsupported

# Stock options that change what a model computes, and the values that we implement.
_IMPLEMENTED: dict[str, tuple[object, ...]] = {
    "model_task": ("seq2seq",),
    "encoder_type": ("rnn", "brnn", "transformer"),
    "decoder_type": ("rnn", "rnnsearch", "transformer"),
    "rnn_type": ("LSTM", "GRU"),
    "global_attention": ("dot", "general", "mlp"),
    "global_attention_function": ("softmax",),
    "generator_function": ("softmax",),
    "context_gate": (None,),
    "copy_attn": (False,),
    "coverage_attn": (False,),
    "self_attn_type": ("scaled-dot-flash", "scaled-dot"),
    "relative_positions_buckets": (0,),
    "sliding_window": (0,),
    "num_experts": (0,),
    "num_kv": (0,),
    "multiquery": (False,),
    "parallel_residual": (False,),
}


@dataclass(frozen=True)
class ModelConfig(Config):
    """Fields mean what the stock options of the same names mean."""

    encoder_type: str = "brnn"
    decoder_type: str = "rnn"
    rnn_type: str = "LSTM"
    enc_layers: int = 1
    dec_layers: int = 1
    enc_hid_size: int = 512
    dec_hid_size: int = 512
    src_word_vec_size: int = 512
    tgt_word_vec_size: int = 512
    feat_merge: str = "concat"
    feat_vec_size: int | Sequence[int] = -1  # one width for all features, or one for each
    feat_vec_exponent: float = 0.7
    global_attention: str = "general"
    input_feed: int = 1
    bridge: bool = False
    share_embeddings: bool = False
    share_decoder_embeddings: bool = False
    phonetic_decoder: bool = False
    pointer: bool = False
    scale_embeddings: bool = False
    heads: int = 8
    transformer_ff: int = 2048
    position_encoding: bool = False
    position_encoding_type: str = "SinusoidalInterleaved"
    max_relative_positions: int = 0  # Shaw's if above 0, and rotary if -1
    rotary_interleave: bool = False
    rotary_theta: int = 10000
    rotary_dim: int = 0
    pos_ffn_activation_fn: str = "relu"
    layer_norm: str = "standard"
    norm_eps: float = 1e-6
    add_qkvbias: bool = False
    add_ffnbias: bool = False

    @classmethod
    def from_options(cls, options: Namespace) -> Self:
        for name, values in _IMPLEMENTED.items():
            value = getattr(options, name, values[0])
            if value not in values:
                raise UsageError(
                    f"models with {name}: {value} are not supported; stock OpenNMT-py runs them "
                    "(python -m onmt.bin.train, python -m onmt.bin.translate)"
                )
        return super().from_options(options)

    def __post_init__(self) -> None:
        if self.encoder_type == "brnn" and self.enc_hid_size % 2:
            raise UsageError("a brnn encoder splits enc_hid_size in two, so it must be even")
        if self.scale_embeddings and self.position_encoding:
            raise UsageError("position_encoding already scales embeddings; drop scale_embeddings")
        if self.decoder_type == "transformer":
            self._check_transformer()
        elif self.encoder_type == "transformer":
            raise UsageError("encoder_type: transformer needs decoder_type: transformer")
        elif self.position_encoding:
            raise unsupported("position_encoding with a recurrent decoder")
        elif self.decoder_type == "rnnsearch":
            if (self.rnn_type, self.dec_layers, self.global_attention) != ("GRU", 1, "mlp"):
                raise UsageError(
                    "decoder_type: rnnsearch needs rnn_type: GRU, dec_layers: 1 and "
                    "global_attention: mlp"
                )
            if not self.input_feed:
                raise UsageError("input_feed does not apply to decoder_type: rnnsearch")
        elif self.enc_hid_size != self.dec_hid_size or self.enc_layers < self.dec_layers:
            raise UsageError(
                "decoder_type: rnn starts from the encoder's states, so enc_hid_size must equal "
                "dec_hid_size, and enc_layers must be at least dec_layers"
            )

    def _check_transformer(self) -> None:
        size = self.dec_hid_size
        if not size == self.enc_hid_size == self.tgt_word_vec_size:
            raise UsageError("a Transformer needs hidden_size and tgt_word_vec_size to be equal")
        if self.heads < 1 or size % self.heads or size % 2:
            raise UsageError(f"hidden_size, {size}, must be even and a multiple of heads")
        if self.max_relative_positions < -1:
            raise unsupported("ALiBi, max_relative_positions: -2,")
        if self.position_encoding and self.encoder_type != "transformer":
            raise UsageError("position_encoding needs encoder_type: transformer")
        if self.position_encoding and self.max_relative_positions:
            raise UsageError("set position_encoding or max_relative_positions, not both")
        rotated = self.rotary_dim or size // self.heads
        if self.max_relative_positions == -1 and (rotated % 2 or rotated > size // self.heads):
            raise UsageError("rotary positions need an even rotary_dim, at most a head's width")

    @property
    def sinusoids(self) -> str | None:
        return self.position_encoding_type if self.position_encoding else None

    def feature_widths(self, vocab_sizes: Sequence[int]) -> list[int]:
        """The embedding width of each source feature, given the sizes of their vocabularies."""
        widths = self.feat_vec_size
        if isinstance(widths, int):
            widths = [widths] * len(vocab_sizes)
        if len(widths) != len(vocab_sizes):
            raise UsageError(
                f"feat_vec_size has {len(widths)} widths for {len(vocab_sizes)} source features"
            )
        if self.feat_merge == "sum":
            return [self.src_word_vec_size] * len(vocab_sizes)
        return [
            width if width > 0 else int(size**self.feat_vec_exponent)
            for width, size in zip(widths, vocab_sizes, strict=True)
        ]
