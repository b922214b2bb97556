"""Vocabulary files in OpenNMT-py's format. Beside one that we count goes a note of its text."""

import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from onmt_ext.data.corpora import CorpusConfig
from onmt_ext.data.fingerprint import TRAINING, Fingerprint, text_digest
from onmt_ext.data.transforms.base import SourceFeature
from onmt_ext.errors import UsageError
from onmt_ext.log import logger
from onmt_ext.text.lines import read_lines
from onmt_ext.text.output import write_lines


def counting_fingerprint(corpora: Sequence[CorpusConfig], features: bool) -> Fingerprint:
    """All that decides what the tokens are, or with `features` their labels too."""

    def essential(corpus: CorpusConfig) -> CorpusConfig:
        steps = corpus.preprocessing.for_translation()
        steps = steps.only(lambda step: features or not isinstance(step, SourceFeature))
        return replace(corpus, preprocessing=steps, weight=1)

    return Fingerprint.of_corpora(TRAINING, list(map(essential, corpora)))


def write_counts(path: Path, counts: Counter[str], origin: Fingerprint) -> None:
    write_lines(path, (f"{token}\t{times}" for token, times in counts.most_common()))
    note = {"vocabulary": text_digest(path), "counted_from": origin.sections}
    write_lines(_note(path), [json.dumps(note, indent=1, ensure_ascii=False)])
    logger.info(f"Wrote {len(counts)} tokens to {path}")


def counted_from(path: Path) -> Fingerprint | None:
    """None for a file that is the user's own, or that the user has edited."""
    if not _note(path).exists():
        return None
    try:
        note = json.loads("".join(read_lines(_note(path))))
        return (
            Fingerprint(note["counted_from"]) if note["vocabulary"] == text_digest(path) else None
        )
    except (json.JSONDecodeError, KeyError, TypeError):
        raise UsageError(f"{_note(path)} is damaged; delete it, or count {path} again") from None


def _note(path: Path) -> Path:
    return path.with_name(f"{path.name}.fingerprint")


def read_counts(path: Path) -> dict[str, float]:
    """Lines of a token and its count, or of a token alone, which no minimum frequency drops."""
    counts: dict[str, float] = {}
    for number, line in enumerate(read_lines(path), 1):
        # Not `split()`: in already segmented text a token can be U+3000, or hold a tab.
        if counted := re.fullmatch(r" *([^ ]+?)[ \t] *([0-9]+)[ \t]*", line):
            counts[counted[1]] = int(counted[2])
        elif re.search(r"[ \t]", token := line.strip(" \t")):
            raise UsageError(f"{path}, line {number}: expected a token, a tab and a count")
        elif token:
            counts[token] = math.inf
    return counts
