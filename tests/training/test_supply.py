import itertools

import numpy as np
import pytest

from lenet import workers
from lenet.progress import silent
from lenet_training import supply
from lenet_training.defaults import completed
from lenet_training.examples import Examples
from lenet_training.synthetic.character_scenes import Characters
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.scenes import made
from lenet_training.synthetic.specimens import Specimens
from lenet_training.tasks import task_of


def task(seed=0):
    return task_of(completed({"seed": seed, "synthetic": {"pool": 80}, "schedule": {"passes": 5}}))


@pytest.fixture
def specimens(sample):
    return Specimens.of(sample[0][:100], sample[1][:100].astype(str))


@pytest.fixture
def epochs(specimens, monkeypatch):
    monkeypatch.setattr(supply, "_LOT", 10)

    def epochs(seed=0, first=0, cores=1):
        monkeypatch.setattr(workers, "cores", lambda: cores)
        return list(map(Examples.joined, supply.for_epochs(task(seed), specimens, 35, first, silent)))

    return epochs


def hashes(epochs):
    return [examples.sha256() for examples in epochs]


def pictures(*parts):
    return {image.tobytes() for part in parts for image in part.images}


def test_the_seed_decides_and_neither_the_workers_nor_a_fresh_start_do(epochs):
    alone = hashes(epochs())
    assert hashes(epochs(cores=2)) == alone
    assert hashes(epochs(first=3)) == alone[3:]
    assert not set(hashes(epochs(seed=1))) & set(alone)


def test_each_epoch_is_full_all_of_the_pool_is_shown_and_none_of_it_is_validated_on(epochs, specimens):
    shown = epochs()
    assert list(map(len, shown)) == [35] * 5
    assert len(pictures(*shown)) == 80
    checks = pictures(*supply.for_validation(task(), specimens, 25, silent))
    assert (len(checks), checks & pictures(*shown)) == (25, set())


def test_an_example_that_goes_wrong_is_skipped(specimens, monkeypatch):
    written, calls = Characters.written, itertools.count()
    monkeypatch.setattr(Characters, "written", lambda self: written(self) if next(calls) % 3 else 1 / 0)
    examples = task().synthesise(specimens, Dice([0]), 30)
    assert next(calls) > 10
    assert (len(examples), np.all(examples.images.max(axis=(1, 2, 3)) > 200)) == (30, True)


def test_a_fault_in_every_example_is_not_hidden():
    with pytest.raises(ZeroDivisionError):
        list(made(lambda: 1 / 0, 3))
