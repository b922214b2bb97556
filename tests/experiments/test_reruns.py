"""Whatever happened in a folder before, a rerun gives the table that a fresh folder gives."""

import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from onmt_ext.checkpoint import Checkpoint
from onmt_ext.cli import train as train_command
from onmt_ext.experiments import runs, translations
from onmt_ext.text.locks import exclusively
from onmt_ext.training.updater import Updater
from tests.data_prep.test_prepare import write_aspec
from tests.experiments.toy import SIZES, folder_of, results, table, write_split, write_yaml
from tests.support import lines_of, log_of, snapshot, toy_pairs, train, write_lines

OPTIONS = {
    "learning_rate": [0.02, 0.04],
    "train_steps": [4, 7],
    "dropout": [0.0, 0.3],
    "label_smoothing": [0.1, 0.2],
    "enc_layers": [2],
    "early_stopping": [1],
    "tgt_words_min_frequency": [18],
    "transforms": [["segment"], ["segment", "radicals"], ["segment", "tokendrop"]],
}
SEARCHES = [{"beam_size": 2}, {"min_length": 4}, {"max_length": 2}, {"random_sampling_topk": 3}]


def assert_as_if_fresh(toy, *flags, **places):
    toy.run(*flags, **places)
    shutil.rmtree("fresh", ignore_errors=True)
    toy.run(*flags, **places, output="fresh")
    assert results("out") == results("fresh")


def interrupt(monkeypatch, updates, gently):
    """After so many updates: by a signal, which lets it save, or as if it were killed."""
    real, done = Updater.update, []

    def update(*arguments):
        done.append(1)
        if len(done) == updates:
            if not gently:
                raise KeyboardInterrupt
            signal.raise_signal(signal.SIGTERM)
        return real(*arguments)

    monkeypatch.setattr(Updater, "update", update)


class Editor:
    def __init__(self, toy, seed):
        self.toy, self.rng, self.options, self.seeds = toy, random.Random(seed), {}, ["1"]

    @property
    def flags(self):
        given = [f"{name}={value}" for name, value in self.options.items()]
        return ["-seeds", *self.seeds, *(["-set", *given] if given else [])]

    def an_option(self):
        name = self.rng.choice(list(OPTIONS))
        return {name: self.rng.choice(OPTIONS[name])}

    def recipe(self):
        self.toy.recipe |= self.an_option()

    def system(self):
        self.rng.choice(self.toy.systems)["options"] = self.an_option()

    def flag(self):
        self.options = self.an_option() if self.rng.random() < 0.7 else {}

    def search(self):
        self.rng.choice(self.toy.systems)["search"] = self.rng.choice(SEARCHES)

    def seed(self):
        self.seeds = self.rng.sample("123", self.rng.randint(1, 2))

    def corpus(self):
        name = self.rng.choice([*SIZES, "extra"])
        write_split(name, toy_pairs(SIZES.get(name, 16), self.rng.randrange(100)))

    def reference(self):
        write_lines(Path("toy/test.zh.1"), self.rng.sample(lines_of("toy/test.zh"), SIZES["test"]))

    def files(self):
        """Each file of the models in use may be deleted, or cut short."""
        used = {system["model"] for system in results()[1]["systems"]}
        for path in sorted(path for model in used for path in Path("out", model).glob("*/*")):
            if (chance := self.rng.random()) < 0.2:
                path.unlink()
            elif chance < 0.3:
                path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    def interruption(self):
        self.toy.recipe["adam_beta1"] = self.rng.uniform(0.8, 0.9)  # so that there is work to stop
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
            interrupt(patch, self.rng.randint(1, 3), gently=self.rng.random() < 0.5)
            self.toy.run(*self.flags)


@pytest.mark.parametrize("seed", range(2))
def test_any_edits_give_the_table_of_a_fresh_folder(toy, seed):
    extra = write_split("extra", toy_pairs(16, 9))
    toy.add("more text", recipe="more/recipe.yaml")
    more = {"extends": "../recipe.yaml", "data": {"train": None, "extra": extra}}
    write_yaml("more/recipe.yaml", more)
    editor = Editor(toy, seed)
    toy.run()
    edits = [editor.recipe, editor.system, editor.flag, editor.search, editor.seed, editor.corpus]
    edits += [editor.corpus, editor.reference, editor.files, editor.files, editor.interruption]
    editor.rng.shuffle(edits)
    while edits:
        for _ in range(min(editor.rng.randint(1, 3), len(edits))):
            edits.pop()()
        assert_as_if_fresh(toy, *editor.flags)


def test_a_rerun_with_no_edit_trains_and_translates_nothing(toy, monkeypatch):
    toy.run()
    before = snapshot(Path("out"))
    monkeypatch.setattr(runs, "train_as_command", None)
    monkeypatch.setattr(translations, "Translator", None)
    Path("toy").rename("moved")
    write_yaml("renamed.yaml", toy.recipe | {"report_every": 7})
    toy.systems[0]["recipe"] = "renamed.yaml"
    toy.run(corpus="moved")
    assert snapshot(Path("out")) == before


