"""A line that is longer than a model's sentences, as pieces that are not."""

from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.transforms.base import Example
from onmt_ext.errors import UsageError
from onmt_ext.text.sentences import split_sentences, split_to_fit
from onmt_ext.text.tokens import MAX_TOKENS

_NEVER_CUT = 64  # tokens; a sentence this short stays whole, however short those in training
_LONG_TOKEN = 100  # characters


class Splitter:
    def __init__(self, pipeline: Pipeline, sentence_length: int) -> None:
        """A `sentence_length` of 0 splits nothing."""
        self._pipeline = pipeline
        self._sentence_length = min(sentence_length, MAX_TOKENS)
        # A cut within a sentence costs more than one between two, so it waits for longer.
        self._longest = min(max(2 * sentence_length, _NEVER_CUT), MAX_TOKENS)

    def pieces(self, line: str) -> list[Example]:
        """None for a blank line, and one for an ordinary one."""
        if not line.strip():
            return []
        if not self._sentence_length:
            examples = [self.whole(line)]
        elif example := self._within(line, self._sentence_length):
            examples = [example]
        else:
            segmented = self._pipeline.config.source_is_segmented
            examples = [
                self.whole(piece)
                for sentence in split_sentences(line, segmented)
                for piece in split_to_fit(sentence, self._fits, segmented)
            ]
        return [example for example in examples if example.src]

    def whole(self, line: str, target: str | None = None, is_prefix: bool = False) -> Example:
        example = self._pipeline(line, target, is_prefix)
        if (length := max(len(example.src), len(example.tgt or ()))) > MAX_TOKENS:
            raise UsageError(
                f"{length:,} tokens are past the limit of {MAX_TOKENS:,} for one piece"
            )
        return example

    def _fits(self, text: str) -> bool:
        return self._within(text, self._longest) is not None

    def _within(self, text: str, tokens: int) -> Example | None:
        if len(text) > _LONG_TOKEN * tokens:  # so that a book is not tokenised again and again
            return None
        example = self._pipeline(text)
        return example if len(example.src) <= tokens else None
