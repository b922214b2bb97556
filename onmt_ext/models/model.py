"""One encoder, a word decoder and, for PA-NMT, a pinyin decoder of the same kind."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from onmt_ext.compat.weights import Weights
from onmt_ext.config.model import ModelConfig
from onmt_ext.data.vocab import Vocab, Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.models.decoder import Decoder
from onmt_ext.models.embeddings import Embeddings
from onmt_ext.models.encoder import RecurrentEncoder
from onmt_ext.models.linear import Linear
from onmt_ext.models.luong import LuongDecoder
from onmt_ext.models.pointer import Pointer
from onmt_ext.models.rnnsearch import RNNSearchDecoder
from onmt_ext.models.transformer import TransformerDecoder, TransformerEncoder

DECODERS: dict[str, Callable[[ModelConfig, Embeddings], Decoder]] = {
    "rnn": LuongDecoder,
    "rnnsearch": RNNSearchDecoder,
    "transformer": TransformerDecoder,
}


class Branch(nn.Module):
    """A decoder with its own embedding, attention and generator, for one stream of labels."""

    def __init__(self, config: ModelConfig, vocab: Vocab) -> None:
        super().__init__()
        embeddings = Embeddings(config, vocab, config.tgt_word_vec_size)
        self.decoder = DECODERS[config.decoder_type](config, embeddings)
        self.generator = Linear(self.decoder.output_size, len(vocab))
        self.pointer: Pointer | None = None
        if config.share_decoder_embeddings:
            _tie(self.generator, embeddings.words, "share_decoder_embeddings")


class Model(Branch):
    """The word branch, at the top level where OpenNMT-py has it, with the encoder that feeds it."""

    def __init__(self, config: ModelConfig, vocabs: Vocabularies) -> None:
        super().__init__(config, vocabs.target)
        self.config = config
        widths = config.feature_widths(list(map(len, vocabs.features)))
        features = list(zip(vocabs.features, widths, strict=True))
        embeddings = Embeddings(config, vocabs.source, config.src_word_vec_size, features)
        if config.share_embeddings:
            _tie(embeddings.words, self.decoder.embeddings.words, "share_embeddings")
        encoder = TransformerEncoder if config.encoder_type == "transformer" else RecurrentEncoder
        self.encoder = encoder(config, embeddings)
        if config.pointer:
            self.pointer = Pointer(vocabs, config.enc_hid_size, self.decoder.output_size)
        self.phonetic = None if vocabs.pinyin is None else Branch(config, vocabs.pinyin)

    @classmethod
    def with_weights(cls, config: ModelConfig, vocabs: Vocabularies, weights: Weights) -> Self:
        with _WithoutFirstWeights():
            model = cls(config, vocabs)
        model.load_weights(weights)
        return model

    def load_weights(self, weights: Weights) -> None:
        try:
            self.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()})
        except RuntimeError as error:
            raise UsageError(f"the checkpoint's weights do not fit its options: {error}") from None

    def weights(self) -> Weights:
        """On a CPU these are the weights themselves, and change as training goes on."""
        copies = {id(w): w.detach().cpu().numpy() for w in (*self.parameters(), *self.buffers())}
        return {name: copies[id(w)] for name, w in self.state_dict(keep_vars=True).items()}

    @property
    def branches(self) -> list[Branch]:
        return [self] if self.phonetic is None else [self, self.phonetic]

    @property
    def device(self) -> torch.device:
        return self.generator.weight.device

    def ordered_parameters(self) -> list[nn.Parameter]:
        """In OpenNMT-py's order, because a saved optimiser knows its weights by position."""
        return list(nn.ModuleList([self.encoder, self]).parameters())


class _WithoutFirstWeights(TorchFunctionMode):
    """Leaves weights unset, for a checkpoint to fill. Drawing them would use the host's seed."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        return function(*args, **kwargs or {})


def _tie(follower: nn.Linear | nn.Embedding, leader: nn.Embedding, option: str) -> None:
    if follower.weight.shape != leader.weight.shape:
        shapes = f"{tuple(follower.weight.shape)} and {tuple(leader.weight.shape)}"
        raise UsageError(f"{option} needs two matrices of one shape, not {shapes}")
    follower.weight = leader.weight
