"""The synthetic examples of a run, made on every core while the network trains."""

import math
from collections.abc import Generator
from contextlib import closing

import numpy as np

from lenet.progress import Progress
from lenet.workers import Crew
from lenet_training.examples import Examples
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.specimens import Specimens
from lenet_training.tasks import Task

_LOT = 1000  # examples made from one seed, so that the result does not depend on the number of workers
_TRAINING, _VALIDATION, _REPEATS = 1, 2, 4  # streams of random numbers
_COMPLETE_BY = 0.8  # the share of the epochs over which the pool grows


def _make_lot(shared: tuple[Task, Specimens], job: tuple[list[int], int]) -> Examples:
    (task, specimens), (seed, count) = shared, job
    return task.synthesise(specimens, Dice(seed), count)


def _lots(task: Task, specimens: Specimens, count: int, stream: int) -> Generator[Examples, None, None]:
    jobs = [([task.recipe.seed, stream, start], min(_LOT, count - start)) for start in range(0, count, _LOT)]
    return Crew(_make_lot, (task, specimens)).results(jobs)


def for_validation(task: Task, specimens: Specimens, count: int, progress: Progress) -> list[Examples]:
    lots = []
    for lot in _lots(task, specimens, count, _VALIDATION):
        lots.append(lot)
        progress("synthesising for validation", sum(map(len, lots)), count)
    return lots


def for_epochs(
    task: Task, specimens: Specimens, per_epoch: int, first: int, progress: Progress
) -> Generator[list[Examples], None, None]:
    """For each epoch from the `first` on: those that are new, and as many earlier ones as make up `per_epoch`.

    The pool grows evenly, so that a GPU need not wait for all of it.
    """
    recipe, epochs = task.recipe, task.recipe.schedule.passes
    total, pool, size = min(recipe.synthetic.pool, epochs * per_epoch), list[Examples](), 0
    with closing(_lots(task, specimens, total, _TRAINING)) as lots:
        for epoch in range(epochs * (first < epochs)):
            wanted = min(total * (epoch + 1) / max(_COMPLETE_BY * epochs, 1), total, (epoch + 1) * per_epoch)
            old = len(pool)
            while size < wanted:
                pool.append(next(lots))
                size += len(pool[-1])
                if epoch <= first:
                    progress("synthesising", min(size, math.ceil(wanted)), math.ceil(wanted))
            if epoch >= first:
                yield _taken(pool, old, per_epoch, np.random.default_rng([recipe.seed, _REPEATS, epoch]))


def _taken(pool: list[Examples], old: int, count: int, rng: np.random.Generator) -> list[Examples]:
    """The lots after the first `old`, and then others at random, round and round if need be."""
    order, taken = [*range(old, len(pool)), *rng.permutation(old).tolist()], list[Examples]()
    while count > 0:
        lot = pool[order[len(taken) % len(order)]]
        taken.append(lot if len(lot) <= count else lot[rng.permutation(len(lot))[:count]])
        count -= len(lot)
    return taken
