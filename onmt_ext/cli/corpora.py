"""The corpora that a configuration names under `data:`."""

import math
from argparse import Namespace

import yaml
from onmt.constants import CorpusName

from onmt_ext.cli import text_encoding
from onmt_ext.errors import UsageError, nearest, unsupported
from onmt_ext.log import start_logging
from onmt_ext.preprocessing import Preprocessing
from onmt_ext.preprocessing.stock import transform_defaults
from onmt_ext.text.output import require_distinct
from onmt_ext.training.reading import CorpusConfig

_CORPUS_SETTINGS = transform_defaults(["prefix", "suffix", "normalize", "clean"]).keys()
_CORPUS_KEYS = {"path_src", "path_tgt", "transforms", "weight", "encoding", *_CORPUS_SETTINGS}


def read_corpora(options: Namespace) -> tuple[list[CorpusConfig], CorpusConfig | None]:
    """The training corpora and the validation corpus under `data:`."""
    entries = _data_entries(options)
    corpora = {name: _corpus(name, entry, options) for name, entry in entries.items()}
    if len({corpus.preprocessing.radicals for corpus in corpora.values()}) > 1:
        raise UsageError("the radicals transform must be on every corpus or on none")
    used = {name for corpus in corpora.values() for name in corpus.preprocessing.transforms}
    for name, remedy in (("radicals", "the radicals transform"), ("pinyin", "phonetic_decoder")):
        for option in (*transform_defaults([name]), *["pinyin_text"] * (name == "pinyin")):
            if getattr(options, option) and name not in used:
                raise UsageError(f"{option} needs {remedy}")
    valid = corpora.pop(CorpusName.VALID, None)
    return list(corpora.values()), valid


def _corpus(name: str, entry: object, options: Namespace) -> CorpusConfig:
    if not isinstance(entry, dict) or not {"path_src", "path_tgt"} <= entry.keys():
        raise UsageError(f"corpus {name} needs path_src and path_tgt")
    entry = {key: value for key, value in entry.items() if value is not None}
    for key in entry.keys() - _CORPUS_KEYS:
        if key in ("path_align", "path_txt"):
            raise unsupported(key)
        known = nearest(str(key), _CORPUS_KEYS)
        raise UsageError(f"corpus {name}: unknown key {key}; the nearest is {known}")
    weight, transforms = entry.get("weight", 1), entry.get("transforms", options.transforms)
    if not (isinstance(weight, int | float) and 0 < weight < math.inf):
        raise UsageError(f"corpus {name}: weight must be a number above 0")
    if not isinstance(transforms, list):
        raise UsageError(f"corpus {name}: transforms must be a list")
    if options.phonetic_decoder and "pinyin" not in transforms:
        transforms = [*transforms, "pinyin"]
    elif "pinyin" in transforms and not options.phonetic_decoder:
        raise UsageError("the pinyin transform needs phonetic_decoder: true")
    encoding = entry.get("encoding", options.encoding)
    encodings = encoding if isinstance(encoding, list) else [encoding]

    preprocessing = Preprocessing.from_options(
        Namespace(**vars(options) | {"transforms": transforms})
    )
    return CorpusConfig(
        name,
        str(entry.get("path_src")),
        str(entry.get("path_tgt")),
        preprocessing.overridden({key: entry[key] for key in entry.keys() & _CORPUS_SETTINGS}),
        weight,
        options.skip_empty_level,
        [text_encoding(str(name)) for name in encodings or options.encoding],
    )


def start_training_log(options: Namespace) -> None:
    """The log is appended to, so it must not be a file that the run reads."""
    if options.log_file:
        corpora = [entry for entry in _data_entries(options).values() if isinstance(entry, dict)]
        files = [str(entry.get(f"path_{side}")) for entry in corpora for side in ("src", "tgt")]
        others = (options.config, options.train_from, options.src_vocab, options.tgt_vocab)
        require_distinct(options.log_file, *files, *others)
    start_logging(options.log_file, options.log_file_level)


def _data_entries(options: Namespace) -> dict[str, object]:
    try:
        entries = yaml.safe_load(options.data)
    except yaml.YAMLError:
        entries = None
    if not isinstance(entries, dict) or not entries.keys() - {CorpusName.VALID}:
        raise UsageError("data must name a training corpus, with its path_src and path_tgt")
    return entries
