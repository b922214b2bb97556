"""What a table's reader could not tell from its rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from onmt_ext.data.fingerprint import TRAINING, VALIDATION
from onmt_ext.experiments.plan import Plan
from onmt_ext.experiments.results import References
from onmt_ext.experiments.runs import Run
from onmt_ext.experiments.setting import Setting
from onmt_ext.experiments.translations import Translation
from onmt_ext.text.corpus_folder import TRAIN
from onmt_ext.text.lines import read_lines

_TEXT = ("the target text",)
_TOKENS = (*_TEXT, "tgt_segmenter", "tgt_subword_model")


def describe(setting: Setting, seeds: Sequence[int]) -> str:
    changes = setting.reduction.changes() + [f"{k}: {v}" for k, v in setting.options.items()]
    recipes = f"The recipes with {', '.join(changes)}" if changes else "The recipes as they are"
    source, target = setting.corpus.languages
    return f"{recipes}, from {source} to {target}. Seeds: {', '.join(map(str, seeds))}."


def notes(plan: Plan, setting: Setting, examples: Mapping[str, Translation]) -> Iterator[str]:
    """`examples` has one translation of each system, all of one seed and one split."""
    for system in plan.systems:
        for key in sorted(system.options.keys() & setting.options.keys()):
            if system.options[key] != setting.options[key]:
                yield f"The flag -set overrules the {key} of “{system.name}”."
    for (one, ours), (other, theirs) in combinations(examples.items(), 2):
        if (ours.run.folder, ours.inputs) == (theirs.run.folder, theirs.inputs):
            yield f"The rows “{one}” and “{other}” have the same model and the same search."
    (first, usual), *others = examples.items()
    for name, own in others:
        if _parts(own, TRAINING, _TEXT) != _parts(usual, TRAINING, _TEXT):
            yield f"The row “{name}” is trained on other text than “{first}”."
        if _parts(own, VALIDATION, _TOKENS) != _parts(usual, VALIDATION, _TOKENS):
            yield (
                f"The perplexity of “{name}” is over other text or other tokens than that of "
                f"“{first}”, so the two do not compare."
            )


def leaks(runs: Mapping[str, Run], references: Mapping[str, References]) -> Iterator[str]:
    """onmt_prepare keeps test sentences out of the experiment's corpus, but not out of others."""
    for name, run in runs.items():
        shared = run.setting.corpus.files(TRAIN)[1]
        own = [c.files[1] for c in run.job.corpora.training if Path(c.path_tgt) != shared]
        for split, ((lines, *_), _) in references.items():
            seen = {*lines}.intersection(line for file in own for line in read_lines(*file))
            if count := sum(line in seen for line in lines if line.strip()):
                yield f"The corpora of “{name}” hold {count} of the {len(lines)} lines of {split}."


def _parts(translation: Translation, section: str, names: tuple[str, ...]) -> list[str]:
    parts = translation.run.fingerprint.sections[section].items()
    return [value for name, value in parts if name.startswith(names)]
