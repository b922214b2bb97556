import os

import pytest
import torch

from tests.support import RADICALS, RNNSEARCH, UNTIL_LEARNT, toy_pairs, train

# Tiny models lose more to a second thread than they gain, in the commands that tests start too.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def radical_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("radical")
    return train(folder, toy_pairs(2000), **RADICALS, feat_vec_size=4, **UNTIL_LEARNT)


@pytest.fixture(scope="session")
def phonetic_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phonetic")
    options = RADICALS | RNNSEARCH | {"phonetic_decoder": True}
    return train(folder, toy_pairs(2000), **options, **UNTIL_LEARNT)


@pytest.fixture(scope="session")
def subwords(tmp_path_factory):
    from tests.subword_models import subword_options  # a GPU image need not have its libraries

    return subword_options(tmp_path_factory.mktemp("subwords"))


@pytest.fixture
def four_cores():
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(1)
