"""Telling ink from paper, whatever their colours and the light."""

import cv2
import numpy as np
from cv2.typing import MatLike

from lenet.arrays import Pixels
from lenet.vision.box import Box
from lenet.vision.handwriting.morphology import above, closed, grown, rim, steepness

MIN_CONTRAST = 10  # grey levels; fainter than this is not writing
_NOISE_MARGIN = 6  # standard deviations by which ink stands out from the paper's grain
_WORST_NOISE = 14  # a larger spread is the soft edges of crowded ink, not grain
_GRAINY = 3  # the usual step between neighbouring pixels from which a picture is smoothed first
_ROOMY = 30  # pixels a side from which smoothing leaves a character its shape
_SHARP = 0.26  # a stroke reaches this share of its depth within two pixels; a soft shadow does not
_EVEN = 0.12  # on plain paper, tones differ by less than this share of the ink's contrast
_ZERO = 24  # the level that stands for no difference in a signed picture
_WIDEST_STROKE = 64  # pixels at the search size; also bounds the cost on a large picture
# Ink that reaches over this share of the picture's height is tightly cropped, and may lie along the border.
_TIGHT, _TIGHT_IF_BOLD = 0.75, 0.5


def to_grey(picture: Pixels) -> Pixels:
    """Brightness; or one colour channel where the writing shows far better there, as yellow on white does."""
    if picture.ndim == 2:
        return picture
    grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
    detail = cv2.meanStdDev(cv2.absdiff(cv2.blur(picture, (2, 2)), cv2.blur(picture, (8, 8))))[1]
    in_grey = cv2.meanStdDev(cv2.absdiff(cv2.blur(grey, (2, 2)), cv2.blur(grey, (8, 8))))[1].item()
    return np.ascontiguousarray(picture[:, :, detail.argmax()]) if detail.max() > 2.5 * in_grey else grey


