"""Which transforms a corpus has, with all that they need to run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from onmt_ext.config.data import PreprocessingConfig
from onmt_ext.config.option import Options
from onmt_ext.data.transforms.base import SourceFeature, Transform
from onmt_ext.data.transforms.registry import transform_class
from onmt_ext.data.transforms.subwords import Subwords
from onmt_ext.errors import UsageError

_ORDER = ("nfkc", "segment", "radicals", "pinyin")  # the only one in which each sees what it needs


@dataclass(frozen=True)
class Preprocessing(PreprocessingConfig):
    """The transforms of one corpus, and their options. A checkpoint keeps one of these."""

    # Given any options, it keeps a value for each that its transforms read, and a file's contents.
    settings: Options = field(default_factory=dict)

    def __post_init__(self) -> None:
        steps = map(self.step, self.value("transforms", vars(self)))
        settings = {name: value for step in steps for name, value in step.values().items()}
        object.__setattr__(self, "settings", settings)
        super().__post_init__()

    def check(self) -> None:
        names = self.transforms
        listed = [name for name in names if name in _ORDER]
        if listed != (ordered := [name for name in _ORDER if name in listed]):
            raise UsageError(f"list these transforms once each, in this order: {' '.join(ordered)}")
        if "segment" not in names and {self.src_segmenter, self.tgt_segmenter} != {"space"}:
            raise UsageError("src_segmenter and tgt_segmenter need segment among the transforms")
        if "segment" in names and self.reads_raw_subwords:
            raise UsageError("sentencepiece and onmt_tokenize cut raw text; leave out segment")

    @classmethod
    def from_options(cls, options: Options) -> Self:
        return cls().overridden(options)

    def overridden(self, options: Options) -> Self:
        """With these options in place of its own."""
        given = {name: value for name, value in options.items() if value is not None}
        own = {name: given[name] for name in self.options().keys() & given.keys()}
        return replace(self, **own, settings={**self.settings, **given})

    def step(self, name: str) -> Transform:
        return transform_class(name).from_options(self.settings)

    def only(self, keeps: Callable[[Transform], bool]) -> Self:
        """Without the other transforms and their options."""
        return replace(self, transforms=tuple(n for n in self.transforms if keeps(self.step(n))))

    def for_translation(self) -> Self:
        """Without the transforms that only select or vary training pairs."""
        return self.only(lambda transform: transform.in_translation)

    def names_of(self, kind: type[Transform]) -> list[str]:
        return [name for name in self.transforms if issubclass(transform_class(name), kind)]

    @property
    def features(self) -> list[str]:
        """The transforms that add a source feature. Theirs follow the inline ones."""
        return self.names_of(SourceFeature)

    @property
    def feature_count(self) -> int:
        return self.n_src_feats + len(self.features)

    @property
    def pinyin_shuffle(self) -> int:
        return self.settings.get("shuffle_pinyin", 0)

    @property
    def has_subwords(self) -> bool:
        return bool(self.names_of(Subwords))

    @property
    def reads_raw_subwords(self) -> bool:
        return "sentencepiece" in self.transforms or "onmt_tokenize" in self.transforms

    @property
    def source_is_segmented(self) -> bool:
        """Whether the user's spaces are the boundaries of tokens, or of words with features."""
        spaced = self.src_segmenter == "space" and not self.reads_raw_subwords
        return spaced or self.n_src_feats > 0

    @property
    def target_is_segmented(self) -> bool:
        return self.tgt_segmenter == "space" and not self.reads_raw_subwords

    @property
    def is_random(self) -> bool:
        """Whether training sees other tokens in each epoch."""
        return any(self.step(name).is_random for name in self.transforms)
