"""From a picture of a field to the network's input. Training and inference both call `normalise_field`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.errors import InputError
from lenet.model.preprocessing import MAX_WIDTH, SIDE
from lenet.vision.fields import ink
from lenet.vision.fields.line import Line, find_line
from lenet.vision.fields.rulings import without_rulings
from lenet.vision.found import Found, Matrix, zoomed
from lenet.vision.handwriting import fit, paper, sheet
from lenet.vision.handwriting.morphology import shrunk

MARGIN = 14  # bare columns at each end, so that the middle of a window reaches the first and the last character

_HEIGHT = 19.0  # of the writing in the strip; MNIST's digits are 18 by the same measure
_PITCH, _STRETCH = (
    12.0,
    (0.85, 1.45),
)  # narrow writing is widened towards this pitch, as steps are 4 columns apart
_OVERSAMPLE = 2
# A picture is searched at this many pixels on its shorter side. Each look shrinks it by at most _MAX_SHRINK, or a
# hairline would fade into the paper. Writing that comes out lower or higher than _ENOUGH gets a second look.
_SEARCH_SIDE, _MAX_SHRINK, _ENOUGH = 100, 6, (24, 100)
_LONGEST_SHEET = 12  # times its height


def find_strips(pictures: Sequence[Pixels]) -> Iterator[Found | None]:
    return map(normalise_field, pictures)


def normalise_field(picture: Pixels) -> Found | None:
    """The line of writing in a picture [H, W] or [H, W, 3], bright on dark, upright and level; None if it is blank."""
    to_original = zoomed(1)
    grey, shrink = _for_searching(picture)
    if found := sheet.find_sheet(grey, shrink, _LONGEST_SHEET):
        picture, to_original = found.cut_from(picture), to_original @ found.to_picture
        grey, shrink = _for_searching(picture)
    if min(grey.shape) < 2 or np.ptp(grey) < paper.MIN_CONTRAST:
        return None
    is_dark = ink.is_dark(grey)
    if (first := _look(grey if is_dark else ~grey)) is None:
        return None
    (shaded, line), to_picture = first, zoomed(shrink)
    if (shrink > 1 and line.height < _ENOUGH[0]) or line.height > _ENOUGH[1]:
        crop = line.box.widened(round(line.height)).scaled(shrink)
        part = picture[crop.slices]
        shrink = max(min(round(line.height * shrink / 40), min(part.shape[:2]) // 2), 1)
        grey = paper.to_grey(shrunk(part, shrink))
        if closer := _look(grey if is_dark else ~grey):
            shaded, line = closer[0], replace(closer[1], doubt=closer[1].doubt or line.doubt)
            to_picture = zoomed(shrink, crop.left, crop.top)
    pixels, to_searched = _drawn(shaded, line)
    return Found(pixels, to_original @ to_picture @ to_searched, line.doubt)


def _for_searching(picture: Pixels) -> tuple[Pixels, int]:
    shrink = min(math.ceil(min(picture.shape[:2]) / _SEARCH_SIDE), _MAX_SHRINK)
    return paper.to_grey(shrunk(picture, shrink)), shrink


def _look(grey: Pixels) -> tuple[Floats, Line] | None:
    found = ink.ink_in(grey)
    if found.darkness.max() <= found.floor:
        return None
    found = replace(found, darkness=without_rulings(found.darkness, found.floor))
    if (full := found.full()) < found.floor:
        return None
    shaded = found.shaded(full)
    return (shaded, line) if (line := find_line(shaded)) else None


def _drawn(shaded: Floats, line: Line) -> tuple[Pixels, Matrix]:
    """The strip, and the map from it to `shaded`."""
    down = line.height / _HEIGHT  # pixels of the picture for one of the strip
    across = down / min(max(math.sqrt(_PITCH * down / line.pitch), _STRETCH[0]), _STRETCH[1])
    (x, y), spare = line.middle, 2 + abs(line.slant) * line.height / 2
    left, right = line.box.left - spare, line.box.right + spare
    if (width := math.ceil((right - left) / across)) > MAX_WIDTH - 2 * MARGIN:
        raise InputError(
            f"the writing is {(right - left) / line.height:,.0f} times as wide as it is high, which is more than "
            f"{MAX_WIDTH:,} columns at the network's size; cut it into shorter fields"
        )
    level = np.array([[1, 0, 0], [line.slope, 1, y - line.slope * x], [0, 0, 1]])
    upright = np.array([[across, -line.slant * down, left + line.slant * down * SIDE / 2], [0, down, -down * SIDE / 2]])
    to_picture = level @ np.vstack([upright, (0, 0, 1)])

    if down > 1.4 * _OVERSAMPLE:  # or thin strokes would fall between the samples
        shaded = np.asarray(cv2.blur(shaded, (round(down / _OVERSAMPLE) | 1,) * 2))
    size, flags = (_OVERSAMPLE * width, _OVERSAMPLE * SIDE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large: Floats = np.asarray(cv2.warpAffine(shaded, (to_picture @ zoomed(1 / _OVERSAMPLE))[:2], size, flags=flags))
    if lacking := fit.lack_of_boldness(large, _OVERSAMPLE, len(large)):
        large = fit.thickened(large, lacking)
    small = cv2.resize(large, (width, SIDE), interpolation=cv2.INTER_AREA)
    pixels = np.asarray(cv2.convertScaleAbs(small, alpha=255 / max(0.92 * float(small.max()), 1e-6)), np.uint8)

    inked = np.flatnonzero(pixels.max(axis=0) > 64).tolist() or [0]
    strip = np.zeros((SIDE, max(inked[-1] + 1 - inked[0] + 2 * MARGIN, SIDE)), np.uint8)
    start = max(inked[0] - 1, 0)
    strip[:, MARGIN - 1 :][:, : len(pixels[0, start : inked[-1] + 2])] = pixels[:, start : inked[-1] + 2]
    return strip, to_picture @ zoomed(1, start + 1 - MARGIN)
