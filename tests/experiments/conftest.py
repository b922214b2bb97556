import pytest

from onmt_ext.evaluation import significance
from onmt_ext.experiments import experiment
from tests.experiments.toy import Toy


@pytest.fixture
def no_plots(monkeypatch):
    """They take longer than a toy's training."""
    monkeypatch.setattr(experiment, "plot_learning", lambda *_: None)
    monkeypatch.setattr(significance, "SHUFFLES", 999)


@pytest.fixture
def toy(tmp_path, monkeypatch, no_plots):
    monkeypatch.chdir(tmp_path)
    return Toy()
