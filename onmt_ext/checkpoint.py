"""Checkpoints: stock OpenNMT-py's layout, plus an `onmt_ext` entry. See docs/checkpoints.md."""

import os
import pickle
import zipfile
from argparse import Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor

from onmt_ext.errors import UsageError
from onmt_ext.models.config import ModelConfig
from onmt_ext.models.model import Model
from onmt_ext.preprocessing import Preprocessing
from onmt_ext.vocab import Vocabularies

FORMAT_VERSION = 1

_GENERATOR = "generator."


@dataclass(frozen=True)
class Checkpoint:
    options: Namespace
    vocabs: Vocabularies
    weights: dict[str, Tensor]
    preprocessing: Preprocessing
    optimizer: dict[str, Any] | None = None
    progress: dict[str, Any] | None = None  # what resuming needs; stock has none

    def build_model(self, dropout: float = 0.0) -> Model:
        model = Model(ModelConfig.from_options(self.options), self.vocabs, dropout)
        model.load_state_dict(self.weights)
        return model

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
                "progress": self.progress,
            },
        }
        partial = path.with_name(path.name + ".partial")
        try:
            with partial.open("wb") as file:
                torch.save(contents, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read one of our checkpoints or one of stock's, running no code from it."""
        contents = _read(Path(path))
        vocabs = Vocabularies.from_dict(contents["vocab"])
        generator = {_GENERATOR + name: w for name, w in contents["generator"].items()}
        options = contents["opt"]
        stock_input = {
            "n_src_feats": len(vocabs.features),
            "src_feats_defaults": getattr(options, "src_feats_defaults", None),
        }
        ours = contents.get("onmt_ext", {"preprocessing": stock_input})
        if ours.get("format_version", 0) > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a later onmt-ext; upgrade to read it")
        return cls(
            options,
            vocabs,
            contents["model"] | generator,
            Preprocessing(**ours["preprocessing"]),
            contents.get("optim"),
            ours.get("progress"),
        )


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


def _read(path: Path) -> dict[str, Any]:
    pickle_module = SimpleNamespace(Unpickler=_DataUnpickler, __name__="data_pickle")
    try:
        # torch hands a file that is not a zip, or is TorchScript, to loaders that do run code.
        with zipfile.ZipFile(path) as archive:
            if any("constants.pkl" in name for name in archive.namelist()):
                raise pickle.UnpicklingError("it is TorchScript")
        # Mapped, so that translation never reads the optimiser's state from disk.
        contents = torch.load(str(path), "cpu", pickle_module, weights_only=False, mmap=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError) as error:
        raise UsageError(f"{path} is truncated or is not a checkpoint: {error}") from None
    if not (isinstance(contents, dict) and {"model", "generator", "vocab", "opt"} <= set(contents)):
        raise UsageError(f"{path} is not an OpenNMT-py checkpoint")
    return contents
