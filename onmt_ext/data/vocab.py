"""A model's vocabularies."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat

from onmt_ext.text.tokens import BOS, UNK

_FILLER = "averyunlikelytoken"  # OpenNMT-py's spelling


class Vocab:
    """Tokens and their ids. A token that it lacks has the id of `<unk>`."""

    def __init__(self, tokens: Iterable[str], size_multiple: int = 1) -> None:
        """In this order, without repeats, and filled out to a multiple of a size."""
        distinct = list(dict.fromkeys(tokens))
        fillers = [f"{_FILLER}{index}" for index in range(-len(distinct) % size_multiple)]
        self.ids_to_tokens = list(dict.fromkeys(distinct + fillers))
        self.tokens_to_ids = {token: index for index, token in enumerate(self.ids_to_tokens)}
        self.default_id = self.tokens_to_ids.get(UNK, len(self))

    def __call__(self, tokens: Iterable[str]) -> list[int]:
        return list(map(self.tokens_to_ids.get, tokens, repeat(self.default_id)))

    def __getitem__(self, token: str) -> int:
        return self.tokens_to_ids.get(token, self.default_id)

    def __contains__(self, token: str) -> bool:
        return token in self.tokens_to_ids

    def __len__(self) -> int:
        return len(self.ids_to_tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocab) and self.ids_to_tokens == other.ids_to_tokens

    __iter__ = None  # or Python would call `__getitem__` with 0, 1, 2 and so on, for ever


def is_filler(token: str) -> bool:
    return token.startswith(_FILLER)


@dataclass(frozen=True)
class Vocabularies:
    source: Vocab
    target: Vocab
    features: tuple[Vocab, ...] = ()
    pinyin: Vocab | None = None
    sigma: tuple[int, ...] = ()  # σ, the word-to-pinyin map: the pinyin id of each target id
    start_token: str = BOS
    copies: tuple[int, ...] = ()  # for the copy mechanism: the target id of each source id

    @property
    def outputs(self) -> list[Vocab]:
        """One for each decoder."""
        return [self.target] if self.pinyin is None else [self.target, self.pinyin]
