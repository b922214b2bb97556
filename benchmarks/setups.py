"""The models that are timed, each as a configuration for us and as one for OpenNMT-py."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import yaml

from onmt_ext.config.files import read_options
from onmt_ext.data.corpora import Corpora
from onmt_ext.data.pipeline import Pipeline
from onmt_ext.data.transforms.base import Example
from onmt_ext.text.lines import read_lines
from onmt_ext.text.output import write_lines
from onmt_ext.text.tokens import join_features

Options = dict[str, Any]
Pair = tuple[str, str]

_RECIPES = Path(__file__).parent.parent / "recipes"
_OURS_ONLY = {
    *("transforms", "src_segmenter", "tgt_segmenter", "valid_epochs"),
    *("model_dtype", "phonetic_decoder", "param_init_glorot_normal"),
    *("embedding_dropout", "reuse_vocab"),
}
_PLAIN_RUN = {"decay_method": "none", "early_stopping": 0, "keep_checkpoint": 1}
# OpenNMT-py drops out embeddings. A sample is timed with the whole corpus's vocabulary.
_PLAIN_RUN |= {"embedding_dropout": True, "reuse_vocab": True}

ADAM = {"optim": "adam", "learning_rate": 0.001, "batch_size": 64}


@dataclass(frozen=True)
class Setup:
    name: str
    recipe: str
    changes: Options = field(default_factory=dict)

    @property
    def language(self) -> str:
        return self.recipe[:2]

    @property
    def options(self) -> Options:
        recipe = read_options(_RECIPES / f"{self.recipe}.yaml")
        return recipe | _PLAIN_RUN | self.changes

    def but(self, **changes: Any) -> Self:
        return replace(self, changes=self.changes | changes)

    def pairs(self, data: Path, split: str = "train") -> list[Pair]:
        folder = data / f"{self.language}-zh"
        files = [sorted(folder.glob(f"{split}.{side}*")) for side in (self.language, "zh")]
        if not all(files):
            raise SystemExit(f"{folder} has no {split} files; make quickstart leaves some in data")
        return list(zip(*(read_lines(found[0]) for found in files), strict=True))

    def pipeline(self) -> Pipeline:
        valid = Corpora.from_options(self.options).valid
        assert valid is not None
        return Pipeline(valid.preprocessing.for_translation())

    def our_config(self, stem: Path, pairs: Iterable[Pair]) -> Path:
        return _write_config(stem, pairs, self.options)

    def peer_config(self, stem: Path, examples: list[Example]) -> Path:
        """OpenNMT-py is given the text already segmented and annotated."""
        options = {key: value for key, value in self.options.items() if key not in _OURS_ONLY}
        features = len(examples[0].src_feats)
        if features:
            options |= {"transforms": ["inferfeats"], "n_src_feats": features}
        options |= {"bucket_size": len(examples), "save_data": str(stem), "overwrite": True}
        pairs = [(annotated(example), " ".join(example.tgt or ())) for example in examples]
        return _write_config(stem, pairs, options)


def annotated(example: Example) -> str:
    return join_features(example.src, *example.src_feats)


def vocabulary_files(stem: Path) -> Options:
    return {f"{side}_vocab": f"{stem}.vocab.{side}" for side in ("src", "tgt")}


def _write_config(stem: Path, pairs: Iterable[Pair], options: Options) -> Path:
    files = {f"path_{side}": f"{stem}.{side}" for side in ("src", "tgt")}
    for path, lines in zip(files.values(), zip(*pairs, strict=True), strict=True):
        write_lines(Path(path), lines)
    options = options | {"data": {"train": files}, "save_model": str(stem)}
    write_lines(config := Path(f"{stem}.yaml"), [yaml.safe_dump(options)])
    return config


RADICAL = Setup("radical", "ja-zh-radical", ADAM)
RNNSEARCH = Setup("RNNsearch", "en-zh-rnnsearch")
PA_NMT = Setup("PA-NMT", "en-zh-phonetic")
# OpenNMT-py's nearest to RNNsearch. Its encoder must be as wide as its decoder.
GRU = Setup("GRU", "en-zh-rnnsearch", {"decoder_type": "rnn", "enc_hid_size": 1024})
TRANSFORMER = Setup(
    "Transformer",
    "ja-zh-char",
    ADAM
    | {"encoder_type": "transformer", "decoder_type": "transformer", "position_encoding": True}
    | {"layers": 3, "heads": 8, "transformer_ff": 2048, "dropout": 0.1, "learning_rate": 0.0003}
    | {"param_init": 0, "param_init_glorot": True, "self_attn_type": "scaled-dot"},
)
