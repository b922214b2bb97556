"""Checkpoints: stock OpenNMT-py's layout, plus an `onmt_ext` entry. See docs/checkpoints.md."""

import math
import pickle
import zipfile
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from onmt_ext.errors import UsageError
from onmt_ext.models.config import ModelConfig
from onmt_ext.models.model import Model
from onmt_ext.preprocessing import Preprocessing
from onmt_ext.text.output import open_atomically
from onmt_ext.vocab import Vocabularies

FORMAT_VERSION = 3

_GENERATOR = "generator."
_STOCK_SENTENCE_LENGTH = 192  # its default src_seq_length


@dataclass(frozen=True)
class Checkpoint:
    options: Namespace
    vocabs: Vocabularies
    weights: dict[str, Tensor]
    preprocessing: Preprocessing
    sentence_length: int = _STOCK_SENTENCE_LENGTH  # in tokens; training had few longer
    optimizer: dict[str, Any] | None = None
    progress: dict[str, Any] | None = None  # what resuming needs; stock has none
    raw_weights: dict[str, Tensor] | None = None  # if `weights` is their moving average

    @property
    def step(self) -> int:
        """How many updates it has had, or 0 if it no longer knows."""
        return self.optimizer["training_step"] - 1 if self.optimizer else 0

    def build_model(self) -> Model:
        with _WithoutFirstWeights():
            model = Model(ModelConfig.from_options(self.options), self.vocabs)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UsageError(f"the checkpoint's weights do not fit its options: {error}") from None
        return model

    def for_release(self) -> Self:
        """Without what only training needs."""
        return replace(self, optimizer=None, progress=None, raw_weights=None)

    def save(self, path: Path) -> None:
        """Write the file whole or not at all."""
        weights = self.weights.items()
        contents = {
            "model": {name: w for name, w in weights if not name.startswith(_GENERATOR)},
            "generator": {
                name.removeprefix(_GENERATOR): w
                for name, w in weights
                if name.startswith(_GENERATOR)
            },
            "vocab": self.vocabs.to_dict(),
            "opt": self.options,
            "optim": self.optimizer,
            "onmt_ext": {
                "format_version": FORMAT_VERSION,
                "preprocessing": asdict(self.preprocessing),
                "sentence_length": self.sentence_length,
                "progress": self.progress,
                "raw_weights": self.raw_weights,
            },
        }
        with open_atomically(path) as file:
            try:
                torch.save(contents, file)
            except RuntimeError as error:  # torch's writer fails again as it closes a full disk
                raise error.__context__ or error from None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read one of our checkpoints or one of stock's, running no code from it."""
        contents = read_data(path)
        if not (
            isinstance(contents, dict) and {"model", "generator", "vocab", "opt"} <= {*contents}
        ):
            raise UsageError(f"{path} is not an OpenNMT-py checkpoint")
        vocabs = Vocabularies.from_dict(contents["vocab"])
        generator = {_GENERATOR + name: w for name, w in contents["generator"].items()}
        options = contents["opt"]
        ours = contents.get("onmt_ext") or _from_stock(options, vocabs)
        if ours["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a later onmt-ext; upgrade to read it")
        if ours["format_version"] == 1:
            ours = _from_format_1(ours, options)
        return cls(
            options,
            vocabs,
            contents["model"] | generator,
            # Some of the transforms for training load code that their options name.
            Preprocessing(**ours["preprocessing"]).for_translation(),
            ours["sentence_length"],
            contents.get("optim"),
            ours["progress"],
            ours["raw_weights"],
        )


def _from_stock(options: Namespace, vocabs: Vocabularies) -> dict[str, Any]:
    """What format 1 would hold. A stock model reads the tokens and features that it is given."""
    defaults = getattr(options, "src_feats_defaults", None)
    preprocessing = {"n_src_feats": len(vocabs.features), "src_feats_defaults": defaults}
    return {"format_version": 1, "preprocessing": preprocessing, "progress": None}


def _from_format_1(ours: dict[str, Any], options: Namespace) -> dict[str, Any]:
    preprocessing = {k: v for k, v in ours["preprocessing"].items() if "seq_length" not in k}
    if progress := ours["progress"]:
        del progress["random_state"]  # each batch now has a seed of its own
        for old, new in (("perplexity", "scores"), ("to_beat", "to_beat")):
            perplexity = progress.pop(old)
            progress[new] = {"ppl": perplexity} if perplexity < math.inf else {}
    return {
        "preprocessing": preprocessing,
        "sentence_length": getattr(options, "src_seq_length", _STOCK_SENTENCE_LENGTH),
        "progress": progress,
        "raw_weights": None,
    }


def average(checkpoints: Iterable[Checkpoint]) -> Checkpoint:
    """The mean of the weights of one model's checkpoints, for release."""
    first, *others = checkpoints
    shapes = {name: weight.shape for name, weight in first.weights.items()}
    for other in others:
        if other.vocabs.to_dict() != first.vocabs.to_dict():
            raise UsageError("only models with the same vocabularies can be averaged")
        if other.preprocessing != first.preprocessing:
            raise UsageError("only models with the same transforms can be averaged")
        if {name: weight.shape for name, weight in other.weights.items()} != shapes:
            raise UsageError("only models with the same architecture can be averaged")
    means = {
        name: torch.stack([c.weights[name].float() for c in (first, *others)]).mean(0)
        for name in shapes
    }
    return replace(first.for_release(), weights=means)


class _WithoutFirstWeights(TorchFunctionMode):
    """Leaves weights unset, for a checkpoint to fill. Drawing them would disturb a run's dropout.

    Stock also makes its embeddings on the meta device, for which torch would import its compiler.
    """

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        if function is torch.empty_like:
            return torch.empty(args[0].shape, **{"dtype": args[0].dtype} | (kwargs or {}))
        return function(*args, **kwargs or {})


class _DataUnpickler(pickle.Unpickler):
    """Builds tensors and plain containers only. torch 2.2's `weights_only` refuses a Namespace."""

    ALLOWED = frozenset(
        {
            "argparse.Namespace",
            "collections.OrderedDict",
            "__builtin__.set",
            "builtins.set",
            "torch._utils._rebuild_tensor_v2",
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self.ALLOWED:
            raise pickle.UnpicklingError(f"it refers to the code {module}.{name}")
        return super().find_class(module, name)


def read_data(path: str | Path) -> Any:
    """As `torch.load`, but it runs no code from the file."""
    pickle_module = SimpleNamespace(Unpickler=_DataUnpickler, __name__="data_pickle")
    try:
        # torch hands a file that is not a zip, or is TorchScript, to loaders that do run code.
        with zipfile.ZipFile(path) as archive:
            if any("constants.pkl" in name for name in archive.namelist()):
                raise pickle.UnpicklingError("it is TorchScript")
        # Mapped, so that translation never reads the optimiser's state from disk.
        return torch.load(str(path), "cpu", pickle_module, weights_only=False, mmap=True)
    except (
        zipfile.BadZipFile,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        ValueError,
    ) as error:
        raise UsageError(f"{path} is truncated or is not a checkpoint: {error}") from None
