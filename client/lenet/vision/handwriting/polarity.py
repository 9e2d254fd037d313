"""Whether the writing is darker or lighter than what it is written on."""

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.vision.handwriting.morphology import above, closed, rim, steepness
from lenet.vision.handwriting.paper import fine_stroke

_COVER_WEIGHT, _CORNER_WEIGHT = 12, 32  # against 1 for thinness; from a logistic fit to synthetic pictures


def ink_is_dark(grey: Pixels) -> bool:
    """Ink is what is thin and unlike its surroundings. In a picture full of strokes, where the gaps are thin too,
    paper is what covers more, and above all the corners.
    """
    low, high, mean = int(grey.min()), int(grey.max()), cv2.mean(grey)[0]
    light = above(grey, (low + high) / 2)
    crowded = cv2.countNonZero(above(steepness(grey), 0.3 * (high - low))) / grey.size
    if crowded > 0.13 and (verdict := _spans_alone(~light)) != _spans_alone(light):
        return verdict

    height, width = grey.shape
    # A narrow strip that differs all along its middle is a 1, cropped tight.
    if 3 <= width < height / 2.5 and abs(middle := float(grey[:, width // 2].mean()) - mean) > 0.15 * (high - low):
        return middle < 0
    top, left = min(height // 10, 6), min(width // 10, 6)
    inner = np.s_[top : height - top, left : width - left]  # without any frame
    coarse = cv2.medianBlur(cv2.resize(grey[inner], (12, 12), interpolation=cv2.INTER_NEAREST), 9)
    usual = cv2.resize(coarse, grey[inner].shape[::-1], interpolation=cv2.INTER_LINEAR)
    fine = fine_stroke(grey)
    darker = cv2.subtract(cv2.min(usual, closed(grey, fine, fine)[inner]), grey[inner])
    lighter = cv2.subtract(grey[inner], cv2.max(usual, ~closed(~grey, fine, fine)[inner]))
    grain = max(int(darker.max()), int(lighter.max())) // 3
    dark_lines, light_lines = (cv2.norm(np.maximum(side, grain) - grain) ** 2 for side in (darker, lighter))
    thin = (dark_lines - light_lines) / (dark_lines + light_lines + 1)

    cover = (mean - (low + high) / 2) / (high - low)
    corners = (float(_corners(grey).mean()) - mean) / (high - low)
    cropped = cv2.meanStdDev(rim(grey))[1].item() / (high - low)  # strokes reach the border
    # The edge of a shadow makes the gaps in a character look like ink. Shadows fall on paper, where ink is dark.
    shaded = max(0.0, int(np.ptp(coarse)) / (high - low) - 3 * crowded)
    return bool(thin + shaded + crowded * (_COVER_WEIGHT * cover + _CORNER_WEIGHT * corners * cropped) >= 0)


def _corners(picture: Pixels) -> Pixels:
    return picture[:: len(picture) - 1, :: picture.shape[1] - 1]


def _spans_alone(mask: Pixels) -> bool:
    """Whether the mask is a bold character in a tight crop: one piece that reaches all four sides, but few corners."""
    if not 0.4 < cv2.countNonZero(mask) / mask.size < 0.8 or np.count_nonzero(_corners(mask)) > 1:
        return False
    stats = cv2.connectedComponentsWithStats(mask)[2][1:]
    _, _, width, height, area = stats[stats[:, cv2.CC_STAT_AREA].argmax()].tolist()
    return bool(area > 0.97 * cv2.countNonZero(mask) and min(width / mask.shape[1], height / len(mask)) > 0.84)
