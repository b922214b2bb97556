"""Neural fuzzy repair (Bulté and Tezcan, 2019): hints from a translation memory."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from weakref import WeakKeyDictionary

from onmt_ext.config.option import option
from onmt_ext.data.transforms.base import Context, Example, Transform
from onmt_ext.errors import UsageError, naming_line
from onmt_ext.text.lines import read_lines

# How many matches a run of pairs is short of its share. A draw for each pair would give too few,
# as most have no match, and would join other tokens than those that the vocabulary counted.
# A run is the life of its `Context.random`, so that chunks of a corpus do not affect each other.
_owed: WeakKeyDictionary[Random, float] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class FuzzyMatch(Transform):
    """Adds to a source the translation of the most similar one in a translation memory."""

    in_translation = False

    tm_path: str | None = option(
        None,
        "The translation memory: a file with a source and its translation on each line.",
        names_file=True,
    )
    tm_delimiter: str = option("\t", "What stands between the two.")
    fuzzy_corpus_ratio: float = option(
        0.1,
        "The share of training pairs to give a match, if so many have one. Outside training, "
        "anything above 0 means all.",
        at_least=0,
        at_most=1,
    )
    fuzzy_threshold: int = option(
        70, "The least similarity of a match, out of 100.", at_least=0, at_most=100
    )
    fuzzy_token: str = option("｟fuzzy｠", "What joins a source to its match, with no spaces.")
    fuzzymatch_min_length: int = option(
        4, "Match only sources of more characters than this.", at_least=0
    )
    fuzzymatch_max_length: int = option(
        70, "Match only sources of fewer characters than this.", at_least=0
    )

    def check(self) -> None:
        if not self.tm_delimiter:
            raise UsageError("tm_delimiter must not be empty")

    def specials(self) -> tuple[list[str], list[str]]:
        return [self.fuzzy_token], []

    def load(self, context: Context) -> None:
        _ = self._memory

    def apply(self, example: Example, context: Context) -> Example:
        if context.training:
            owed = _owed.get(context.random, 0.0) + self.fuzzy_corpus_ratio
            _owed[context.random] = owed - 1 if owed > 0 and self._add_match(example) else owed
        elif self.fuzzy_corpus_ratio:
            self._add_match(example)
        return example

    def _add_match(self, example: Example) -> bool:
        from rapidfuzz import fuzz, process

        text = " ".join(example.src)
        is_eligible = self.fuzzymatch_min_length < len(text) < self.fuzzymatch_max_length
        if not is_eligible or self.fuzzy_token in text:
            return False
        sources, targets = self._memory
        # Scores are whole numbers, as in OpenNMT-py, so the earlier line wins a near tie.
        (scores,) = process.cdist(
            [text], sources, scorer=fuzz.ratio, score_cutoff=self.fuzzy_threshold, dtype="uint8"
        )
        best = int(scores.argmax())
        if not 0 < scores[best] < 100:  # an exact match would teach the model only to copy
            return False
        example.src = f"{text}{self.fuzzy_token}{targets[best]}".split(" ")
        return True

    @cached_property
    def _memory(self) -> tuple[list[str], list[str]]:
        """The sources that are neither too short nor too long, and their translations."""
        if not self.tm_path:
            raise UsageError("fuzzymatch needs tm_path")
        try:
            lines = read_lines(self.tm_path)
        except OSError as error:
            raise UsageError(f"tm_path {self.tm_path}: {error.strerror}") from None
        shortest, longest = self.fuzzymatch_min_length, self.fuzzymatch_max_length
        sources, targets = [], []
        for number, line in enumerate(lines, 1):
            if len(sides := line.split(self.tm_delimiter)) != 2:
                with naming_line(number, self.tm_path):
                    raise UsageError(f"expected two sides with {self.tm_delimiter!r} between them")
            if shortest <= len(sides[0]) <= longest:
                sources.append(sides[0].strip())
                targets.append(sides[1].strip())
        if not sources:
            raise UsageError(f"{self.tm_path} has no source of {shortest} to {longest} characters")
        return sources, targets
