"""The options that define a model's architecture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from onmt_ext.config.option import Config, option
from onmt_ext.errors import UsageError, unsupported

SHORTHANDS = {
    "layers": ("enc_layers", "dec_layers"),
    "hidden_size": ("enc_hid_size", "dec_hid_size"),
    "word_vec_size": ("src_word_vec_size", "tgt_word_vec_size"),
}


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Config):
    """The model"""

    encoder_type: Literal["rnn", "brnn", "transformer"] = option(
        "rnn", "The kind of encoder. brnn is an RNN that reads in both directions."
    )
    decoder_type: Literal["rnn", "rnnsearch", "transformer"] = option(
        "rnn",
        "rnn is Luong's decoder. rnnsearch is Bahdanau's, and needs rnn_type: GRU, one layer and "
        "global_attention: mlp.",
    )
    phonetic_decoder: bool = option(
        False, "Train a second decoder on the target's pinyin (PA-NMT).", common=True
    )
    pointer: bool = option(
        False,
        "A copy mechanism, which writes a source token in its Chinese form: 議 as 议, and Latin "
        "as it is.",
        common=True,
    )
    layers: int = option(-1, "Above 0, it sets enc_layers and dec_layers.")
    enc_layers: int = option(2, "The encoder's layers.", at_least=1)
    dec_layers: int = option(2, "The decoder's layers.", at_least=1)
    hidden_size: int = option(-1, "Above 0, it sets enc_hid_size and dec_hid_size.")
    enc_hid_size: int = option(500, "The encoder's width, both directions together.", at_least=1)
    dec_hid_size: int = option(500, "The decoder's width.", at_least=1)

    word_vec_size: int = option(-1, "Above 0, it sets src_word_vec_size and tgt_word_vec_size.")
    src_word_vec_size: int = option(500, "The width of a source token's embedding.", at_least=1)
    tgt_word_vec_size: int = option(500, "The width of a target token's embedding.", at_least=1)
    feat_merge: Literal["concat", "sum", "mlp"] = option(
        "concat", "How the embeddings of a source token and of its features become one."
    )
    feat_vec_size: tuple[int, ...] = option(
        (-1,),
        "The embedding width of all source features, or of each: the inline ones, then those of "
        "the transforms. -1 leaves it to feat_vec_exponent.",
    )
    feat_vec_exponent: float = option(
        0.7, "A feature's width is the size of its vocabulary to this power."
    )
    share_embeddings: bool = option(False, "One embedding for both sides. It needs share_vocab.")
    share_decoder_embeddings: bool = option(
        False, "One matrix for the target's embedding and the output layer."
    )
    scale_embeddings: bool = option(False, "Multiply embeddings by the square root of their width.")

    rnn_type: Literal["LSTM", "GRU"] = option("LSTM", "The recurrent cell.")
    global_attention: Literal["dot", "general", "mlp"] = option(
        "general", "How a recurrent decoder scores the source's positions."
    )
    input_feed: int = option(1, "With 1, Luong's decoder reads its own last output. 0 is off.")
    bridge: bool = option(False, "A layer between the encoder's last states and the decoder.")

    heads: int = option(8, "A Transformer's attention heads.", at_least=1)
    transformer_ff: int = option(2048, "The inner width of its feed-forward layers.", at_least=1)
    position_encoding: bool = option(False, "Add sinusoidal positions to scaled embeddings.")
    position_encoding_type: Literal["SinusoidalInterleaved", "SinusoidalConcat"] = option(
        "SinusoidalInterleaved", "Whether sines and cosines alternate, or take a half each."
    )
    max_relative_positions: int = option(
        0, "Above 0, the reach of Shaw's relative positions. -1 is rotary positions.", at_least=-1
    )
    rotary_interleave: bool = option(False, "Rotate neighbouring features, and not the halves.")
    rotary_theta: int = option(10000, "The base of the rotary angles.", at_least=1)
    rotary_dim: int = option(0, "How much of a head is rotated; 0 is all.", at_least=0)
    pos_ffn_activation_fn: Literal["relu", "gelu", "silu", "gated-gelu"] = option(
        "relu", "The feed-forward activation. The last two are gated."
    )
    layer_norm: Literal["standard", "rms"] = option("standard", "The kind of layer norm.")
    norm_eps: float = option(1e-6, "What a layer norm adds to the variance.", at_least=0)
    add_qkvbias: bool = option(False, "Give the attention's projections biases.")
    add_ffnbias: bool = option(False, "Give the feed-forward layers biases.")

    def __post_init__(self) -> None:
        for shorthand, sides in SHORTHANDS.items():
            if (value := self.options()[shorthand].checked(getattr(self, shorthand))) > 0:
                for side in sides:
                    object.__setattr__(self, side, value)
        super().__post_init__()

    def check(self) -> None:
        derives_widths = self.feat_merge != "sum" and min(self.feat_vec_size, default=1) <= 0
        if derives_widths and self.feat_vec_exponent <= 0:
            raise UsageError("with no feat_vec_size, feat_vec_exponent must be above 0")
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
        if size % self.heads or size % 2:
            raise UsageError(f"hidden_size, {size}, must be even and a multiple of heads")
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
        if len(set(widths)) == 1:
            widths = widths[:1] * len(vocab_sizes)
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
