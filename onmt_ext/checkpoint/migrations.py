"""From the `onmt_ext` entry of any earlier format, or from none, to that of the present one."""

import math
from typing import Any

from onmt_ext.compat.weights import from_opennmt
from onmt_ext.errors import UsageError

FORMAT_VERSION = 4

USUAL_SENTENCE_LENGTH = 192  # the default of src_seq_length


def migrated(contents: dict[str, Any]) -> dict[str, Any]:
    ours = contents.get("onmt_ext") or _from_opennmt(contents)
    if (version := ours["format_version"]) > FORMAT_VERSION:
        raise UsageError("it was written by a later onmt-ext; upgrade to read it")
    if version == 1:
        ours = _from_format_1(ours, contents["opt"])
    if version < 4:
        ours = _from_format_3(ours, contents)
    return ours


def _from_format_3(ours: dict[str, Any], contents: dict[str, Any]) -> dict[str, Any]:
    """Formats 2 and 3 differ only in the models that they can hold."""
    pinned: dict[str, Any] = {"embedding_dropout": True} if "onmt_ext" in contents else {}
    if "pinyin" in contents["vocab"]:
        in_context = bool(contents["opt"].get("pinyin_in_context"))
        pinned |= {"pinyin_conventions": 1, "pinyin_in_context": in_context}
    raw_weights = ours["raw_weights"] and from_opennmt(ours["raw_weights"], {})
    return ours | {"raw_weights": raw_weights, "fingerprint": None, "pinned": pinned}


def _from_opennmt(contents: dict[str, Any]) -> dict[str, Any]:
    """What format 1 would hold. Such a model reads the tokens and features that it is given."""
    preprocessing = {
        "n_src_feats": len(contents["vocab"].get("src_feats", ())),
        "src_feats_defaults": contents["opt"].get("src_feats_defaults"),
    }
    return {"format_version": 1, "preprocessing": preprocessing, "progress": None}


def _from_format_1(ours: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    if progress := ours["progress"]:
        del progress["random_state"]  # each batch has a seed of its own
        for old, new in (("perplexity", "scores"), ("to_beat", "to_beat")):
            perplexity = progress.pop(old)
            progress[new] = {"ppl": perplexity} if perplexity < math.inf else {}
    length = options.get("src_seq_length", USUAL_SENTENCE_LENGTH)
    return ours | {"sentence_length": length, "raw_weights": None}
