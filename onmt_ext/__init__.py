"""A continuation of OpenNMT-py for translating into Chinese, with radicals and a pinyin decoder."""

from importlib import import_module
from typing import TYPE_CHECKING

from onmt_ext.errors import UsageError
from onmt_ext.plugins import register_feature, register_scorer, register_transform
from onmt_ext.text.lookup import pinyin, radicals

# These are imported when they are first used, since some need torch.
_MODULES = {
    "Context": "onmt_ext.data.transforms.base",
    "Example": "onmt_ext.data.transforms.base",
    "Transform": "onmt_ext.data.transforms.base",
    "Translation": "onmt_ext.inference.translation",
    "Translator": "onmt_ext.inference.translator",
    "option": "onmt_ext.config.option",
    "train": "onmt_ext.training.api",
}

if TYPE_CHECKING:
    from onmt_ext.config.option import option
    from onmt_ext.data.transforms.base import Context, Example, Transform
    from onmt_ext.inference.translation import Translation
    from onmt_ext.inference.translator import Translator
    from onmt_ext.training.api import train

    __version__: str
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(_MODULES[name]), name)
        if name == "__version__":
            return import_module("importlib.metadata").version("onmt-ext")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Context",
    "Example",
    "Transform",
    "Translation",
    "Translator",
    "UsageError",
    "option",
    "pinyin",
    "radicals",
    "register_feature",
    "register_scorer",
    "register_transform",
    "train",
]
