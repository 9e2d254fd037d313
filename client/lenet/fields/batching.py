"""Fields of different widths in one batch.

They are padded on the right. No layer pads, so a place sees only the 32 columns of its own window, and the places of
a field are the same whatever is beside it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.preprocessing import SIDE

STRIDE = 4  # columns from one place to the next
# Batches are as wide as a multiple of this. Triton merges only requests of one shape, and cuDNN plans for each.
_WIDTH_STEP = 16
_MOST_PADDING = 1.25  # a batch's widest field over its narrowest
# A field is read at three widths, each a stretch and then some bare columns at either end. How its characters fall on
# the places is a matter of luck, which the mean of three readings evens out.
VIEWS = ((1.0, 0), (1.12, 0), (0.92, 2))

Run = Callable[[list[Pixels]], Iterable[Floats]]  # for each of some batches, the model's [N, places, classes]


def places_in(width: int) -> int:
    return max(width - SIDE, 0) // STRIDE + 1


def padded(fields: Sequence[Pixels]) -> Pixels:
    """Each [32, W], as [N, 1, 32, at least the widest]."""
    width = -(-max(field.shape[1] for field in fields) // _WIDTH_STEP) * _WIDTH_STEP
    batch = np.zeros((len(fields), 1, SIDE, width), np.uint8)
    for row, field in zip(batch, fields, strict=True):
        row[0, :, : field.shape[1]] = field
    return batch


def groups(widths: Sequence[int], most_windows: int) -> Iterator[list[int]]:
    """The fields' numbers, those of like width together, so that one wide field does not make all as costly.

    A group is no larger than `most_windows` images of 32x32, unless one field alone is.
    """
    group: list[int] = []
    for number in sorted(range(len(widths)), key=widths.__getitem__):
        width = widths[number]
        if group and (width > _MOST_PADDING * widths[group[0]] or width * (len(group) + 1) > most_windows * SIDE):
            yield group
            group = []
        group.append(number)
    if group:
        yield group


def slid(fields: Sequence[Pixels], run: Run, most_windows: int = 256) -> list[Floats]:
    """Each field's [places, classes]."""
    widths, results = [field.shape[1] for field in fields], dict[int, Floats]()
    grouped = list(groups(widths, most_windows))
    for group, values in zip(grouped, run([padded([fields[n] for n in group]) for group in grouped]), strict=True):
        results |= {number: row[: places_in(widths[number])] for number, row in zip(group, values, strict=True)}
    return [results[number] for number in range(len(fields))]


def slid_in_each_view(fields: Sequence[Pixels], run: Run, most_windows: int = 256) -> list[list[Floats]]:
    """For each field, what `slid` gives in each of the `VIEWS`."""
    views = [
        np.pad(np.asarray(cv2.resize(field, (round(stretch * field.shape[1]), SIDE)), np.uint8), ((0, 0), (bare, bare)))
        for field in fields
        for stretch, bare in VIEWS
    ]
    found = slid(views, run, most_windows)
    return [found[start : start + len(VIEWS)] for start in range(0, len(found), len(VIEWS))]


def column_of(place: float, view: int) -> float:
    """Where the middle of a view's place lies in the field itself."""
    stretch, bare = VIEWS[view]
    return (STRIDE * place + SIDE / 2 - bare) / stretch
