"""From pictures to a network's inputs: a finder says where the writing is, and that is drawn for the network."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels, as_shares
from lenet.model import shipped
from lenet.model.card import INPUT, PROBABILITIES
from lenet.model.preprocessing import SIDE
from lenet.vision import glyphs
from lenet.vision.box import Box
from lenet.vision.finder import CHARACTER_SIGHT, LINE_SIGHT, STRIP_SIGHT, Finder, Finding, Verdict
from lenet.vision.found import Doubt, Found, zoomed
from lenet.vision.frames import Frame, grey_crop
from lenet.vision.mnist import BOX
from lenet.vision.strips import ink_strip
from lenet.vision.thumbnails import scaled, thumbnail, to_grey

_DOUBTS: dict[Verdict | None, Doubt] = {Verdict.STRUCK_OUT: "struck_out", Verdict.CUT_OFF: "cut_off"}
_HAZE = 0.12  # of the darkest ink: the finder's doubt about the paper around it

# What runs the finders: from a finder's file and thumbnails [N, 1, H, W] to its maps.
Finders = Callable[[Path, Pixels], Floats]


def in_process(model: Path, thumbnails: Pixels) -> Floats:
    return _network(model)(thumbnails)


def find_characters(
    pictures: Sequence[Pixels], finders: Finders = in_process, *, quick: bool = True
) -> list[Found | None]:
    """Each as in MNIST."""

    def drawn(grey: Pixels, finding: Finding) -> Found:
        (rows, columns), view = finding.ink.shape, finding.view
        across, down = view.width / columns, view.height / rows  # a thumbnail is squeezed a little
        box = finding.extent
        pixels = glyphs.fitted(_without_haze(finding.ink[box.slices]), across / down)
        # The character's longer side has become MNIST's box.
        seen, zoom = Box.around(pixels), max(across * box.width, down * box.height) / BOX
        left = view.left + (across * (box.left + box.right) - zoom * (seen.left + seen.right)) / 2
        top = view.top + (down * (box.top + box.bottom) - zoom * (seen.top + seen.bottom)) / 2
        return Found(pixels, zoomed(zoom, left, top))

    first = partial(finders, shipped.QUICK_FINDER) if quick else None
    finder = Finder(partial(finders, shipped.CHARACTER_FINDER), CHARACTER_SIGHT, first)
    return _found(pictures, finder, drawn, "several_characters")


def find_lines(pictures: Sequence[Pixels], finders: Finders = in_process) -> list[Found | None]:
    """Each as a grey crop."""

    def drawn(grey: Pixels, finding: Finding) -> Found:
        return grey_crop(grey, Frame.of(_one_line(finding), finding.view), light=finding.is_light)

    return _found(pictures, Finder(partial(finders, shipped.LINE_FINDER), LINE_SIGHT), drawn, "several_lines")


def find_strips(pictures: Sequence[Pixels], finders: Finders = in_process) -> list[Found | None]:
    """Each as a strip of ink."""

    def drawn(grey: Pixels, finding: Finding) -> Found:
        ink = _one_line(finding)
        return ink_strip(as_shares(_without_haze(ink)), finding.view, Frame.of(ink, finding.view))

    return _found(pictures, Finder(partial(finders, shipped.LINE_FINDER), STRIP_SIGHT), drawn, "several_lines")


def _found(
    pictures: Sequence[Pixels], finder: Finder, drawn: Callable[[Pixels, Finding], Found], several: Doubt
) -> list[Found | None]:
    greys, doubts = list(map(to_grey, pictures)), _DOUBTS | {Verdict.SEVERAL: several, None: ""}

    def found(grey: Pixels, finding: Finding) -> Found:
        if finding.doubt is Verdict.PAGE:  # no part of it is the one that is meant
            return Found(thumbnail(scaled(grey, SIDE, SIDE), SIDE * SIDE), zoomed(len(grey) / SIDE), "page")
        one, doubt = drawn(grey, finding), doubts[finding.doubt] if finding.is_sure else "unsure"
        return replace(one, doubt=doubt) if doubt else one

    findings = zip(greys, finder.find(greys), strict=True)
    return [found(grey, finding) if finding else None for grey, finding in findings]


def _one_line(finding: Finding) -> Floats:
    """Between two lines that are alike, the finder gives some ink of each. This keeps the rows of the stronger."""
    if finding.doubt is not Verdict.SEVERAL:
        return finding.ink
    profile = finding.ink.sum(axis=1)
    bands = np.cumsum(profile < _HAZE * profile.max())
    return np.asarray(finding.ink * (bands == np.bincount(bands, profile).argmax())[:, None], np.float32)


@cache
def _network(model: Path) -> Callable[[Pixels], Floats]:
    """On one thread of the CPU: callers prepare pictures on every core."""
    from lenet.runtime.embedded import open_session, read_model  # slow to import, and arrays of MNIST do without

    session = open_session(read_model(model), "cpu", model, threads=1)
    return lambda thumbnails: session.run([PROBABILITIES], {INPUT: thumbnails})[0]


def _without_haze(ink: Floats) -> Pixels:
    gain = 255 / (1 - _HAZE)
    return np.asarray(cv2.addWeighted(ink, gain / glyphs.peak(ink), ink, 0, -gain * _HAZE, dtype=cv2.CV_8U), np.uint8)
