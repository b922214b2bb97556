"""From sentences of tokens, through the search, to their translations."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import torch

from onmt_ext.config.translation import SearchConfig, TranslatorConfig
from onmt_ext.errors import OutOfMemoryError
from onmt_ext.inference.batches import Sentence, source_batches
from onmt_ext.inference.ensemble import Ensemble
from onmt_ext.inference.translation import Translation
from onmt_ext.kernels.cores import gains_by_threads, map_on_cores
from onmt_ext.kernels.memory import if_it_fits
from onmt_ext.kernels.runtime import to_device
from onmt_ext.log import Advance, unheard
from onmt_ext.search.beam import BeamSearch, WeightedScorers
from onmt_ext.search.constraints import SpecialIds
from onmt_ext.search.hypotheses import Hypothesis
from onmt_ext.search.sampling import Sampling
from onmt_ext.search.scorer import SourceBatch
from onmt_ext.text.tokens import EOS, MAX_TOKENS, UNK

_PARALLEL_BATCH = 16  # sentences; threads with smaller batches only queue for the interpreter


class Decoding:
    """A loaded model under one set of options. It is quick to make."""

    def __init__(
        self,
        model: Ensemble,
        config: TranslatorConfig,
        search: SearchConfig,
        extra_scorers: WeightedScorers = (),
        keeps_scores_apart: bool = False,
    ) -> None:
        self.model, self.config, self.search = model, config, search
        # A pointer's <unk> is a copy of a word that the vocabulary lacks.
        self._replaces_unknown = config.replace_unk or bool(model.vocabs.copies)
        # A user's scorer need not be safe to call from several threads.
        self._may_use_threads = gains_by_threads(model.device) and not extra_scorers
        target, own = model.vocabs.target, model.scorers(model.alpha(config.phonetic_alpha))
        start, end, unknown = target([model.vocabs.start_token, EOS, UNK])
        repeatable = target(token for token in search.ignore_when_blocking if token in target)
        self._search = (Sampling if search.samples else BeamSearch)(
            [*own, *(pair for pair in extra_scorers if pair[0])],
            search,
            SpecialIds(start, end, unknown, repeatable, model.not_text),
            keep_attention=len(own) if config.attn_debug else self._replaces_unknown,
            keep_parts=len(own) if keeps_scores_apart else 0,
        )

    def __call__(
        self, sentences: Sequence[Sentence], advance: Advance = unheard
    ) -> list[list[Translation]]:
        """Each sentence's best translations, best first."""
        model, beam_size = self.model, self.search.beam_size
        batches = list(source_batches(sentences, model.vocabs, self.config, beam_size))
        in_parallel = self._may_use_threads and len(sentences) >= _PARALLEL_BATCH * len(batches)
        decoded = (map_on_cores if in_parallel else map)(self._decode, [b for _, b in batches])
        results: list[list[Translation]] = [[] for _ in sentences]
        for (indices, _), found in zip(batches, decoded, strict=True):
            for index, hypotheses in zip(indices, found, strict=True):
                results[index] = [self._translation(h, sentences[index]) for h in hypotheses]
            advance(sum(sentences[index].opens_line for index in indices))
        return results

    def _decode(self, source: SourceBatch) -> list[list[Hypothesis]]:
        """In halves, if memory runs out."""
        device, count = self.model.device, len(source.tokens)
        if (found := if_it_fits(lambda: self._decode_whole(source), device)) is not None:
            return found
        if count == 1:
            raise OutOfMemoryError(
                f"out of memory on {device} with one sentence of {len(source.tokens[0])} tokens; "
                "lower beam_size, split_length or max_length"
            )
        halves = slice(count // 2), slice(count // 2, None)
        return [best for half in halves for best in self._decode(source.part(half))]

    def _decode_whole(self, source: SourceBatch) -> list[list[Hypothesis]]:
        caps = [
            min(self.config.length_cap(tokens) + len(prefix), MAX_TOKENS + 1)
            for tokens, prefix in zip(source.tokens, source.prefixes, strict=True)
        ]
        with torch.inference_mode(), self.model.packed.active():
            # On a copy, so that the encoder's output goes when its search ends.
            return self._search(replace(source, ids=to_device(source.ids, self.model.device)), caps)

    def _translation(self, hypothesis: Hypothesis, sentence: Sentence) -> Translation:
        vocabs, source = self.model.vocabs, sentence.example.src
        tokens = [vocabs.target.ids_to_tokens[index] for index in hypothesis.ids]
        tokens[: len(sentence.prefix)] = sentence.prefix[: len(tokens)]  # it may be unknown
        if self._replaces_unknown and UNK in tokens and hypothesis.attention is not None:
            tokens = self.model.unknown_words.replace(tokens, source, hypothesis.attention)
        maps = hypothesis.attentions if self.config.attn_debug else None
        parts, labels = hypothesis.parts, vocabs.pinyin.ids_to_tokens if vocabs.pinyin else None
        return Translation(
            self.model.pipeline.detokenise(tokens),
            hypothesis.score,
            tuple(tokens),
            hypothesis.cut_short,
            tuple(source),
            None if maps is None else maps[0],
            word_score=parts[0] if parts else None,
            phonetic_score=fmean(parts[1:]) if parts[1:] else None,
            phonetic_attention=maps[1:].mean(0) if maps is not None and len(maps) > 1 else None,
            sigma_labels=tuple(labels[vocabs.sigma[i]] for i in hypothesis.ids) if labels else (),
        )
