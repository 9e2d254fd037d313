import copy
import os
import shutil
import socket
from unittest import mock

import hypothesis
import numpy as np
import pytest
import safetensors.numpy
import torch

from benchmarks.faults import by_class
from benchmarks.fields import in_a_row
from lenet import Client
from lenet.model import shipped
from lenet.model.card import Calibration
from lenet_export.repository import export_repository
from lenet_serving.server import Ports, serve
from lenet_training.runs import SHIPPED, WEIGHTS, Run, card_for, load_run
from tests import reference
from tests.support import SHARED, framed, read_idx

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")
for name in ("LENET_MODEL", "LENET_HEADERS", "LENET_CA_FILE"):
    os.environ.pop(name, None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session", autouse=True)
def _servers_stop_at_once():
    """An orderly stop takes Triton 3 s, and the tests start dozens. The command `lenet serve` still makes one."""
    with mock.patch("lenet_serving.server._STOP_SECONDS", 1):
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the measuring sets in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def sample():
    """500 MNIST test digits [N, 28, 28], and their labels."""
    return read_idx(shipped.MNIST_SAMPLE)


@pytest.fixture(scope="session")
def digits(sample):
    """The same by class, to write on a `Sheet` with."""
    return by_class(sample[0], sample[1].astype(str).tolist())


@pytest.fixture(scope="session")
def batch(sample):
    return framed(sample[0])


@pytest.fixture(scope="session")
def numbers(sample):
    """100 rows of five MNIST test digits, bright on black and 28 high, and their texts."""
    rng, (images, labels) = np.random.default_rng(0), sample
    fives = rng.permutation(500).reshape(-1, 5)
    return [in_a_row(images[five], (2, 8), rng) for five in fives], ["".join(map(str, labels[five])) for five in fives]


@pytest.fixture(scope="session")
def clear_numbers(numbers):
    """Those without a 1, which may pass for a slash: for tests that are not of accuracy."""
    return tuple(zip(*((row, text) for row, text in zip(*numbers, strict=True) if "1" not in text), strict=True))


@pytest.fixture(scope="session")
def weights():
    return safetensors.numpy.load_file(SHIPPED["digits"] / WEIGHTS)


@pytest.fixture(scope="session")
def expected(weights, batch):
    return reference.distances(weights, batch)


@pytest.fixture(scope="session")
def run():
    return load_run()


@pytest.fixture(scope="session")
def other_run(run):
    """The shipped run with the prototypes of 0 and 1 exchanged."""
    network = copy.deepcopy(run.network)
    network.output.prototypes[[0, 1]] = network.output.prototypes[[1, 0]]
    return Run(network, card_for(network, run.card.calibration), run.record)


@pytest.fixture(scope="session")
def other_repository(other_run, tmp_path_factory):
    repository = tmp_path_factory.mktemp("other")
    export_repository(other_run, repository)
    return repository


@pytest.fixture(scope="session")
def client():
    with Client() as opened:
        yield opened


@pytest.fixture(scope="session")
def server():
    """The real Triton, on the committed repository."""
    with serve(ports=Ports.any_free()) as running:
        yield running


@pytest.fixture
def dead_port():
    """A port that we hold, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def second_version(run, tmp_path_factory):
    """A repository whose version 2, not yet live, gives the same guesses from other probabilities and thresholds."""
    repository = shutil.copytree(shipped.REPOSITORY, tmp_path_factory.mktemp("two") / "repository")
    calibration = Calibration(run.card.calibration.temperature * 3, 30.0, 0.6)
    second = Run(run.network, card_for(run.network, calibration), run.record)
    export_repository(second, repository, switch=False)
    return repository
