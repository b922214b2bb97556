"""The corpora that a configuration names under `data:`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from onmt_ext.compat.options import REFUSED_CORPUS_KEYS
from onmt_ext.config.data import DataConfig, Encodings
from onmt_ext.config.model import ModelConfig
from onmt_ext.config.option import Options, options_of
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.transforms.registry import all_transforms, require_used
from onmt_ext.errors import UsageError, nearest, unsupported
from onmt_ext.text.lines import File, can_reread, count_parallel, read_lines

_VALID = "valid"
_KEYS = ("path_src", "path_tgt", "transforms", "weight", "encoding")


@dataclass(frozen=True)
class CorpusConfig:
    """One entry under `data:`."""

    name: str
    path_src: str
    path_tgt: str
    preprocessing: Preprocessing
    weight: float = 1
    skip_empty_level: str = "warning"
    encoding: Sequence[str] = ("utf-8",)  # of both sides, or of each

    def __post_init__(self) -> None:
        for path, _ in self.files:
            if not can_reread(path):
                raise UsageError(f"{path} is a pipe, but training reads its files more than once")

    @property
    def files(self) -> tuple[File, File]:
        return (self.path_src, self.encoding[0]), (self.path_tgt, self.encoding[-1])

    def count_pairs(self) -> int:
        """Also checks that the files are readable, parallel and not empty."""
        return count_parallel(self.files)

    def pairs(self) -> Iterator[tuple[str, str]]:
        source, target = self.files
        return zip(read_lines(*source), read_lines(*target), strict=True)


class Corpora(NamedTuple):
    training: list[CorpusConfig]
    valid: CorpusConfig | None

    @classmethod
    def from_options(cls, options: Options) -> Self:
        config = DataConfig.from_options(options)
        if not config.data.keys() - {_VALID}:
            raise UsageError("data must name a training corpus, with its path_src and path_tgt")
        corpora = {name: _corpus(name, config, options) for name in config.data}
        features = [corpus.preprocessing.features for corpus in corpora.values()]
        if any(listed != features[0] for listed in features):
            names = ", ".join(sorted({name for listed in features for name in listed}))
            raise UsageError(f"{names} must be on every corpus or on none, and in one order")
        used = {name for corpus in corpora.values() for name in corpus.preprocessing.transforms}
        require_used(options, used)
        if options.get("pinyin_text") and "pinyin" not in used:
            raise UsageError("pinyin_text needs phonetic_decoder")
        valid = corpora.pop(_VALID, None)
        return cls(list(corpora.values()), valid)

    @property
    def all(self) -> list[CorpusConfig]:
        return [*self.training, self.valid] if self.valid else self.training

    @property
    def paths(self) -> list[str]:
        return [path for corpus in self.all for path in (corpus.path_src, corpus.path_tgt)]

    @property
    def feature_count(self) -> int:
        return self.training[0].preprocessing.feature_count


def _corpus(name: str, config: DataConfig, options: Options) -> CorpusConfig:
    given = config.data[name] if isinstance(config.data[name], Mapping) else {}
    entry = {key: value for key, value in given.items() if value is not None}
    if not {"path_src", "path_tgt"} <= entry.keys():
        raise UsageError(f"corpus {name} needs path_src and path_tgt")
    keys = {*_KEYS, *options_of(*(t for t in all_transforms().values() if t.per_corpus))}
    for key in entry.keys() - keys:
        if key in REFUSED_CORPUS_KEYS:
            raise unsupported(key)
        known = nearest(str(key), keys)
        raise UsageError(f"corpus {name}: unknown key {key}; the nearest is {known}")
    weight = entry.get("weight", 1)
    if not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise UsageError(f"corpus {name}: weight must be a number above 0")

    own = {**options, **entry}
    transforms = Preprocessing.value("transforms", own)
    is_phonetic = ModelConfig.value("phonetic_decoder", options)
    if is_phonetic and "pinyin" not in transforms:
        transforms += ("pinyin",)
    elif "pinyin" in transforms and not is_phonetic:
        raise UsageError("the pinyin transform needs phonetic_decoder: true")
    require_used({key: entry[key] for key in entry.keys() - {*_KEYS}}, transforms)
    return CorpusConfig(
        name,
        str(entry["path_src"]),
        str(entry["path_tgt"]),
        Preprocessing.from_options(own | {"transforms": transforms}),
        weight,
        config.skip_empty_level,
        Encodings.from_options(own).encoding or config.encoding,
    )