def test_an_edit_is_named_and_the_earlier_model_is_kept(toy, capfd):
    (first,) = toy.run()
    kept = snapshot(folder_of(first))
    toy.run("-set", "batch_size=8")
    assert f"Since {folder_of(first)}, batch_size was 24, not 8\n" in log_of(capfd)
    write_split("dev", toy_pairs(8, 5))
    toy.run()
    assert "the target text of the validation corpus differs" in log_of(capfd)
    assert snapshot(folder_of(first)) == kept
    write_split("test", toy_pairs(12, 5))
    toy.run()
    assert "again: the source text differs\n" in (log := log_of(capfd)) and "Training" not in log


def test_new_checkpoints_are_not_scored_by_old_translations(toy):
    (first,) = toy.run()
    for checkpoint in folder_of(first).glob("*.pt"):
        checkpoint.unlink()
    toy.recipe["train_steps"] = 12
    assert_as_if_fresh(toy)
    assert toy.run()[0]["scores"] != first["scores"]


def test_a_checkpoint_that_is_not_the_runs_own_is_set_aside(toy, capfd):
    folder = folder_of(toy.run()[0])
    further = ["-train_from", str(folder / "model_step_5.pt"), "-train_steps", "12"]
    train_command.main(["-config", str(folder / "config.yaml"), *further])
    assert_as_if_fresh(toy)
    assert "is of another run: train_steps was 12, not 5" in log_of(capfd)
    assert len([*Path("out/set-aside").glob("*/model_step_12.pt")]) == 1


def test_models_without_a_fingerprint_are_left_alone(toy, capfd):
    (old := Path("out/recipe/seed1")).mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "checkpoint/formats/format1-radical.pt", old / "m.pt")
    write_yaml(old / "config.yaml", toy.recipe)
    write_lines(old / "test.beam_size=1.zh", lines_of("toy/test.zh"))
    before = snapshot(old)
    assert_as_if_fresh(toy)
    assert snapshot(old) == before and "kept but not used: recipe\n" in log_of(capfd)


def test_new_text_in_an_aspec_folder_gives_a_new_table(toy, capfd):
    for seed, size in enumerate((48, 32)):
        shutil.rmtree("aspec", ignore_errors=True)
        held_out = dict.fromkeys(("dev", "devtest", "test"), toy_pairs(8, 7 + seed))
        write_aspec(Path("aspec"), {"train": toy_pairs(size, seed)} | held_out)
        (system,) = toy.run(corpus="aspec")
        assert system["pairs"] == [size] and capfd.readouterr().out == table()
    assert_as_if_fresh(toy, corpus="aspec")
    assert all(
        map(
            Path.exists,
            Checkpoint.load(folder_of(system) / "model_best.pt").corpus_files(folder_of(system)),
        )
    )


def test_the_files_that_options_name_count(toy, tmp_path, monkeypatch):
    """A checkpoint to fine-tune and a phrase table. The fine-tuning is resumed too."""
    toy.systems[0]["options"] = {"train_from": "start.pt", "reset_optim": "all"}
    toy.systems[0]["search"] = {"replace_unk": True, "phrase_table": "phrases"}
    toy.recipe["tgt_vocab_size"] = 5  # so that it writes unknown tokens
    for seed, phrase in ((1, "狗"), (2, "狗"), (2, "猫")):
        write_lines(Path("phrases"), [f"{source}|||{phrase}" for source in "犬猫鳥魚彼女其海"])
        if phrase == "狗":
            shutil.copy(train(tmp_path / f"{seed}", **toy.recipe | {"seed": seed}), "start.pt")
            with monkeypatch.context() as patch, suppress(SystemExit):
                interrupt(patch, 4, gently=True)
                toy.run()
        assert_as_if_fresh(toy)
    assert not Path("out/set-aside").exists()


def test_a_vocabulary_that_a_recipe_would_write_binds_no_other_model(toy):
    toy.recipe |= {"src_vocab": "counts.src", "tgt_vocab": "counts.tgt"}
    toy.run()
    write_split("train", [(source + "山", target + "山") for source, target in toy_pairs(48)])
    (system,) = toy.run()
    assert "山" in Checkpoint.load(folder_of(system) / "model_best.pt").vocabs.target


def test_a_second_run_is_refused_while_the_first_trains(toy, monkeypatch):
    real = runs.train_as_command

    def start_another(job):
        before = snapshot(Path("out"))
        with pytest.raises(SystemExit, match="another experiment"):
            toy.run("-set", "learning_rate=0.5")
        assert snapshot(Path("out")) == before
        real(job)

    with monkeypatch.context() as patch:
        patch.setattr(runs, "train_as_command", start_another)
        (system,) = toy.run()
    assert_as_if_fresh(toy)
    with (  # as another experiment that shares the model would hold it
        exclusively(folder_of(system).with_name(".seed1.lock"), ""),
        pytest.raises(SystemExit, match="another experiment is training"),
    ):
        toy.run()


@pytest.mark.parametrize("name", ["train.zh", "dev.ja", "test.zh"])
def test_a_corpus_that_is_corrected_runs(toy, name):
    whole = lines_of(path := Path("toy", name))
    write_lines(path, whole[1:])
    with pytest.raises(SystemExit, match="same number of lines"):
        toy.run()
    assert not Path("out").exists()
    write_lines(path, whole)
    toy.run()
