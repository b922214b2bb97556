"""The vocabularies and the preprocessing, as the plain data of a checkpoint."""

from typing import Any

from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.transforms.registry import is_transform, transform_options
from onmt_ext.data.vocab import Vocab, Vocabularies
from onmt_ext.errors import UsageError
from onmt_ext.text.tokens import BOS


def vocabularies_entry(vocabs: Vocabularies) -> dict[str, Any]:
    """OpenNMT-py's keys, and more for PA-NMT and the copy mechanism."""
    entry: dict[str, Any] = {
        "src": vocabs.source.ids_to_tokens,
        "tgt": vocabs.target.ids_to_tokens,
        "data_task": "seq2seq",
        "decoder_start_token": vocabs.start_token,
    }
    if vocabs.features:
        entry["src_feats"] = [feature.ids_to_tokens for feature in vocabs.features]
    if vocabs.pinyin is not None:
        entry |= {"pinyin": vocabs.pinyin.ids_to_tokens, "sigma": list(vocabs.sigma)}
    if vocabs.copies:
        entry["copies"] = list(vocabs.copies)
    return entry


def read_vocabularies(entry: dict[str, Any]) -> Vocabularies:
    source, target = _vocab(entry["src"]), _vocab(entry["tgt"])
    pinyin = _vocab(entry["pinyin"]) if "pinyin" in entry else None
    return Vocabularies(
        source,
        target,
        features=tuple(map(_vocab, entry.get("src_feats", ()))),
        pinyin=pinyin,
        sigma=() if pinyin is None else _ids(entry["sigma"], target, pinyin),
        start_token=str(entry.get("decoder_start_token", BOS)),
        copies=_ids(entry["copies"], source, target) if "copies" in entry else (),
    )


def _vocab(tokens: list[Any]) -> Vocab:
    if set(map(type, tokens)) != {str}:
        raise TypeError("a vocabulary is not a list of tokens")
    return Vocab(tokens)


def _ids(ids: list[Any], keys: Vocab, values: Vocab) -> tuple[int, ...]:
    if len(ids) != len(keys) or not 0 <= min(ids) <= max(ids) < len(values):
        raise ValueError("a map of ids does not fit its vocabularies")
    return tuple(map(int, ids))


def preprocessing_entry(preprocessing: Preprocessing) -> dict[str, Any]:
    """A file's contents are text of a character a byte, since a pickle builds bytes by a call."""
    settings = preprocessing.settings.items()
    return preprocessing.values() | {
        "settings": {k: _plain(v) for k, v in settings if not isinstance(v, bytes)},
        "files": {k: v.decode("latin-1") for k, v in settings if isinstance(v, bytes)},
    }


def read_preprocessing(entry: dict[str, Any]) -> Preprocessing:
    names = entry.get("transforms", ())
    if missing := ", ".join(name for name in names if not is_transform(name)):
        raise UsageError(f"the model needs the plug-in {missing}; install or register it")
    # A setting must never be taken for the path of a file to read.
    paths = {name for name, option in transform_options(names).items() if option.type is bytes}
    settings = {k: v for k, v in entry.get("settings", {}).items() if k not in paths}
    settings |= {k: text.encode("latin-1") for k, text in entry.get("files", {}).items()}
    own = {name: entry[name] for name in Preprocessing.options().keys() & entry.keys()}
    return Preprocessing(**own, settings=settings).for_translation()


def _plain(value: object) -> object:
    return value if isinstance(value, int | float | tuple | dict | None) else str(value)
