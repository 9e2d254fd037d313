"""From pictures to a network's inputs: a finder says where the writing is, and that is drawn for the network."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels
from lenet.model import shipped
from lenet.model.card import INPUT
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


def find_characters(pictures: Sequence[Pixels], finders: Finders = in_process) -> list[Found | None]:
    """Each as in MNIST."""

    def drawn(grey: Pixels, finding: Finding) -> Found:
        ink, view = _without_haze(finding.ink), finding.view
        ink = np.asarray(cv2.resize(ink, _in_proportion(ink, view)), np.float32)
        box = Box.around((ink >= _HAZE * ink.max()).view(np.uint8))
        # The character's longer side becomes MNIST's box, and its centre of mass the middle.
        mass, zoom = cv2.moments(ink[box.slices]), box.size / BOX
        x, y = (mass[name] / mass["m00"] - zoom * SIDE / 2 for name in ("m10", "m01"))
        to_ink = np.array([[zoom, 0, box.left + x], [0, zoom, box.top + y], [0, 0, 1]])
        return Found(glyphs.fitted(ink[box.slices]), zoomed(view.width / ink.shape[1], view.left, view.top) @ to_ink)

    finder = Finder(partial(finders, shipped.CHARACTER_FINDER), CHARACTER_SIGHT)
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
        return ink_strip(_without_haze(ink), finding.view, Frame.of(ink, finding.view))

    return _found(pictures, Finder(partial(finders, shipped.LINE_FINDER), STRIP_SIGHT), drawn, "several_lines")


def _found(
    pictures: Sequence[Pixels], finder: Finder, drawn: Callable[[Pixels, Finding], Found], several: Doubt
) -> list[Found | None]:
    greys, doubts = list(map(to_grey, pictures)), _DOUBTS | {Verdict.SEVERAL: several, None: ""}

    def found(grey: Pixels, finding: Finding) -> Found:
        if finding.doubt is Verdict.PAGE:  # no part of it is the one that is meant
            return Found(thumbnail(scaled(grey, SIDE, SIDE), SIDE * SIDE), zoomed(len(grey) / SIDE), "page")
        return replace(drawn(grey, finding), doubt=doubts[finding.doubt] if finding.is_sure else "unsure")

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
    return lambda thumbnails: session.run(None, {INPUT: thumbnails})[0]


def _without_haze(ink: Floats) -> Floats:
    """Never all zeros, so that it has a centre of mass."""
    return np.asarray(np.maximum(ink / max(float(ink.max()), 1e-6) - _HAZE, 0) / (1 - _HAZE) + 1e-9, np.float32)


def _in_proportion(ink: Floats, view: Box) -> tuple[int, int]:
    """A thumbnail is squeezed a little. This is the size at which it is not, and loses no detail."""
    zoom = max(ink.shape[1] / view.width, len(ink) / view.height)
    return min(round(zoom * view.width), 4 * ink.shape[1]), min(round(zoom * view.height), 4 * len(ink))
