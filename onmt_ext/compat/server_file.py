"""OpenNMT-py's `conf.json`, as the options of `onmt_translate` for each of its models."""

import json
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from onmt_ext.errors import UsageError, nearest, unsupported
from onmt_ext.log import logger
from onmt_ext.text.lines import read_lines

Options = dict[str, Any]

_KEYS = {"id", "name", "model", "models", "model_root", "opt", "tokenizer", "features"}
_FEATURE_KEYS = {"n_src_feats", "src_feats_defaults", "reversible_tokenization"}
_TOKENIZER_KEYS = {"sentencepiece": {"type", "model"}, "pyonmttok": {"type", "mode", "params"}}
_NOTHING_TO_DO = {"load", "timeout", "on_timeout"}  # every model is loaded at once, and stays
_LOGGING = ("verbose", "report_time", "log_file", "log_file_level")
_REFUSED = {"preprocess", "postprocess", "custom_opt"}
_REFUSED |= {"ct2_model", "ct2_translator_args", "ct2_translate_batch_args"}


class Entry(NamedTuple):
    paths: list[str]
    options: Options
    description: Options  # what its /models says of it


def read_server_file(path: str) -> dict[int, Entry]:
    try:
        config = json.loads("\n".join(read_lines(path)))
        _require_known(config, {"models", "models_root"})
        entries: dict[int, Entry] = {}
        for model in config["models"]:
            model_id = model.get("id", next(n for n in count() if n not in entries))
            if not isinstance(model_id, int):
                raise UsageError(f"{path}: the id {model_id!r} is not an integer")
            if model_id in entries:
                raise UsageError(f"{path}: the id {model_id} is taken")
            root = model.get("model_root", config.get("models_root", "available_models"))
            entries[model_id] = _entry(model, Path(root))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    except KeyError as error:
        raise UsageError(f"{path} lacks the key {error}") from None
    except (TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a server's configuration: {error}") from None
    if not entries:
        raise UsageError(f"{path} lists no models")
    return entries


def describe(paths: list[str], options: Options, timeout: float = -1) -> Options:
    return {"models": paths, "opt": options, "loaded": True, "timeout": timeout}


def _require_known(entries: Mapping[str, Any], known: Collection[str]) -> None:
    for key in sorted(entries.keys() - {*known}):
        if key in _REFUSED:
            raise unsupported(key)
        raise UsageError(f"unknown key {key}; the nearest is {nearest(key, known)}")


def _entry(model: Mapping[str, Any], root: Path) -> Entry:
    _require_known(model, _KEYS | _NOTHING_TO_DO)
    _require_known(model.get("features") or {}, _FEATURE_KEYS)
    if "model" in model and "models" in model:
        raise UsageError("a model has the key model or the key models, and not both")
    names = model.get("models") or model["model"]
    paths = [str(root / name) for name in ([names] if isinstance(names, str) else names)]
    options = dict(model.get("features") or {})
    description = describe(paths, model.get("opt", {}), model.get("timeout", -1))
    if tokenizer := model.get("tokenizer"):
        if "type" not in tokenizer:
            _require_known(tokenizer, {"src", "tgt"})
        sides = {side: tokenizer.get(side, tokenizer) for side in ("src", "tgt")}
        options |= _tokenizer_options(sides, root)
        description["tokenizer"] = sides
    options |= description["opt"]
    for name in _LOGGING:
        if options.pop(name, None) is not None:
            logger.warning(f"{name} does nothing in a model's opt; see -log_file and --debug")
    return Entry(paths, options, description)


def _tokenizer_options(sides: Mapping[str, Mapping[str, Any]], root: Path) -> Options:
    kinds = {tokenizer["type"] for tokenizer in sides.values()}
    if len(kinds) > 1 or not kinds <= _TOKENIZER_KEYS.keys():
        raise UsageError("a tokenizer's type must be sentencepiece or pyonmttok, on both sides")
    for tokenizer in sides.values():
        _require_known(tokenizer, _TOKENIZER_KEYS[tokenizer["type"]])
    if kinds == {"sentencepiece"}:
        files = {f"{side}_subword_model": str(root / t["model"]) for side, t in sides.items()}
        return {"transforms": ["sentencepiece", "inferfeats"], **files}
    options: Options = {"transforms": ["onmt_tokenize", "inferfeats"]}
    for side, tokenizer in sides.items():
        arguments = {"mode": tokenizer["mode"], **tokenizer["params"]}
        for key, kind in (("bpe_model_path", "bpe"), ("sp_model_path", "sentencepiece")):
            if key in arguments:
                options[f"{side}_subword_type"] = kind
                options[f"{side}_subword_model"] = str(root / arguments.pop(key))
        if "vocabulary_path" in arguments:
            options[f"{side}_subword_vocab"] = str(root / arguments.pop("vocabulary_path"))
            options[f"{side}_vocab_threshold"] = arguments.pop("vocabulary_threshold", 0)
        options[f"{side}_onmttok_kwargs"] = arguments
    return options
