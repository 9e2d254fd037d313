"""Which way up a page of tables is: the way in which its cells read best."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.pages.crops import Crops
from lenet.pages.grids import Grid
from lenet.readers import Answers, Prepared
from lenet.readers.answers import CODES
from lenet.results import Reason

_FEW, _MORE = 6, 40  # cells that are read in all four turns: at first, and if that does not settle it
_CLEAR = 2.0  # a lead in cells that read well. Upside down, 0, 1, 6, 8 and 9 still do.
_AS_GIVEN = 0.5  # such cells to the credit of no turn at all


def likeliest_turns(grids: list[Grid]) -> int:
    """Cells are seldom much higher than wide."""
    width, height = max(grids, key=lambda grid: grid.written.size).cell_size if grids else (0, 0)
    return int(height > 1.3 * width)


def samples_of(grids: list[Grid], crops: list[Crops], *, more: bool = False) -> Iterator[Pixels]:
    """Some written cells from all over the page, each in its four turns."""
    pairs = zip(grids, crops, strict=True)
    written = [each.cells[number] for grid, each in pairs for number in np.flatnonzero(grid.written & ~grid.doubtful)]
    order = np.random.default_rng(0).permutation(len(written))
    for number in order[_FEW:_MORE] if more else order[:_FEW]:
        yield from (written[number].turned(turns).pixels for turns in range(4))


def turns_of(
    samples: Prepared, answer: Callable[[Prepared], Answers], more: Callable[[], Prepared]
) -> tuple[int, bool]:
    """Quarter turns anticlockwise, and whether that is sure. A page that reads no better otherwise is upright."""
    scores = _scores(answer(samples)) + np.array([_AS_GIVEN, 0, 0, 0])
    if _lead(scores) < _CLEAR:
        scores += _scores(answer(more()))
    turns = int(scores.argmax())
    return turns, turns == 0 or _lead(scores) >= _CLEAR / 2


def _scores(answers: Answers) -> NDArray[np.float64]:
    is_number = np.isin(answers.reasons, [CODES[Reason.NONE], CODES[Reason.UNSURE]])
    return np.asarray((answers.confidences**2 * is_number).reshape(-1, 4).sum(axis=0))


def _lead(scores: NDArray[np.float64]) -> float:
    *_, second, first = np.sort(scores)
    return float(first - second)
