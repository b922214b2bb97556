"""From a raw line to tokens and features, the same way in training and in translation."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from onmt.transforms import TransformPipe, get_transforms_cls, make_transforms

from onmt_ext.config import Config
from onmt_ext.errors import UsageError
from onmt_ext.text.tokens import split_features
from onmt_ext.transforms import Example

# The transforms that shape tokens, in the only order in which each sees what it needs.
_ORDER = ("nfkc", "segment", "radicals", "pinyin")
_TRAINING_ONLY = ("filtertoolong", "pinyin")


@dataclass(frozen=True)
class Preprocessing(Config):
    """The transforms of one corpus, and their options. A checkpoint keeps one of these."""

    transforms: Sequence[str] = ()
    src_segmenter: str = "space"
    tgt_segmenter: str = "space"
    n_src_feats: int = 0  # the inline ones; radicals come on top
    src_feats_defaults: str | None = None
    src_seq_length: int = 192
    tgt_seq_length: int = 192

    def __post_init__(self) -> None:
        for name in self.transforms:
            if name not in (*_ORDER, *_TRAINING_ONLY, "inferfeats"):
                raise UsageError(
                    f"the transform {name} is not supported; apply it to the files beforehand, or "
                    "use stock OpenNMT-py (python -m onmt.bin.train)"
                )
        listed = [name for name in self.transforms if name in _ORDER]
        if listed != (ordered := [name for name in _ORDER if name in listed]):
            raise UsageError(f"list these transforms once each, in this order: {' '.join(ordered)}")
        if "segment" not in listed and {self.src_segmenter, self.tgt_segmenter} != {"space"}:
            raise UsageError("src_segmenter and tgt_segmenter need segment among the transforms")

    @property
    def radicals(self) -> bool:
        return "radicals" in self.transforms

    @property
    def feature_count(self) -> int:
        return self.n_src_feats + self.radicals

    def for_translation(self) -> Self:
        kept = [name for name in self.transforms if name not in _TRAINING_ONLY]
        return replace(self, transforms=kept)


class Pipeline:
    """Runs a `Preprocessing`."""

    def __init__(self, config: Preprocessing) -> None:
        self.config = config
        # With no `segment`, tokens are what lies between spaces, which is its default too.
        # It also carries features over to pieces, which leaves `inferfeats` nothing to do.
        names = [name for name in config.transforms if name != "inferfeats"]
        if "segment" not in names:
            names.insert(names.index("nfkc") + 1 if "nfkc" in names else 0, "segment")
        options = Namespace(**asdict(config), seed=-1)
        transforms = make_transforms(options, get_transforms_cls(names), vocabs=None)
        self._pipe = TransformPipe.build_from(list(transforms.values()))

    def __call__(self, source: str, target: str | None = None) -> Example | None:
        """The example for one line or pair of lines, or None if a filter drops it."""
        example: Example = {"src": [source], "tgt": None if target is None else [target]}
        if self.config.n_src_feats:
            example["src"], example["src_feats"] = split_features(
                source, self.config.n_src_feats, self.config.src_feats_defaults
            )
        return self._pipe.apply(example, is_train=target is not None)
