"""A checkpoint and its file: OpenNMT-py's layout, with an entry `onmt_ext` for the rest."""

from argparse import Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from onmt_ext.checkpoint.entries import (
    preprocessing_entry,
    read_preprocessing,
    read_vocabularies,
    vocabularies_entry,
)
from onmt_ext.checkpoint.migrations import FORMAT_VERSION, USUAL_SENTENCE_LENGTH, migrated
from onmt_ext.compat.options import for_checkpoint, from_checkpoint
from onmt_ext.compat.pickles import read_pickle, write_pickle
from onmt_ext.compat.weights import Weights, from_opennmt, to_opennmt
from onmt_ext.config.data import DataConfig
from onmt_ext.config.model import ModelConfig
from onmt_ext.config.option import Options
from onmt_ext.data.fingerprint import Fingerprint
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.vocab import Vocabularies
from onmt_ext.errors import DamagedFileError, UsageError
from onmt_ext.text.output import open_atomically

if TYPE_CHECKING:
    from onmt_ext.models.model import Model


@dataclass(frozen=True)
class Checkpoint:
    """Its arrays map its file, which Windows cannot replace or delete until they are gone."""

    options: Options  # of the run that made it
    vocabs: Vocabularies
    weights: Weights
    preprocessing: Preprocessing
    sentence_length: int = USUAL_SENTENCE_LENGTH  # in tokens; training had few longer
    optimizer: dict[str, Any] | None = None
    progress: dict[str, Any] | None = None  # what resuming needs; OpenNMT-py has none
    raw_weights: Weights | None = None  # if `weights` is their moving average
    fingerprint: Fingerprint | None = None  # formats 1 to 3 have none, nor has OpenNMT-py
    pinned: Options = field(default_factory=dict)  # options that overrule a resuming run's

    @property
    def step(self) -> int:
        """How many updates it has had, or 0 if it no longer knows."""
        return self.optimizer["training_step"] - 1 if self.optimizer else 0

    @property
    def model_config(self) -> ModelConfig:
        return ModelConfig.from_options(self.options)

    def corpus_files(self, folder: Path) -> list[Path]:
        """Where its text may be, if the checkpoint is in this folder."""
        data = self.options.get("data")
        if isinstance(data, str):  # as formats 1 to 3 have it
            data = DataConfig.value("data", self.options)
        entries = [entry for entry in (data or {}).values() if isinstance(entry, dict)]
        named = [Path(str(entry.get(key))) for entry in entries for key in ("path_src", "path_tgt")]
        return named + [folder / path for path in self.options.get("corpus_files", ())]

    def build_model(self) -> "Model":
        from onmt_ext.models.model import Model  # it needs torch

        return Model.with_weights(self.model_config, self.vocabs, self.weights)

    def for_release(self) -> Self:
        """Without what only training needs."""
        return replace(self, optimizer=None, progress=None, raw_weights=None)

    def save(self, path: Path) -> None:
        """Write the file whole or not at all."""
        model, generator = to_opennmt(self.weights, self.options)
        contents = {
            "model": model,
            "generator": generator,
            "vocab": vocabularies_entry(self.vocabs),
            "opt": Namespace(**for_checkpoint(self.options, len(self.vocabs.features))),
            "optim": self.optimizer,
            "onmt_ext": {
                "format_version": FORMAT_VERSION,
                "preprocessing": preprocessing_entry(self.preprocessing),
                "sentence_length": self.sentence_length,
                "progress": self.progress,
                "raw_weights": self.raw_weights,
                "fingerprint": self.fingerprint and self.fingerprint.sections,
                "pinned": dict(self.pinned),
            },
        }
        with open_atomically(path) as file:
            write_pickle(contents, file)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read one of our checkpoints or one of OpenNMT-py's, running no code from it."""
        contents = read_pickle(path)
        entries = ("model", "generator", "vocab", "opt")
        if not (isinstance(contents, dict) and all(name in contents for name in entries)):
            raise UsageError(f"{path} is not an OpenNMT-py checkpoint")
        try:
            return cls._of(contents)
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise DamagedFileError(f"{path} is damaged: {type(error).__name__}: {error}") from None

    @classmethod
    def _of(cls, contents: dict[str, Any]) -> Self:
        ours = migrated(contents)
        weights = from_opennmt(contents["model"], contents["generator"])
        if not all(isinstance(weight, np.ndarray) for weight in weights.values()):
            raise TypeError("a weight is not a tensor")
        return cls(
            from_checkpoint(contents["opt"]),
            read_vocabularies(contents["vocab"]),
            weights,
            read_preprocessing(ours["preprocessing"]),
            int(ours["sentence_length"]),
            contents.get("optim"),
            ours["progress"],
            ours["raw_weights"],
            Fingerprint(ours["fingerprint"]) if ours["fingerprint"] else None,
            dict(ours["pinned"]),
        )
