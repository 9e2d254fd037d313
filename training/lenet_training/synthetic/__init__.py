"""Examples that the data lack: other hands and pens, photographs of them, whole fields, and rubbish."""

from itertools import islice

import numpy as np

from lenet.preprocessing import FIELD
from lenet.progress import Progress
from lenet.workers import in_parallel
from lenet_training.examples import Examples
from lenet_training.recipe import Recipe, Synthetic
from lenet_training.synthetic import pens
from lenet_training.synthetic.characters import Characters
from lenet_training.synthetic.fields import Fields

_LOT = 2000  # examples made from one seed, so that the result does not depend on the number of workers


def can_make(label: str, settings: Synthetic) -> bool:
    """Whether a class gets examples even if the data have none."""
    return bool(settings.mix.drawn or settings.mix.printed) and pens.can_write(label)


def _make_lot(shared: tuple[Examples, Recipe], job: tuple[list[int], int]) -> Examples:
    (real, recipe), (seed, count) = shared, job
    maker = Fields if recipe.preprocessing == FIELD else Characters
    made = maker(real, list(recipe.data.labels), recipe.synthetic, np.random.default_rng(seed)).examples()
    images, classes = zip(*islice(made, count), strict=True)
    if maker is Fields:
        return Examples.of_fields(images, classes)
    return Examples.of(np.stack(images)[:, None], np.array(classes, np.int64))


def synthesise(real: Examples, recipe: Recipe, count: int, stream: int, task: str, progress: Progress) -> Examples:
    """`count` examples, of which those from real characters come from `real` alone."""
    jobs = [([recipe.seed, stream, start], min(_LOT, count - start)) for start in range(0, count, _LOT)]
    lots = [real[:0]]
    for lot in in_parallel(_make_lot, (real[:0] if real.are_fields else real, recipe), jobs):
        lots.append(lot)
        progress(task, sum(map(len, lots)), count)
    return Examples.joined(lots)