def fine_stroke(grey: Pixels) -> int:
    """The width up to which a dark feature is a stroke with no further test."""
    return min(max(max(grey.shape) // 8, 5), _WIDEST_STROKE // 4)


def ink_on_plain_paper(grey: Pixels) -> tuple[Pixels, float] | None:
    """What `ink` gives, at a fraction of its cost, where all round the picture is one even tone: that of the paper."""
    around = np.sort(rim(grey), kind="stable")
    tone, unevenness = int(around[len(around) // 2]), int(around[-1]) - int(around[0])
    darker, lighter = tone - int(grey.min()), int(grey.max()) - tone
    peak, opposite = max(darker, lighter), min(darker, lighter)
    if unevenness > _EVEN * peak or opposite > 2 * _EVEN * peak or steepness(grey).max() < _SHARP * peak:
        return None
    darkness = np.maximum(grey, tone) - np.uint8(tone) if lighter > darker else np.uint8(tone) - np.minimum(grey, tone)
    # A frame is an even tone too, and so is the desk around a sheet; but then the "ink" is most of what is inside.
    marked = above(darkness, 0.2 * peak)
    box = Box.around(marked)
    if cv2.countNonZero(marked) > 0.55 * box.width * box.height and min(box.width, box.height) > max(grey.shape) / 4:
        return None
    return darkness, max(MIN_CONTRAST, 1.5 * unevenness)


def ink(grey: Pixels) -> tuple[Pixels, float]:
    """How much darker than the paper around it each pixel is, and the level below which that is only noise."""
    height, width = grey.shape
    grain = quantile(cv2.absdiff(grey[1:], grey[:-1]), 0.3)
    smooth = grey
    if min(height, width) >= _ROOMY:
        if grain > _GRAINY:
            grey = np.asarray(cv2.GaussianBlur(grey, (3, 3), 0), np.uint8)
        smooth = np.asarray(cv2.medianBlur(grey, 3), np.uint8)
    paper = _paper(smooth, tight=False)
    darkness, floor = _darkness(grey, paper, grain)
    # Strokes of a tightly cropped character that lie along the border have just been taken for dark paper.
    peak = int(darkness.max())
    if np.ptp(paper) > 0.3 * peak:
        middle = above(darkness[:, width // 5 : width - width // 5], max(1.5 * floor, 0.4 * peak))
        tall = Box.around(middle).height >= (_TIGHT_IF_BOLD if middle.mean() > 0.2 * 255 else _TIGHT) * height
        # The diagonal of a 7 starts outside the middle, where it leaves the bar.
        tall = tall or (width <= height and _reaches_across(above(darkness, max(1.5 * floor, 0.4 * peak))))
        if tall or width < min(height / 1.6, _ROOMY) or width < height / 3:
            return _darkness(grey, _paper(smooth, tight=True), grain)
    return darkness, floor


def _reaches_across(mask: Pixels) -> bool:
    """Whether one piece of the mask has most of the picture's height and half of its width."""
    pieces = cv2.connectedComponentsWithStats(mask)[2][1:].tolist()
    return any(height >= _TIGHT * len(mask) and width >= mask.shape[1] / 2 for _, _, width, height, _ in pieces)


def _paper(grey: Pixels, *, tight: bool) -> Pixels:
    """The picture with its writing painted over. What is too wide or too soft to be a stroke stays."""
    fine, broad = fine_stroke(grey), min(max(grey.shape) * 2 // (3 if tight else 5), _WIDEST_STROKE)
    pad = 0 if tight else broad // 2 + 1
    padded = continued(grey, pad) if pad else grey
    inside = np.s_[pad : pad + len(grey), pad : pad + grey.shape[1]]
    without_fine, without_broad = closed(padded, fine, fine)[inside], closed(padded, broad, broad)[inside]

    between = without_broad - np.minimum(without_fine, without_broad)
    depth, steep, all_steep = int(between.max()), steepness(between), steepness(grey)
    edge = max(0.4 * int(all_steep.max()), MIN_CONTRAST)
    edges, all_edges = (cv2.countNonZero(above(picture, edge)) for picture in (steep, all_steep))
    if steep.max() < _SHARP * depth or edges <= 0.05 * all_edges:
        return without_fine
    if not tight and np.ptp(without_broad) > depth / 2 > MIN_CONTRAST:
        # The tips of a wide dark corner are narrow, but they are no strokes.
        numbers = cv2.connectedComponents(above(between, depth / 4))[1]
        tips = np.isin(numbers, rim(numbers)) & (numbers > 0)
        return np.where(grown(tips.view(np.uint8), 3, 3), without_fine, without_broad)
    return without_broad


def continued(grey: Pixels, pad: int) -> Pixels:
    """The picture continued outwards, which makes wide whatever runs along the border to a corner: a shadow, the
    desk, a box's edge. A stroke that only touches the border is not continued.
    """
    padded = np.asarray(cv2.copyMakeBorder(grey, pad, pad, pad, pad, cv2.BORDER_REPLICATE), np.uint8)
    for view in (padded, padded.T):
        borders = closed(view[[0, -1]], 1, min(view.shape[1] // 3, 2 * pad))
        view[:pad], view[-pad:] = borders
    return padded


def _darkness(grey: Pixels, paper: Pixels, grain: int) -> tuple[Pixels, float]:
    # Paper is found by its brightest grains, so most of it seems a little dark. The lower quantiles say how much,
    # and how grainy it is, even where ink covers half of the picture.
    signed = np.asarray(cv2.addWeighted(paper, 1, grey, -1, _ZERO), np.uint8)
    low, middle = quantile(signed, 0.1), quantile(signed, 0.35)
    noise = min((middle - low) / 0.9, 3 + 2.5 * grain, _WORST_NOISE)
    level = round(max(min(middle, low + 0.9 * noise) + 0.4 * noise, _ZERO))
    darkness = np.maximum(signed, min(level, 255)) - np.uint8(min(level, 255))
    floor = max(MIN_CONTRAST, _NOISE_MARGIN * noise)
    if darkness.max() <= floor:
        return darkness, floor
    # A shadow dims ink and paper alike, so their ratio is what stays; in deep shade it would only raise the noise.
    brightest = int(paper.max())
    return np.asarray(cv2.divide(darkness, np.maximum(paper, brightest * 2 // 3 + 1), scale=brightest)), floor


def quantile(picture: MatLike, share: float) -> int:
    return int(np.searchsorted(cv2.calcHist([picture], [0], None, [256], [0, 256]).cumsum(), share * picture.size))
