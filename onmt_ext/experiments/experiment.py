"""An experiment from start to end: train what is missing, translate, score, and write it up."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from onmt_ext.errors import UsageError
from onmt_ext.experiments.plan import Plan
from onmt_ext.experiments.plots import is_sweep, plot_alpha, plot_learning
from onmt_ext.experiments.results import collect
from onmt_ext.experiments.runs import Run, Setting, require_same_corpus
from onmt_ext.experiments.table import markdown
from onmt_ext.log import logger
from onmt_ext.text.corpus_folder import DEV, TRAIN
from onmt_ext.text.output import write_lines


def run_experiment(name: str, plan: Plan, setting: Setting, seeds: Sequence[int]) -> Path:
    """Returns the table's file. The JSON and the plots are beside it."""
    corpus, present = setting.corpus, setting.corpus.splits()
    splits = plan.splits or [split for split in present if split not in (TRAIN, DEV)] or ["test"]
    for split in {TRAIN, DEV, *splits}.difference(present):
        raise UsageError(f"{corpus.files(split)[0]} is missing; onmt_prepare makes a corpus folder")
    require_same_corpus(setting)
    runs = {s.name: [Run.of(s, seed, setting) for seed in seeds] for s in plan.systems}
    # Seed by seed, so that a table of fewer seeds can be had early.
    models = {
        run.folder: run for same_seed in zip(*runs.values(), strict=True) for run in same_seed
    }
    for run in models.values():
        run.require_unchanged()
    for number, run in enumerate(models.values(), 1):
        if not run.is_trained():
            logger.info(f"Model {number} of {len(models)}: {run.folder}")
            run.train()

    logger.info(f"Translating and scoring {', '.join(splits)}")
    results = collect(plan, runs, splits)
    stem, description = setting.folder / name, _describe(setting, seeds)
    record = {"title": plan.title, "setting": description, "seeds": seeds}
    record["systems"] = list(map(asdict, results))
    write_lines(Path(f"{stem}.json"), [json.dumps(record, indent=1, ensure_ascii=False)])
    plot_learning(results, Path(f"{stem}-learning.png"))
    if is_sweep(results):
        plot_alpha(results, plan.metrics[0], Path(f"{stem}.png"))
    write_lines(table := Path(f"{stem}.md"), markdown(plan, results, description))
    return table


def _describe(setting: Setting, seeds: Sequence[int]) -> str:
    changes = setting.reduction.changes()
    changes += [f"{k}: {v}" for k, v in {**setting.reduction.options, **setting.options}.items()]
    recipes = f"The recipes with {', '.join(changes)}" if changes else "The recipes as they are"
    pairs = sum(1 for _ in setting.corpus.read(TRAIN))
    return f"{recipes}, on {pairs:,} pairs. Seeds: {', '.join(map(str, seeds))}."
