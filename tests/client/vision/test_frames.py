"""Where a line lies, and that a crop and a strip both lead back to the picture."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenet.vision.box import Box
from lenet.vision.frames import INK, PAPER, Frame, grey_crop
from lenet.vision.strips import ink_strip

LINES = {
    "height": st.integers(16, 90),
    "slope": st.floats(-0.1, 0.1),
    "corner": st.tuples(st.integers(5, 200), st.integers(5, 200)),
}


def strokes(height, slope, corner, slant=0.0):
    """Ink of eight strokes along a line, from 0 to 1, and the centre of each."""
    ink = np.zeros((corner[1] + 4 * height, corner[0] + 10 * height), np.uint8)
    for x in height * np.arange(1, 9):
        middle = np.array([corner[0] + x, corner[1] + 2 * height + slope * x])
        start, stop = (np.rint(middle + way * np.array([slant, -1]) * height / 2).astype(int) for way in (-1, 1))
        cv2.line(ink, start, stop, 255, height // 6)
    return ink / np.float32(255), centres(ink > 0)


def centres(mask):
    points = cv2.connectedComponentsWithStats(mask.view(np.uint8))[3][1:]
    return points[points[:, 0].argsort()]


def whole(ink):
    return Box(0, 0, *ink.shape[::-1])


def assert_leads_back(found, threshold, wanted, height):
    seen = centres(found.pixels > threshold)
    assert np.abs(seen[:, 1] - 15.5).max() < 3  # level, and in the middle
    one_pixel = 0.5 + height / 16  # of what is drawn, in the picture's
    np.testing.assert_allclose(cv2.perspectiveTransform(seen[None], found.to_picture)[0], wanted, atol=one_pixel)


@given(**LINES, shrink=st.sampled_from([1, 2]))
def test_a_frame_is_in_the_pictures_pixels_whatever_the_view_and_the_size_of_its_map(height, slope, corner, shrink):
    ink, points = strokes(height, slope, corner)
    view, box = Box(*corner, *ink.shape[::-1]), Box.around((ink > 0).view(np.uint8))
    seen = cv2.resize(ink[view.slices], (view.width // shrink, view.height // shrink), interpolation=cv2.INTER_AREA)
    frame = Frame.of(seen, view)
    assert (frame.left, frame.right) == pytest.approx((box.left, box.right), abs=shrink)
    assert frame.middle == pytest.approx(points[:, 1].mean() + 0.5, abs=0.6)
    assert frame.slope == pytest.approx(slope, rel=0.35, abs=0.01)
    assert frame.height == pytest.approx(1.13 * height, rel=0.1)


@given(**LINES, light=st.booleans(), contrast=st.integers(30, 200))
def test_a_crop_has_its_levels_and_leads_back_to_the_picture(height, slope, corner, light, contrast):
    ink, points = strokes(height, slope, corner)
    grey = (220 - contrast * ink).astype(np.uint8)
    found = grey_crop(~grey if light else grey, Frame.of(ink, whole(ink)), light=light)
    assert (len(found.pixels), found.pixels.shape[1] % 16) == (32, 0)
    assert (np.median(found.pixels), found.pixels.max()) == pytest.approx((PAPER, INK), abs=3)
    assert_leads_back(found, (PAPER + INK) / 2, points, height)


@given(**LINES, slant=st.floats(-0.3, 0.5))
def test_a_strip_is_upright_and_leads_back_to_the_picture(height, slope, corner, slant):
    ink, points = strokes(height, slope, corner, slant)
    view = Box(*corner, *ink.shape[::-1])
    found = ink_strip(ink[view.slices], view, Frame.of(ink, whole(ink)))
    assert (found.pixels > 127).any(axis=0).sum() <= 8 * 8  # still slanted, each would take up to 12 columns
    assert_leads_back(found, 127, points, height)


def test_a_line_too_long_to_be_widened_is_narrowed_to_fit():
    crop = grey_crop(np.full((30, 4000), 200, np.uint8), Frame(0, 4000, 15, 0, 20), light=False)
    assert crop.pixels.shape == (32, 4096)
