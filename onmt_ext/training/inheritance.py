"""What `train_from` brings to a run. An option that the user gives is obeyed or refused."""

from pathlib import Path
from typing import Any

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.config.data import VocabConfig
from onmt_ext.config.model import SHORTHANDS, ModelConfig
from onmt_ext.config.option import Config, Options
from onmt_ext.config.training import OptimizerConfig, RunConfig, WeightsConfig
from onmt_ext.data.preprocessing import Preprocessing
from onmt_ext.data.transforms.labels import Pinyin
from onmt_ext.data.vocabulary_files import read_counts
from onmt_ext.errors import UsageError

_IN_RUNNING_MEANS = ("optim", "adagrad_accumulator_init")
_VOCABULARY_PLACES = ("save_model", "src_vocab", "tgt_vocab", "reuse_vocab")
_VECTORS = [name for name, option in WeightsConfig.options().items() if option.rules.names_file]
_ROOM_FOR_SPECIALS = 64


def inherit(options: Options, start: Checkpoint) -> dict[str, Any]:
    """The options with what they leave unsaid taken from the checkpoint."""
    run = RunConfig.from_options(options)
    architecture = start.model_config.values()
    _require_same(_given(ModelConfig, options), architecture, run, "a model keeps its architecture")
    inherited = _saved(Pinyin, start) if start.vocabs.pinyin else {}
    if not run.update_vocab:
        _require_same_tokens(options, start, run)
        inherited |= _saved(VocabConfig, start, _VOCABULARY_PLACES)
    vectors = {name: start.options.get(name) for name in _VECTORS}
    _require_same(_given(WeightsConfig, options), vectors, run, "its weights take their place")
    inherited |= _optimizer(options, start, run)
    return {**inherited, **options, **architecture, **pinned(start, run)}


def pinned(start: Checkpoint, run: RunConfig) -> dict[str, Any]:
    """A run that began under other conventions keeps them, though its recipe has moved on."""
    is_new_run = run.reset_optim == "all"
    return {
        name: value
        for name, value in start.pinned.items()
        if not is_new_run or name in Pinyin.options()  # which its vocabulary of labels rests on
    }


def require_same_units(new: Preprocessing, start: Checkpoint, run: RunConfig) -> None:
    """A vocabulary of characters does not serve words, nor does one subword model's another's."""
    if run.update_vocab:
        return
    was, now = ({**p.values(), **p.settings} for p in (start.preprocessing, new))
    names = [f"{side}_{kind}" for side in ("src", "tgt") for kind in ("segmenter", "subword_model")]
    if (
        was.get("shuffle_radicals", 0) != now.get("shuffle_radicals", 0)
        and "radicals" in new.features
    ):
        raise UsageError(
            f"shuffle_radicals was {was.get('shuffle_radicals', 0)} for {run.train_from}"
        )
    for name in names:
        # With `space`, the text has been cut beforehand, perhaps in just the same way.
        if len({was.get(name), now.get(name)} - {None, "space"}) > 1:
            change = f"{was[name]}, not {now[name]}" if "segmenter" in name else "another file"
            raise UsageError(
                f"{name} was {change} for {run.train_from}, whose vocabulary is of those tokens; "
                "keep it, or set update_vocab and reset_optim: all with a new -save_model"
            )
    computed = start.preprocessing.features
    if len(new.features) == len(computed) and new.features != computed:
        raise UsageError(f"the source features of {run.train_from} are {', '.join(computed)}")


def _optimizer(options: Options, start: Checkpoint, run: RunConfig) -> dict[str, Any]:
    given, saved = _given(OptimizerConfig, options), _saved(OptimizerConfig, start)
    if start.optimizer and run.reset_optim in ("none", "keep_states"):
        defaults = OptimizerConfig().values()
        fixed = {name: saved.get(name, defaults[name]) for name in _IN_RUNNING_MEANS}
        if run.reset_optim == "keep_states":  # which forgets every setting that is not given
            given = {"optim": defaults["optim"]} | given
        _require_same(given, fixed, run, "set reset_optim: states to change it")
    if run.reset_optim in ("all", "keep_states"):
        return {}
    # What served only a replaced optimiser or schedule goes with it.
    if given.get("optim", "muon") != "muon":
        saved.pop("weight_decay", None)
    if given.get("decay_method") in ("plateau", "linear"):
        saved |= dict.fromkeys(("start_decay_steps", "decay_steps"))
    return saved


def _require_same_tokens(options: Options, start: Checkpoint, run: RunConfig) -> None:
    remedy = "set update_vocab to change its vocabularies"
    saved = _saved(VocabConfig, start, (*_VOCABULARY_PLACES, "pinyin_text"))
    _require_same(_given(VocabConfig, options), saved, run, remedy)
    if start.vocabs.pinyin:
        labels = _saved(Pinyin, start, ("pinyin_readings", *start.pinned))
        _require_same(_given(Pinyin, options), labels, run, remedy)
    config = VocabConfig.from_options(saved | dict(options))
    for side, vocab in (("src", start.vocabs.source), ("tgt", start.vocabs.target)):
        path, size, least = (
            getattr(config, f"{side}_{name}")
            for name in ("vocab", "vocab_size", "words_min_frequency")
        )
        if path and path != start.options.get(f"{side}_vocab") and Path(path).exists():
            tokens = [token for token, times in read_counts(Path(path)).items() if times >= least]
            surely_kept = tokens[: max(size - _ROOM_FOR_SPECIALS, 0) if size else None]
            if not all(token in vocab for token in surely_kept):
                raise UsageError(f"{path} has tokens that {run.train_from} lacks; {remedy}")


def _require_same(given: Options, saved: Options, run: RunConfig, remedy: str) -> None:
    for name in sorted(given.keys() & saved.keys()):
        if (now := _shown(given[name])) != (was := _shown(saved[name])):
            raise UsageError(f"{name} is {was} in {run.train_from}, not {now}; {remedy}")


def _given(section: type[Config], options: Options) -> dict[str, Any]:
    """In their types, and with each shorthand spelt out."""
    values = {name: section.value(name, options) for name in section.options() if name in options}
    for shorthand, sides in SHORTHANDS.items():
        if (value := values.pop(shorthand, 0)) > 0:
            values |= dict.fromkeys(sides, value)
    return values


def _saved(section: type[Config], start: Checkpoint, but: tuple[str, ...] = ()) -> dict[str, Any]:
    names = (name for name in section.options() if start.options.get(name) is not None)
    return {name: section.value(name, start.options) for name in names if name not in but}


def _shown(value: object) -> str:
    """One width for all features is the same as that width for each."""
    return " ".join(map(str, dict.fromkeys(value))) if isinstance(value, tuple) else str(value)
