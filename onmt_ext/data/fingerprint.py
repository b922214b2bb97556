"""What a result was made from: its text, its preprocessing and its options.

Resuming, a counted vocabulary, and an experiment's models and translations are all known by one.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from onmt_ext.config.option import Options
from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.transforms.registry import transform_options
from onmt_ext.text.lines import read_blocks

TRAINING, VALIDATION, OPTIONS = "training", "validation", "options"  # a run's sections

_DIGEST = "sha256:"


@dataclass(frozen=True)
class Fingerprint:
    """Sections of named parts, as plain data. A part is a value's JSON, or a file's digest."""

    sections: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def of_values(cls, section: str, values: Options) -> Self:
        """A file is given as its `text_digest`, or as its bytes."""
        return cls({section: {name: _part(value) for name, value in values.items()}})

    @classmethod
    def of_corpora(cls, section: str, corpora: Sequence[CorpusConfig]) -> Self:
        """By what the files say. Their names, encodings and line endings do not count."""
        values: dict[str, object] = {f"the number of {section} corpora": len(corpora)}
        for number, corpus in enumerate(corpora, 1):
            name = f"{section} corpus {number}" if number > 1 else f"the {section} corpus"
            source, target = (text_digest(*file) for file in corpus.files)
            steps = corpus.preprocessing
            own = {"the source text": source, "the target text": target, "weight": corpus.weight}
            own |= steps.values() | dict(steps.settings)
            for key, option in transform_options(steps.transforms).items():
                if option.rules.names_file and own[key]:
                    own[key] = text_digest(str(own[key]))
            values |= {f"{key} of {name}": value for key, value in own.items()}
        return cls.of_values(section, values)

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint({**self.sections, **other.sections})

    def only(self, *sections: str) -> "Fingerprint":
        return Fingerprint({k: parts for k, parts in self.sections.items() if k in sections})

    def without(self, *names: str) -> "Fingerprint":
        sections = self.sections.items()
        return Fingerprint({k: {n: v[n] for n in v if n not in names} for k, v in sections})

    def changes_since(self, before: "Fingerprint") -> list[str]:
        """In words. A part that only one has is of another release, or follows from a change."""
        changes = []
        for section, parts in self.sections.items():
            for name, now in parts.items():
                if (was := before.sections.get(section, {}).get(name, now)) != now:
                    is_file = _DIGEST in was + now
                    changes.append(f"{name} " + ("differs" if is_file else f"was {was}, not {now}"))
        return changes


def text_digest(path: str | Path, encoding: str | None = None) -> str:
    digest = hashlib.sha256()
    for lines in read_blocks(path, encoding):
        digest.update("\n".join([*lines, ""]).encode())
    return _DIGEST + digest.hexdigest()


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return _DIGEST + hashlib.file_digest(file, "sha256").hexdigest()


def _part(value: object) -> str:
    if isinstance(value, bytes):
        return _DIGEST + hashlib.sha256(value).hexdigest()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
