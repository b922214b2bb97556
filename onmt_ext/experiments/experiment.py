"""An experiment from start to end: check it, train what is missing, translate, score, write up."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from onmt_ext.config.data import PreprocessingConfig
from onmt_ext.errors import UsageError
from onmt_ext.evaluation.metrics import Scorer
from onmt_ext.experiments.corpus import scored_splits
from onmt_ext.experiments.notes import describe, leaks, notes
from onmt_ext.experiments.plan import Plan, System
from onmt_ext.experiments.plots import is_sweep, plot_alpha, plot_learning
from onmt_ext.experiments.results import References, collect
from onmt_ext.experiments.runs import Outcome, Run, earlier_models
from onmt_ext.experiments.setting import Setting, seeded
from onmt_ext.experiments.table import markdown
from onmt_ext.experiments.translations import Translation
from onmt_ext.log import logger
from onmt_ext.text.locks import exclusively
from onmt_ext.text.output import write_lines
from onmt_ext.text.overwriting import require_safe_outputs

_Runs = Mapping[str, Sequence[Run]]  # by system, then by seed
_Translations = Mapping[str, Mapping[str, Sequence[Translation]]]  # by split, then likewise


class _Files(NamedTuple):
    table: Path
    record: Path
    learning: Path
    sweep: Path


def run_experiment(path: Path, plan: Plan, setting: Setting, seeds: Sequence[int]) -> Path:
    """`path` is the plan's. Returns the table's file, beside which are the JSON and the plots."""
    endings = (".md", ".json", "-learning.png", ".png")
    files = _Files(*(setting.folder / f"{path.stem}{ending}" for ending in endings))
    require_safe_outputs(files, [path, *(system.recipe for system in plan.systems)])
    splits = scored_splits(setting.corpus, plan.splits)
    references = {split: References.of(setting.corpus, split) for split in splits}
    for language in {reference.language for reference in references.values()}:
        for metric in plan.metrics:
            Scorer(metric, language)  # its tokenizer may be missing
    runs, translations = _checked(plan, setting, seeds, splits)
    remarks = list(notes(plan, setting, {k: v[0] for k, v in translations[splits[0]].items()}))
    remarks += leaks({name: by_seed[0] for name, by_seed in runs.items()}, references)
    for remark in remarks:
        logger.warning(remark)

    lock = setting.folder / f".{path.stem}.lock"
    with exclusively(lock, f"another experiment is writing {files.table}"):
        if names := ", ".join(model.name for model in earlier_models(setting.folder)):
            logger.info(f"These models have no fingerprint, so they are kept but not used: {names}")
        outcomes = _train(runs)
        outputs = {
            split: {name: [t.lines() for t in by_seed] for name, by_seed in by_system.items()}
            for split, by_system in translations.items()
        }
        results, description = (
            collect(plan, outcomes, outputs, references),
            describe(setting, seeds),
        )
        systems = [asdict(r) | {"model": runs[r.system][0].folder.parent.name} for r in results]
        record = {"title": plan.title, "setting": description, "seeds": seeds, "notes": remarks}
        text = json.dumps(record | {"systems": systems}, indent=1, ensure_ascii=False, default=str)
        write_lines(files.record, [text])
        plot_learning(results, files.learning)
        if is_sweep(results):
            plot_alpha(results, plan.metrics[0], files.sweep)
        else:
            files.sweep.unlink(missing_ok=True)  # it would be of another table
        write_lines(files.table, markdown(plan, results, description, remarks))
    return files.table


def _checked(
    plan: Plan, setting: Setting, seeds: Sequence[int], splits: Sequence[str]
) -> tuple[_Runs, _Translations]:
    """All the work, so that a mistake in the last system does not wait for the first's training."""
    for system in plan.systems:
        with _naming(system):
            if PreprocessingConfig.value("n_src_feats", seeded(setting.options_of(system), 1)):
                setting = replace(setting, has_features=True)
    models: dict[str, Path] = {}
    runs: dict[str, list[Run]] = {}
    translations: dict[str, dict[str, list[Translation]]] = {split: {} for split in splits}
    for system in plan.systems:
        with _naming(system):
            runs[system.name] = own = [Run.of(system, seed, setting, models) for seed in seeds]
            for corpus in own[0].job.corpora.all:
                corpus.count_pairs()
            for split in splits:
                translations[split][system.name] = [Translation.of(r, system, split) for r in own]
    return runs, translations


def _train(runs: _Runs) -> dict[str, list[Outcome]]:
    # Seed by seed, so that a table of fewer seeds can be had early.
    models = {run.folder: run for same in zip(*runs.values(), strict=True) for run in same}
    done = {
        folder: run.finish(f"Model {number} of {len(models)}")
        for number, (folder, run) in enumerate(models.items(), 1)
    }
    return {name: [done[run.folder] for run in by_seed] for name, by_seed in runs.items()}


@contextmanager
def _naming(system: System) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{system.name}: {error}") from None
