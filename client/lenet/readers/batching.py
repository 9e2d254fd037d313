"""Lines of different widths in batches, such that no line's outputs depend on what it is run with.

A network that pads sees where its input ends. So each line is padded to its own multiple of 16 columns, and only lines
of one padded width share a batch. Those few widths also let Triton merge requests, and cuDNN reuse its plans.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.model.card import Geometry
from lenet.model.preprocessing import SIDE, WIDTH_STEP


def padded_width(width: int) -> int:
    return max(-(-width // WIDTH_STEP) * WIDTH_STEP, SIDE)


def padded(lines: Sequence[Pixels]) -> Pixels:
    """Each [32, W], with black on its right, as [N, 1, 32, the padded width of the widest]."""
    batch = np.zeros((len(lines), 1, SIDE, padded_width(max(line.shape[1] for line in lines))), np.uint8)
    for row, line in zip(batch, lines, strict=True):
        row[0, :, : line.shape[1]] = line
    return batch


def groups(widths: Iterable[int]) -> list[list[int]]:
    """The lines' numbers, those of one padded width together."""
    by_width = defaultdict[int, list[int]](list)
    for number, width in enumerate(widths):
        by_width[padded_width(width)].append(number)
    return list(by_width.values())


def batched(lines: Sequence[Pixels]) -> list[Pixels]:
    return [padded([lines[number] for number in group]) for group in groups(line.shape[1] for line in lines)]


def unbatched(values: Iterable[Floats], widths: Sequence[int], geometry: Geometry) -> list[Floats]:
    """From [N, steps, classes] for each array of `batched`, each line's own [steps, classes], in the lines' order."""
    found = {
        number: row[: geometry.steps_in(widths[number])]
        for group, rows in zip(groups(widths), values, strict=True)
        for number, row in zip(group, rows, strict=True)
    }
    return [found[number] for number in range(len(widths))]
