import os

# The matrices are small, and on a busy machine waiting threads slow the tests tenfold.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import settings

from rise_py import example

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--reseed", type=int, default=0, help="give every whole-number seed another stream")


def pytest_configure(config):
    """A seed does not fix a result across processors and libraries, so statistical tests must hold for others."""
    if shift := config.getoption("reseed"):
        seeded = np.random.default_rng
        np.random.default_rng = lambda seed=None: seeded([seed, shift] if isinstance(seed, int) else seed)


@pytest.fixture(scope="session")
def _fs2000():
    return example("fs2000")


@pytest.fixture
def fs2000(_fs2000):
    return _fs2000.set()


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
