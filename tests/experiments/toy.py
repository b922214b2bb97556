"""A small experiment in the working folder, which a test edits and runs."""

import json
import re
from pathlib import Path

import yaml

from onmt_ext.cli import experiment
from tests.support import CHARACTERS, SMALL_RUN, toy_pairs, write_lines

RECIPE = SMALL_RUN | CHARACTERS
RECIPE |= {"hidden_size": 16, "learning_rate": 0.05, "dropout": 0.1, "batch_size": 24}
RECIPE |= {"train_steps": 5, "valid_epochs": 1, "save_checkpoint_steps": 3}
SIZES = {"train": 48, "dev": 8, "test": 12}


def write_split(name, pairs, languages=("ja", "zh"), folder="toy"):
    Path(folder).mkdir(exist_ok=True)
    sides = zip(languages, zip(*pairs, strict=True), strict=True)
    paths = [write_lines(Path(folder, f"{name}.{language}"), side) for language, side in sides]
    return dict(zip(("path_src", "path_tgt"), paths, strict=True))


def write_yaml(path, entries):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(yaml.safe_dump(entries, sort_keys=False))


class Toy:
    def __init__(self):
        for seed, (name, count) in enumerate(SIZES.items()):
            write_split(name, toy_pairs(count, seed))
        self.recipe, self.systems = dict(RECIPE), []
        self.plan = {"title": "Toy", "sources": ["en", "ja"], "metrics": ["chrf"]}
        self.add("plain")

    def add(self, name, **entries):
        """A system, which is tested against the first."""
        against = {"against": self.systems[0]["name"]} if self.systems else {}
        usual = {"name": name, "recipe": "recipe.yaml", "search": {"beam_size": 1}}
        self.systems.append(usual | against | entries)

    def save(self):
        write_yaml("recipe.yaml", self.recipe)
        write_yaml("plan.yaml", self.plan | {"systems": self.systems})

    def run(self, *flags, output="out", corpus="toy"):
        """Each system's entry in the JSON. Unless the flags say otherwise, there is one seed."""
        self.save()
        seeds = [] if "-seeds" in flags else ["-seeds", "1"]
        experiment.main([corpus, "-config", "plan.yaml", "-output", output, *seeds, *flags])
        return json.loads(Path(output, "plan.json").read_bytes())["systems"]


def table(output="out"):
    return Path(output, "plan.md").read_text(encoding="utf-8")


def results(output="out"):
    """The table and the JSON, bar their minutes."""
    record = json.loads(Path(output, "plan.json").read_bytes())
    for system in record["systems"]:
        del system["minutes"]
    return re.sub(r"\| \d+\.\d \|", "|", table(output)), record


def folder_of(system, seed=1):
    return Path("out", system["model"], f"seed{seed}")
