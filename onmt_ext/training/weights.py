"""The weights that a run starts from: random, pretrained, or carried over to new vocabularies."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.compat.pickles import read_pickle
from onmt_ext.config.training import WeightsConfig
from onmt_ext.data.vocab import Vocab, Vocabularies, is_filler
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.models.model import Model
from onmt_ext.models.transformer import NORMS
from onmt_ext.text.lines import read_lines
from onmt_ext.text.tokens import escape


@torch.no_grad()
def initialise(model: Model, vocabs: Vocabularies, config: WeightsConfig) -> None:
    """As in OpenNMT-py, a `param_init` other than 0 wins over `param_init_glorot`."""
    norms = [module for module in model.modules() if isinstance(module, tuple(NORMS.values()))]
    identities = set(nn.ModuleList(norms).parameters())
    for weight in (weight for weight in model.parameters() if weight not in identities):
        if config.param_init and not config.param_init_glorot_normal:
            weight.uniform_(-config.param_init, config.param_init)
        elif weight.dim() == 1:
            weight.zero_()
        elif config.param_init_glorot_normal:
            nn.init.xavier_normal_(weight)
        else:
            nn.init.xavier_uniform_(weight)

    for side, vocab, text_file, tensor_file in (
        (model.encoder, vocabs.source, config.src_embeddings, config.pre_word_vecs_enc),
        (model.decoder, vocabs.target, config.tgt_embeddings, config.pre_word_vecs_dec),
    ):
        table = side.embeddings.words.weight
        if path := text_file or config.both_embeddings:
            _set_rows(table, *_read_vectors(path, vocab))
        elif tensor_file:
            vectors = read_pickle(tensor_file)
            if not (isinstance(vectors, np.ndarray) and vectors.shape[:-1] == (len(vocab),)):
                raise UsageError(f"{tensor_file} must be a matrix of {len(vocab)} rows")
            _set_rows(table, list(range(len(vocab))), torch.from_numpy(vectors))


def _set_rows(table: Tensor, rows: list[int], vectors: Tensor) -> None:
    """As in OpenNMT-py, wider vectors are cut, and narrower ones fill the first columns."""
    if vectors.size(1) != table.size(1):
        logger.warning(f"The vectors are {vectors.size(1)} wide, and the embedding {table.size(1)}")
    table[rows, : vectors.size(1)] = vectors[:, : table.size(1)].float()


def _read_vectors(path: str, vocab: Vocab) -> tuple[list[int], Tensor]:
    """The ids that a GloVe or word2vec text file has vectors for, and those vectors."""
    found: dict[int, Tensor] = {}
    width = 0
    for number, line in enumerate(read_lines(path), 1):
        word, _, numbers = line.rstrip().partition(" ")
        if not numbers or (not width and word.isdigit() and numbers.isdigit()):  # or the header
            continue
        width = width or len(numbers.split())
        token = word if word in vocab else escape(word)
        if token in vocab and vocab[token] not in found:
            try:
                found[vocab[token]] = torch.from_numpy(np.array(numbers.split(), np.float32))
                if len(found[vocab[token]]) != width or not found[vocab[token]].isfinite().all():
                    raise ValueError
            except ValueError:
                message = f"{path}, line {number}: expected a word and {width} numbers"
                raise UsageError(message) from None
    if not found:
        raise UsageError(f"{path} has a vector for none of the vocabulary's tokens")
    logger.info(f"{path} has vectors for {len(found)} of {len(vocab)} tokens")
    return list(found), torch.stack(list(found.values()))


@torch.no_grad()
def carry_over(start: Checkpoint, model: Model, vocabs: Vocabularies) -> None:
    """`update_vocab`: a known token keeps its rows, and a new one keeps the model's fresh ones."""
    old_vocabs, new_vocabs = dict(_vocab_rows(start.vocabs)), dict(_vocab_rows(vocabs))
    for name, weight in model.state_dict().items():
        saved = torch.from_numpy(start.weights[name])
        if weight.shape[name in new_vocabs :] != saved.shape[name in new_vocabs :]:
            raise UsageError("update_vocab would change a feature's width, as feat_vec_size is -1")
        if name not in new_vocabs:
            weight.copy_(saved)
            continue
        old, new = old_vocabs[name], new_vocabs[name]
        shared = [token for token in new.ids_to_tokens if token in old and not is_filler(token)]
        weight[new(shared)] = saved[old(shared)].float()


def _vocab_rows(vocabs: Vocabularies) -> Iterator[tuple[str, Vocab]]:
    """The weights that have a row for each token of a vocabulary."""
    tables = "embeddings.tables"
    for index, vocab in enumerate((vocabs.source, *vocabs.features)):
        yield f"encoder.{tables}.{index}.weight", vocab
    for branch, vocab in zip(("", "phonetic."), vocabs.outputs, strict=False):
        for name in (f"decoder.{tables}.0.weight", "generator.weight", "generator.bias"):
            yield branch + name, vocab


def freeze(model: Model, config: WeightsConfig) -> None:
    """As in OpenNMT-py, a frozen encoder or decoder still trains its embeddings."""
    model.encoder.requires_grad_(not config.freeze_encoder).embeddings.requires_grad_()
    for branch in model.branches:
        branch.decoder.requires_grad_(not config.freeze_decoder).embeddings.requires_grad_()
    if config.freeze_word_vecs_enc:
        model.encoder.embeddings.words.requires_grad_(False)
    if config.freeze_word_vecs_dec:
        model.decoder.embeddings.words.requires_grad_(False)
