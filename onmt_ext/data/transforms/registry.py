"""Every transform by its name, ours and the plug-ins'."""

from collections.abc import Collection, Iterable

from onmt_ext.compat.options import REFUSED_TRANSFORMS
from onmt_ext.config.option import Option, Options, options_of
from onmt_ext.data.transforms.affixes import Prefix, Suffix
from onmt_ext.data.transforms.base import Transform
from onmt_ext.data.transforms.filters import Clean, FilterTooLong
from onmt_ext.data.transforms.fuzzymatch import FuzzyMatch
from onmt_ext.data.transforms.inferfeats import InferFeats
from onmt_ext.data.transforms.labels import Pinyin, Radicals, feature_of
from onmt_ext.data.transforms.noise import SwitchOut, TokenDrop, TokenMask, Uppercase
from onmt_ext.data.transforms.normalize import Normalize
from onmt_ext.data.transforms.segmentation import NFKC, Segment
from onmt_ext.data.transforms.subwords import BPE, OnmtTokenize, SentencePiece, Subwords
from onmt_ext.errors import UsageError, nearest, unsupported
from onmt_ext.plugins import FEATURES, TRANSFORMS, plugins

BUILT_IN: dict[str, type[Transform]] = {
    "nfkc": NFKC,
    "segment": Segment,
    "radicals": Radicals,
    "pinyin": Pinyin,
    "sentencepiece": SentencePiece,
    "bpe": BPE,
    "onmt_tokenize": OnmtTokenize,
    "inferfeats": InferFeats,
    "prefix": Prefix,
    "suffix": Suffix,
    "normalize": Normalize,
    "filtertoolong": FilterTooLong,
    "clean": Clean,
    "uppercase": Uppercase,
    "switchout": SwitchOut,
    "tokendrop": TokenDrop,
    "tokenmask": TokenMask,
    "fuzzymatch": FuzzyMatch,
}

# Vocabularies read the first too. Training refuses the others only if a pair exceeds them, since
# they stay in a recipe whose transforms a flag has replaced.
_CHECKED_ELSEWHERE = ("share_vocab", "src_seq_length", "tgt_seq_length")


def all_transforms() -> dict[str, type[Transform]]:
    added: dict[str, type[Transform]] = {k: feature_of(f) for k, f in plugins(FEATURES).items()}
    for name, plugin in plugins(TRANSFORMS).items():
        if name in added:
            raise UsageError(f"two plug-ins are named {name}, a feature and a transform")
        if not (isinstance(plugin, type) and issubclass(plugin, Transform)):
            raise UsageError(f"the plug-in {name} is not a subclass of onmt_ext.Transform")
        added[name] = plugin
    for name in added.keys() & BUILT_IN:  # or a checkpoint would mean two things
        raise UsageError(f"a plug-in cannot be named {name}, which is one of our transforms")
    return BUILT_IN | added


def transform_class(name: str) -> type[Transform]:
    known = BUILT_IN if name in BUILT_IN else all_transforms()
    if name in known:
        return known[name]
    if name in REFUSED_TRANSFORMS:
        raise unsupported(f"the transform {name}")
    raise UsageError(f"unknown transform {name}; the nearest is {nearest(name, known)}")


def is_transform(name: str) -> bool:
    return name in BUILT_IN or name in all_transforms()


def transform_options(names: Iterable[str] | None = None) -> dict[str, Option]:
    """The options that these transforms read, or that any does."""
    return options_of(*all_transforms().values() if names is None else map(transform_class, names))


def require_used(options: Options, names: Collection[str]) -> None:
    """Refuse a transform's option if none of these transforms reads it."""
    read = {*transform_options(names), *_CHECKED_ELSEWHERE}
    for name, transform in all_transforms().items():
        for key in sorted(transform.options().keys() & options.keys() - read):
            option, value = transform.options()[key], options[key]
            given = value if option.type is bytes else transform.value(key, options)
            if given and given != option.default:
                needed = "phonetic_decoder" if name == "pinyin" else f"the {name} transform"
                subwords = " or another that cuts subwords" * (key in Subwords.options())
                raise UsageError(f"{key} needs {needed}{subwords}")
