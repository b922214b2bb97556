"""What clients send and get, in OpenNMT-py's shapes."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from onmt_ext.errors import UsageError
from onmt_ext.inference.translation import Translation

_EXAMPLE = '[{"id": 0, "src": "text"}]'
_TYPES = {
    "src": (str, "a string"),
    "ref": (str | None, "a string"),
    "id": (int | None, "an integer"),
    "phonetic_alpha": (int | float | None, "a number"),
}


class Item(NamedTuple):
    src: str
    ref: str

    @property
    def lines(self) -> int:
        return self.src.count("\n") + 1


class Query(NamedTuple):
    model_id: int | None
    phonetic_alpha: float | None
    items: list[Item]

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            entries = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"the body is not JSON in UTF-8: {error}") from None
        if not (isinstance(entries, list) and entries):
            raise UsageError(f"the body must be a list of one or more objects, such as {_EXAMPLE}")
        for number, entry in enumerate(entries, 1):
            if not isinstance(entry, dict):
                raise UsageError(f"item {number} must be an object, as in {_EXAMPLE}")
            for key, (kind, name) in _TYPES.items():
                if not isinstance(entry.get(key), kind) or isinstance(entry.get(key), bool):
                    raise UsageError(f"item {number}: {key} must be {name}")
            for key in ("id", "phonetic_alpha"):
                if number > 1 and entry.get(key) not in (None, entries[0].get(key)):
                    raise UsageError(f"item {number}: {key} differs from the first item's")
        items = [Item(entry["src"], entry.get("ref") or "") for entry in entries]
        return cls(entries[0].get("id"), entries[0].get("phonetic_alpha"), items)


def reply(items: Sequence[Item], results: Sequence[Translation]) -> list[list[dict[str, Any]]]:
    """A list for each rank, with an entry for each item."""
    n_best = 1 + len(results[0].alternatives)
    by_item = (
        [
            {
                "src": item.src,
                "tgt": _with_margins_of(item.src, translation.text),
                "n_best": n_best,
                "pred_score": translation.score if math.isfinite(translation.score) else None,
            }
            for translation in (best, *best.alternatives)
        ]
        for item, best in zip(items, results, strict=True)
    )
    return list(map(list, zip(*by_item, strict=True)))


def _with_margins_of(source: str, text: str) -> str:
    """As in OpenNMT-py, white space around the source is put around the translation."""
    before, _, after = source.partition(source.strip()) if source.strip() else (source, "", "")
    return before + text + after
