"""What a table as a whole says against the readings of its cells."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lenet.pages.grids import Grid
from lenet.pages.ruling import Mask
from lenet.results import Reading, Reason

_TWOFOLD = 1.6  # times the usual height or width, from which a row or column may be two
_HABIT = 3  # cells of a kind, which say something of their column


def applied(readings: list[Reading], grid: Grid, *, is_upright: bool) -> list[Reading]:
    """`readings` are row by row, and `grid` is upright."""
    reasons = np.array([reading.reason.value for reading in readings]).reshape(grid.written.shape)
    is_written = reasons != Reason.EMPTY
    widths, heights = grid.sides
    rows = grid.miscounted[0] | _twofold(heights, reasons == Reason.SEVERAL_LINES, is_written)
    columns = grid.miscounted[1] | _twofold(widths, (reasons == Reason.SEVERAL_NUMBERS).T, is_written.T)
    # One row too many or too few shifts all that come after it.
    is_shifted = np.logical_or.accumulate(rows)[:, None] | np.logical_or.accumulate(columns) | (not is_upright)
    # Among letter grades, a B can pass for an 8.
    words = np.isin(reasons[1:], [Reason.NOT_A_DIGIT, Reason.UNKNOWN_CHARACTER]).sum(axis=0)
    is_among_words = (words >= _HABIT) & (words > is_written[1:].sum(axis=0) / 2)
    # A speck beside a number can pass for a point, but .5 or 5. is a habit, and would show in the column again.
    is_specked = np.array([one.guess != one.guess.strip(".,") for one in readings]).reshape(reasons.shape)
    is_specked &= is_specked.sum(axis=0) < _HABIT

    is_number = np.isin(reasons, [Reason.NONE, Reason.UNSURE])
    doubts = np.full(reasons.shape, Reason.NONE, object)
    doubts[(reasons == Reason.NONE) & (is_among_words | is_specked)] = Reason.UNSURE
    doubts[is_number & (is_shifted | grid.doubtful)] = Reason.GRID
    return [
        replace(reading, status=Reason(doubt).status, label="", reason=Reason(doubt)) if doubt else reading
        for reading, doubt in zip(readings, doubts.ravel(), strict=True)
    ]


def _twofold(sizes: NDArray[np.float64], holds_several: Mask, is_written: Mask) -> Mask:
    """The rows that are high, and hold two numbers in many of their cells: the rule between them is lost."""
    is_common = holds_several.sum(axis=1) > np.maximum(is_written.sum(axis=1) / 3, 1)
    return np.asarray((sizes > _TWOFOLD * np.quantile(sizes, 0.25)) & is_common)
