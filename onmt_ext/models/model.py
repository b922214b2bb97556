"""One encoder, a word decoder and, for PA-NMT, a pinyin decoder of the same kind."""

from collections.abc import Callable

import torch
from onmt.modules import Embeddings
from torch import nn

from onmt_ext.errors import UsageError
from onmt_ext.models.config import ModelConfig
from onmt_ext.models.decoder import Decoder
from onmt_ext.models.embeddings import build_embeddings
from onmt_ext.models.encoder import RecurrentEncoder
from onmt_ext.models.linear import Linear
from onmt_ext.models.luong import LuongDecoder
from onmt_ext.models.pointer import Pointer
from onmt_ext.models.rnnsearch import RNNSearchDecoder
from onmt_ext.models.transformer import TransformerDecoder, TransformerEncoder
from onmt_ext.vocab import Vocab, Vocabularies

DECODERS: dict[str, Callable[[ModelConfig, Embeddings], Decoder]] = {
    "rnn": LuongDecoder,
    "rnnsearch": RNNSearchDecoder,
    "transformer": TransformerDecoder,
}


class Branch(nn.Module):
    """A decoder with its own embedding, attention and generator, for one stream of labels."""

    def __init__(self, config: ModelConfig, vocab: Vocab) -> None:
        super().__init__()
        embeddings = build_embeddings(
            vocab,
            config.tgt_word_vec_size,
            positions=config.sinusoids,
            scaled=config.scale_embeddings,
        )
        self.decoder = DECODERS[config.decoder_type](config, embeddings)
        self.generator = Linear(self.decoder.output_size, len(vocab))
        self.pointer: Pointer | None = None
        if config.share_decoder_embeddings:
            _tie(self.generator, embeddings.word_lut, "share_decoder_embeddings")


class Model(Branch):
    """The word branch, at the top level where stock has it, with the encoder that feeds it."""

    def __init__(self, config: ModelConfig, vocabs: Vocabularies) -> None:
        super().__init__(config, vocabs.target)
        self.config = config
        widths = config.feature_widths([len(feature) for feature in vocabs.features])
        embeddings = build_embeddings(
            vocabs.source,
            config.src_word_vec_size,
            vocabs.features,
            widths,
            config.feat_merge,
            config.sinusoids,
            config.scale_embeddings,
        )
        if config.share_embeddings:
            _tie(embeddings.word_lut, self.decoder.embeddings.word_lut, "share_embeddings")
        encoder = TransformerEncoder if config.encoder_type == "transformer" else RecurrentEncoder
        self.encoder = encoder(config, embeddings)
        if config.pointer:
            self.pointer = Pointer(vocabs, config.enc_hid_size, self.decoder.output_size)
        self.phonetic = None if vocabs.pinyin is None else Branch(config, vocabs.pinyin)

    @property
    def branches(self) -> list[Branch]:
        return [self] if self.phonetic is None else [self, self.phonetic]

    @property
    def device(self) -> torch.device:
        return self.generator.weight.device

    def ordered_parameters(self) -> list[nn.Parameter]:
        """In stock's order, because a saved optimiser knows its weights by position."""
        return list(nn.ModuleList([self.encoder, self]).parameters())


def _tie(follower: nn.Linear | nn.Embedding, leader: nn.Embedding, option: str) -> None:
    if follower.weight.shape != leader.weight.shape:
        shapes = f"{tuple(follower.weight.shape)} and {tuple(leader.weight.shape)}"
        raise UsageError(f"{option} needs two matrices of one shape, not {shapes}")
    follower.weight = leader.weight
