"""OpenNMT-py's options that we ignore or refuse, and its other spellings of ours."""

import logging
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from onmt_ext.config.option import Options
from onmt_ext.errors import UsageError, nearest, unsupported

REFUSED_TRANSFORMS = {
    "bart": (
        *("permute_sent_ratio", "rotate_ratio", "insert_ratio", "random_ratio", "mask_ratio"),
        *("mask_length", "poisson_lambda", "replace_length"),
    ),
    "docify": ("doc_length", "max_context"),
    "inlinetags": (
        *("tags_dictionary_path", "tags_corpus_ratio", "max_tags", "paired_stag", "paired_etag"),
        *("isolated_tag", "src_delimiter"),
    ),
    "terminology": (
        *("termbase_path", "src_spacy_language_model", "tgt_spacy_language_model"),
        *("term_corpus_ratio", "term_example_ratio", "term_source_delimiter"),
        *("src_term_stoken", "tgt_term_stoken", "tgt_term_etoken"),
    ),
    "insert_mask_before_placeholder": ("response_patterns",),
}
REFUSED_CORPUS_KEYS = ("path_align", "path_txt")

# Each is refused unless it has this value, its default. These change what a model computes.
_ARCHITECTURE = {
    **{"model_task": "seq2seq", "context_gate": None, "copy_attn": False, "coverage_attn": False},
    **{"global_attention_function": "softmax", "generator_function": "softmax"},
    **{"relative_positions_buckets": 0, "sliding_window": 0, "num_experts": 0, "num_kv": 0},
    **{"multiquery": False, "parallel_residual": False},
}
_EVERYWHERE = {
    **{"parallel_mode": "data_parallel", "gpu_verbose_level": 0, "data_type": "text"},
    **{"quant_layers": [], "quant_type": "", "w_bit": 4, "group_size": 128},
}
_IN_TRAINING = {
    **{"model_type": "text", "truncated_decoder": 0, "cnn_kernel_width": 3, "aan_useffn": False},
    **{"bridge_extra_node": True, "bidir_edges": True, "state_dim": 512, "n_edge_types": 2},
    **{"n_node": 2, "n_steps": 2, "src_ggnn_size": 0},
    **{"num_experts_per_tok": 2, "shared_layer_norm": False},
    **{"lambda_align": 0.0, "alignment_layer": -3, "alignment_heads": 0},
    **{"full_context_alignment": False, "lambda_coverage": 0.0},
    **{"copy_attn_type": None, "copy_attn_force": False, "reuse_copy_attn": False},
    **{"copy_loss_by_seqlength": False, "zero_out_prompt_loss": False},
    **{"lm_prior_model": None, "lm_prior_lambda": 0.0, "lm_prior_tau": 1.0},
    **{"lora_layers": [], "lora_embedding": False, "lora_rank": 2, "lora_alpha": 1},
    **{"lora_dropout": 0.0, "use_ckpting": [], "save_format": "pytorch", "override_opts": False},
    **{"src_seq_length_trunc": None, "tgt_seq_length_trunc": None, "exp": "", "exp_host": ""},
    **{"dump_transforms": False, "dump_preds": None, "scoring_debug": False},
}
_IN_COUNTING = {"dump_samples": False, "learn_subwords": False, "learn_subwords_size": 32000}
_IN_TRANSLATION = {
    **{"world_size": 1, "gpu_backend": "nccl", "master_ip": "localhost", "master_port": 10000},
    **{"timeout": 60, "fp32": False, "int8": False, "ratio": 0.0, "stepwise_penalty": False},
    **{"report_align": False, "gold_align": False, "align_debug": False},
    **{"dump_beam": "", "profile": False},
}
_REFUSED_VALUES = {
    "encoder_type": ("ggnn", "mean", "cnn", "transformer_lm"),
    "decoder_type": ("cnn", "transformer_lm"),
    "rnn_type": ("SRU",),
    "global_attention": ("none",),
    "self_attn_type": ("average",),
    "max_relative_positions": ("-2",),  # ALiBi
    "optim": ("sparseadam", "adamw8bit", "pagedadamw8bit", "pagedadamw32bit"),
    "format": ("ctranslate2",),
}

# They tune machinery that we do not have, or say what we can see for ourselves.
_NO_EFFECT = {"self_attn_type", *(name for names in REFUSED_TRANSFORMS.values() for name in names)}
_NO_EFFECT_IN_TRAINING = {
    *("num_workers", "num_threads", "prefetch_factor", "vocab_sample_queue_size", "save_data"),
    *("bucket_size_init", "bucket_size_increment", "apex_opt_level", "loss_scale"),
    *("embeddings_type", "verbose"),
}

_SCORES = {"BLEU": "zh_bleu", "TER": "ter"}  # its BLEU cannot cut Chinese into words
_OTHER_VALUES: dict[str, Mapping[str, str]] = {
    "model_dtype": {"fp16": "auto"},
    "precision": {"fp16": "bf16", "": "fp32"},
    "optim": {"fusedadam": "adam"},  # torch's own is fused
    "valid_metrics": _SCORES,
    "early_stopping_criteria": _SCORES,
    "log_file_level": {str(n): logging.getLevelName(n) for n in range(0, 60, 10)},
}
# Older guides to OpenNMT-py still use these names.
_FORMER_NAMES = {
    "rnn_size": "hidden_size",
    "enc_rnn_size": "enc_hid_size",
    "dec_rnn_size": "dec_hid_size",
}
OTHER_FLAGS = {
    "lm_prior_lambda": ["-lambda_prior_lambda"],
    "lm_prior_tau": ["-lambda_prior_tau"],
    "override_opts": ["-override-opts"],
    "quantization": ["-q"],
    "fp32": ["-f"],
}

