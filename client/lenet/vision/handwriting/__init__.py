"""From a picture of a character to the network's input. Training and inference both call `normalise`.

The steps, each in a module of its own: leave out the desk (`sheet`), tell ink from paper (`polarity`, `paper`), take
out boxes and ruled lines (`lines`), choose the character's marks (`marks`), and draw it as MNIST would (`fit`).
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lenet.arrays import Pixels
from lenet.vision.box import Box
from lenet.vision.found import Doubt, Found, zoomed
from lenet.vision.handwriting import fit, lines, marks, paper, polarity, sheet
from lenet.vision.handwriting.morphology import shrunk

__all__ = ["Box", "Glyph", "find_characters", "normalise"]

# A picture is searched at this many pixels a side. Each look shrinks it by at most _MAX_SHRINK, or a hairline
# would fade into the paper.
_SEARCH_SIDE, _MAX_SHRINK = 96, 6
_NARROWEST = 48  # and a strip is left about this wide
# A character that comes out smaller than this gets a second look, at a crop of the full picture.
_ENOUGH_PIXELS = 26
_WIDE = 0.7  # times the height


@dataclass(frozen=True, slots=True)
class Glyph:
    pixels: Pixels  # [32, 32], ink bright on dark
    box: Box  # where in the picture the character is
    doubt: Doubt


def find_characters(pictures: Sequence[Pixels]) -> Iterator[Found | None]:
    return (_found(glyph) if glyph else None for glyph in map(normalise, pictures))


def _found(glyph: Glyph) -> Found:
    box, ink = glyph.box, Box.around(glyph.pixels)
    zoom = box.size / max(ink.size, 1)
    to_picture = zoomed(zoom, box.left - zoom * ink.left, box.top - zoom * ink.top)
    return Found(glyph.pixels, to_picture, glyph.doubt, wide=box.width > _WIDE * box.height)


def normalise(picture: Pixels) -> Glyph | None:
    """The character in a picture [H, W] or [H, W, 3], or nothing if it is blank."""
    grey, shrink = _for_searching(picture)
    if (found := sheet.find_sheet(grey, shrink)) is None:
        return _first_look(picture, grey, shrink)
    picture = found.cut_from(picture)
    glyph = _first_look(picture, *_for_searching(picture))
    return glyph and replace(glyph, box=found.in_picture(glyph.box))


def _first_look(picture: Pixels, grey: Pixels, shrink: int) -> Glyph | None:
    if min(grey.shape) < 2 or np.ptp(grey) < paper.MIN_CONTRAST:
        return None
    character = _character(grey, grey)
    if character is None:
        return None
    box = character.box.scaled(shrink)
    if shrink > 1 and character.box.size < _ENOUGH_PIXELS:
        crop = box.widened(box.size * 2 // 3 + 3 * shrink)
        part, shrink = _for_searching(picture[crop.slices])
        closer = _character(part, grey)
        # What fills the crop is a line or an edge, which only the first look could tell from a stroke.
        if closer and closer.box.size < 0.9 * max(part.shape):
            character = replace(closer, doubt=closer.doubt or character.doubt)
            box = closer.box.scaled(shrink).moved(crop.left, crop.top)
    if character.is_speck(small=box.size < max(picture.shape[:2]) / 4):
        return None
    return Glyph(fit.fitted(character.ink), box, character.doubt)


def _character(grey: Pixels, whole: Pixels) -> marks.Character | None:
    """The character in `grey`, which is all or a part of the picture `whole`."""
    ink, floor = paper.ink_on_plain_paper(grey) or paper.ink(grey if polarity.ink_is_dark(whole) else ~grey)
    return marks.find_character(lines.without_lines(ink, floor), floor)


def _for_searching(picture: Pixels) -> tuple[Pixels, int]:
    """The picture in grey and at the search size, and by what factor it was shrunk."""
    height, width = picture.shape[:2]
    shrink = min(math.ceil(max(height, width) / _SEARCH_SIDE), _MAX_SHRINK, math.ceil(min(height, width) / _NARROWEST))
    return paper.to_grey(shrunk(picture, shrink)), shrink
