"""What in a picture may be a ruled line. All here is for level rules; upright ones are found in the transpose."""

from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Floats, Pixels

Mask = NDArray[np.bool_]
_Pixel = TypeVar("_Pixel", bound=np.generic)

# Lengths are in pixels of a page of about two million.
THICKEST = 15  # a wider dark band is a filled row or a shadow
_DOT_PITCH = 7  # the dots of a rule run together within this
_SHORTEST = 13  # a stroke that crosses is narrower
FAINTEST = 7  # of 255: a rule is at least 3% darker than its paper
INK = 45  # the least darkness of writing
_GRAIN = 2  # times the usual darkness nearby, which is noise or a printed tint, and is taken off
_FADED = 0.3  # of a rule's usual darkness, below which it is not there
_DIMMEST = 64  # paper; what is darker is mostly noise
_STEP = 8  # a traced rule may rise or fall by a pixel in this many,
_STEP_COST = 0.3  # at the price of this much of a step's evidence,
_SWAY = 9  # and stray this far from level
_LEAST_SHARE = 0.15  # of the width, that a rule must cover to be traced


def darkness(grey: Pixels) -> Pixels:
    """How much darker each pixel is than the paper around it, as a share of 255, so that shade does not count."""
    # Blurred, the paper has less noise; but then the dark side of its edge would pass for a line.
    square = np.ones((THICKEST, THICKEST), np.uint8)
    paper = np.minimum(*(cv2.morphologyEx(one, cv2.MORPH_CLOSE, square) for one in (grey, cv2.blur(grey, (3, 3)))))
    dark = cv2.divide(cv2.subtract(paper, grey), np.maximum(paper, _DIMMEST), scale=255)
    usual = cv2.medianBlur(np.minimum(dark[::5, ::5], INK // 2), 5)
    grain = cv2.resize(cv2.erode(usual, np.ones((5, 5), np.uint8)), grey.shape[::-1])  # not that amid the writing
    return np.asarray(cv2.addWeighted(dark, 1, grain, -_GRAIN, 0), np.uint8)


def ridges(dark: Pixels, tilt: int = 0) -> Pixels:
    """The darkness of what is long, level and thin. With a `tilt` of 1, it may slope by some 15 degrees."""
    along = cv2.dilate(cv2.blur(dark, (_DOT_PITCH, 1)), np.ones((1 + 2 * tilt, 1), np.uint8))
    long = cv2.morphologyEx(along, cv2.MORPH_OPEN, np.ones((1, _SHORTEST), np.uint8))
    return np.asarray(cv2.morphologyEx(long, cv2.MORPH_TOPHAT, np.ones((THICKEST + 2 * tilt, 1), np.uint8)), np.uint8)


def crests(dark: Pixels) -> Pixels:
    """The darkness within a pixel of a level stroke's very middle. Unlike `ridges`, this ends where the stroke does."""
    smooth = cv2.blur(dark, (3, 1))
    thin = np.asarray(cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, np.ones((THICKEST, 1), np.uint8)), np.uint8)
    nearly_darkest = cv2.convertScaleAbs(cv2.dilate(smooth, np.ones((5, 1), np.uint8)), alpha=0.8)
    on_crest = cv2.compare(smooth, nearly_darkest, cv2.CMP_GE)
    return np.asarray(cv2.dilate(cv2.bitwise_and(thin, on_crest), np.ones((3, 1), np.uint8)), np.uint8)


def least_darkness(crests: Pixels) -> Floats:
    """[K, 1]: below which each line [K, W] is not there."""
    usual = np.sort(crests, axis=1, kind="stable")[:, [3 * crests.shape[1] // 4]]
    return np.asarray(np.clip(_FADED * usual, 1.5 * FAINTEST, INK), np.float32)


def drawn(crests: Pixels) -> Mask:
    """Where lines [K, W] are drawn: not far fainter than elsewhere, and with the gaps between dots filled."""
    if not len(crests):
        return crests > 0
    marks = (crests > least_darkness(crests)).view(np.uint8)
    return cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones((1, _DOT_PITCH - 2), np.uint8)).view(bool)


def traced(dark: Pixels) -> Floats:
    """[K, W]: the row at each column, for each path that may be a rule. By Viterbi's algorithm, so across gaps."""
    ridge, (height, width) = ridges(dark), dark.shape
    steps = max(width // _STEP, 1)
    # Evidence levels off with darkness, so that bold writing does not draw a path away from a faint rule.
    levels = np.arange(256)
    evidence = cv2.LUT(ridge, (255 * levels**2 / (levels**2 + FAINTEST**2) * (0.8 + levels / 1275)).astype(np.uint8))
    strips = cv2.resize(evidence[:, : steps * _STEP], (steps, height), interpolation=cv2.INTER_AREA) / np.float32(255)
    profile = cv2.GaussianBlur(cv2.dilate(strips, np.ones((5, 1), np.uint8)).mean(axis=1, keepdims=True), (1, 7), 0)
    is_peak = (profile == cv2.dilate(profile, np.ones((7, 1), np.uint8))) & (profile > _LEAST_SHARE)
    rows = np.clip(np.flatnonzero(is_peak)[:, None] + np.arange(-_SWAY, _SWAY + 1), 0, height - 1)
    if not len(rows):
        return np.zeros((0, width), np.float32)

    scores = np.full((steps, len(rows), 2 * _SWAY + 3), -np.inf, np.float32)
    scores[:, :, 1:-1] = strips.T[:, rows] - np.abs(np.arange(-_SWAY, _SWAY + 1)) * (_STEP_COST / 100)
    for step in range(1, steps):
        last = scores[step - 1]
        scores[step, :, 1:-1] += np.maximum(last[:, 1:-1], np.maximum(last[:, :-2], last[:, 2:]) - _STEP_COST)
    each, moves = np.arange(len(rows))[:, None], np.array([0, -1, 1])
    places, costs = [scores[-1].argmax(axis=1)], _STEP_COST * np.abs(moves)
    for last in scores[-2::-1]:
        places.append(places[-1] + moves[(last[each, places[-1][:, None] + moves] - costs).argmax(axis=1)])
    paths = cv2.blur(rows[each, np.array(places[::-1]).T - 1].astype(np.float32), (5, 1))
    return np.asarray(cv2.resize(paths, (width, len(paths))), np.float32)


def along(picture: NDArray[_Pixel], paths: Floats, offset: int = 0) -> NDArray[_Pixel]:
    """[K, W]: the picture's pixels on each path, or that far below it."""
    rows = np.clip(np.rint(paths).astype(np.intp) + offset, 0, len(picture) - 1)
    return picture[rows, np.arange(paths.shape[1])]
