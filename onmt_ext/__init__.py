"""OpenNMT-py for translating into Chinese: radical features and a pinyin decoder."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING

from onmt_ext.errors import UsageError
from onmt_ext.text.lookup import pinyin, radicals

if TYPE_CHECKING:
    from onmt_ext.api import Translation, Translator

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """torch is imported only for those who translate."""
        if name in ("Translation", "Translator"):
            return getattr(import_module("onmt_ext.api"), name)
        if name == "__version__":
            return import_module("importlib.metadata").version("onmt-ext")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["Translation", "Translator", "UsageError", "pinyin", "radicals"]

# OpenNMT-py 3.5.1 trips these in current torch. Users can do nothing about them.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"onmt\.")
warnings.filterwarnings("ignore", "This overload of", module=r"onmt\.")