# Its Adafactor reads these from a saved optimiser.
ADAFACTOR_SETTINGS = {
    **{"beta1": 0.9, "beta2": 0.999, "eps1": 1e-30, "eps2": 1e-3, "cliping_threshold": 1},
    **{"enable_factorization": True, "enable_momentum": True, "non_constant_decay": True},
    **{"ams_grad": False, "weight_decay": 0},
}


class Foreign(NamedTuple):
    """The options that one of OpenNMT-py's commands has and ours does not."""

    ignored: Collection[str] = ()
    refused: Options = MappingProxyType({})
    translates: bool = False

    @property
    def names(self) -> list[str]:
        return [*self.ignored, *self.refused, *["gpu_ranks"] * self.translates]

    def adopt(self, options: Options, ours: Collection[str]) -> dict[str, Any]:
        """Those that are ours, in our spelling. Each of the rest has no effect, or is an error."""
        adopted, known = {}, {*ours, *self.names}
        for name, value in options.items():
            if name not in known:
                raise unknown_option(name, ours)
            if value is None:
                continue
            if str(_single(value)) in _REFUSED_VALUES.get(name, ()):
                raise unsupported(f"{name}: {_single(value)}")
            if name in self.refused and not _is_same(value, self.refused[name]):
                raise unsupported(name)
            if name in ours:
                adopted[name] = _respelt(name, value)
        return adopted | _for_translation(options) if self.translates else adopted


_TRAINING_REFUSED = _ARCHITECTURE | _EVERYWHERE | _IN_TRAINING
# One file serves both commands, so training lets through what is meant for counting.
TRAIN = Foreign(
    sorted({*_NO_EFFECT, *_NO_EFFECT_IN_TRAINING, *_IN_COUNTING, "overwrite"}),
    _TRAINING_REFUSED | {"n_sample": 0},
)
BUILD_VOCAB = Foreign(sorted(_NO_EFFECT | _NO_EFFECT_IN_TRAINING), _TRAINING_REFUSED | _IN_COUNTING)
TRANSLATE = Foreign(sorted(_NO_EFFECT), _EVERYWHERE | _IN_TRANSLATION, translates=True)
AVERAGE_MODELS = Foreign(["fp32"])  # the mean always is
RELEASE_MODEL = Foreign(refused={"quantization": None})


def unknown_option(name: str, known: Collection[str]) -> UsageError:
    suggestion = _FORMER_NAMES.get(name) or nearest(name, known)
    return UsageError(f"unknown option {name}; the nearest is {suggestion}")


def from_checkpoint(saved: Options) -> dict[str, Any]:
    """The entries of a checkpoint's `opt`, in our spelling. It refuses a model that we lack."""
    for name, value in saved.items():
        is_other = name in _ARCHITECTURE and not _is_same(value, _ARCHITECTURE[name])
        if is_other or (name != "optim" and str(value) in _REFUSED_VALUES.get(name, ())):
            raise unsupported(f"a model with {name}: {value}")
    return {name: _respelt(name, value) for name, value in saved.items()}


def for_checkpoint(options: Options, feature_count: int) -> dict[str, Any]:
    """Our options, with all else that OpenNMT-py reads in a checkpoint's `opt`."""
    saved = {**_TRAINING_REFUSED, "self_attn_type": "scaled-dot", **options}
    saved = {name: list(v) if isinstance(v, tuple) else v for name, v in saved.items()}
    if isinstance(widths := saved.get("feat_vec_size"), list) and len(set(widths)) == 1:
        saved["feat_vec_size"] = widths[0]
    if saved.get("enc_hid_size") == saved.get("dec_hid_size") is not None:
        saved["hidden_size"] = saved["dec_hid_size"]  # its noam schedules read it
    if saved.get("decay_method") in ("plateau", "linear"):
        saved["start_decay_steps"] = None
    return saved | {"n_src_feats": feature_count, "brnn": saved.get("encoder_type") == "brnn"}


def _for_translation(options: Options) -> dict[str, Any]:
    changes = {}
    if (ranks := options.get("gpu_ranks")) not in (None, []):
        if isinstance(_single(ranks), list | tuple):
            raise unsupported("more than one of gpu_ranks")
        changes["gpu"] = _single(ranks)
    return changes


def _respelt(name: str, value: Any) -> Any:
    if (spellings := _OTHER_VALUES.get(name)) is None or value is None:
        return value
    if isinstance(value, list | tuple):
        return [_respelt(name, item) for item in value]
    return spellings.get(str(value), str(value).lower() if spellings is _SCORES else value)


def _single(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value


def _is_same(value: Any, default: Any) -> bool:
    """A flag gives a list of words, which is empty for a switch."""
    if value == [] and isinstance(default, bool):
        return default
    try:
        return float(_single(value)) == default
    except (TypeError, ValueError):
        return str(_single(value)).lower() == str(default).lower()
