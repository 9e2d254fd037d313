import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw

from lenet import Client, Status
from lenet.vision.normalisers import find_characters, find_lines, find_strips
from tests import scenes
from tests.scenes import SCENES, ink_of


@pytest.fixture(scope="module")
def clear(client, sample):
    """Sample digits that leave no doubt, with their labels. A doubtful one may change class for any reason."""
    rows = zip(*sample, client.predict_many(sample[0]), strict=True)
    return [(digit, str(label)) for digit, label, row in rows if row.confidence > 0.995][:200]


@pytest.mark.parametrize("name", SCENES)
class TestScenes:
    def test_the_digit_is_read(self, client, clear, name):
        rng = np.random.default_rng(0)
        rows = list(
            client.predict_many(SCENES[name](ink_of(digit, rng.integers(30, 90)), rng) for digit, _ in clear[::2])
        )
        labels = [label for _, label in clear[::2]]
        assert [row for row, label in zip(rows, labels, strict=True) if row.label not in ("", label)] == []
        assert sum(row.status is Status.OK for row in rows) >= 0.9 * len(rows)

    def test_without_a_digit_it_is_blank(self, client, name):
        rng = np.random.default_rng(0)
        pictures = (SCENES[name](np.zeros((size, size * 2 // 3), np.float32), rng) for size in range(30, 90, 6))
        others = [row for row in client.predict_many(pictures) if row.status is not Status.BLANK]
        assert len(others) <= 5 * (name == "specks"), others  # from afar, scattered dirt looks like scattered words
        assert not any(row.label for row in others)


@given(
    which=st.integers(0, 199),
    zoom=st.floats(1, 8),
    margins=st.tuples(*[st.integers(0, 150)] * 4),
    dark=st.tuples(*[st.integers(0, 100)] * 3),
    light=st.tuples(*[st.integers(170, 255)] * 3),
    inverted=st.booleans(),
    kind=st.sampled_from(["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF"]),
)
def test_scaled_padded_recoloured_inverted_and_saved_a_digit_keeps_its_class(
    client, clear, which, zoom, margins, dark, light, inverted, kind
):
    digit, label = clear[which]
    cover = np.pad(cv2.resize(digit, None, fx=zoom, fy=zoom), (margins[:2], margins[2:]))[:, :, None] / 255
    pen, paper = (light, dark) if inverted else (dark, light)
    file = io.BytesIO()
    Image.fromarray((cover * pen + (1 - cover) * paper).astype(np.uint8)).save(file, kind)
    assert client.predict(file.getvalue()).guess == label


@pytest.mark.parametrize("size", [20, 50, 160])
def test_a_tight_crop_keeps_the_strokes_along_its_border(client, clear, size):
    rows = client.predict_many(255 - 255 * ink_of(digit, size) for digit, _ in clear)
    assert sum(row.guess == label for row, (_, label) in zip(rows, clear, strict=True)) >= 197


def drawing(*strokes, size=(400, 400), width=6):
    picture = Image.new("L", size, 255)
    for stroke in strokes:
        ImageDraw.Draw(picture).line(stroke, 0, width, joint="curve")
    return picture


SEVEN = [(130, 100), (270, 100), (180, 310)]


@pytest.mark.parametrize("width", [1, 3, 12, 36])
@pytest.mark.parametrize(
    ("label", "strokes"),
    [
        ("7", [SEVEN]),
        ("7", [SEVEN, [(160, 205), (285, 205)]]),
        ("1", [[(130, 200), (230, 100), (225, 310)]]),
        ("1", [[(200, 100), (200, 310)]]),
        ("4", [[(240, 310), (240, 100), (120, 240), (290, 240)]]),
    ],
    ids=["7", "crossed 7", "continental 1", "straight 1", "4"],
)
def test_hairline_to_marker(client, label, strokes, width):
    assert client.predict(drawing(*strokes, width=width)).label == label


@pytest.mark.parametrize(
    "picture",
    [
        drawing([(200, 0), (200, 400)]),
        drawing([(60, 100), (60, 300)]),
        drawing([(200, 100), (200, 300)], [(20, 0), (20, 400)], [(380, 0), (380, 400)]),
        drawing([(200, 100), (200, 300)], [(0, 300), (400, 300)]),
        drawing([(8, 0), (8, 90)], size=(17, 90)),
    ],
    ids=["full height", "off centre", "between edges", "standing on a line", "cropped tight"],
)
def test_a_1_is_not_a_box_edge(client, picture):
    assert client.predict(picture).label == "1"


def test_a_ring_around_a_digit_is_not_a_0(client):
    picture = drawing([(170, 150), (235, 150), (190, 255)])
    ImageDraw.Draw(picture).ellipse((40, 40, 360, 360), outline=0, width=5)
    assert client.predict(picture).label == "7"


@pytest.mark.parametrize("call", [Client.predict, Client.read])
@pytest.mark.parametrize("width", [1, 6])
@pytest.mark.parametrize("x", [5, 20, 385])
def test_a_box_edge_is_not_a_1(client, call, width, x):
    assert call(client, drawing([(x, 0), (x, 400)], width=width)).status is Status.BLANK


@pytest.mark.parametrize("size", [(90, 60), (200, 200), (600, 250), (400, 400)])
def test_a_lone_hairline_1_is_read(client, size):
    x, height = size[0] // 2, size[1]
    assert client.read(drawing([(x, height // 5), (x, 4 * height // 5)], size=size, width=1)).guess == "1"


@pytest.mark.parametrize("size", [(17, 90), (30, 100), (50, 260)])
def test_a_1_from_edge_to_edge_is_never_read_as_blank(client, size):
    x = size[0] // 2
    assert client.read(drawing([(x, 0), (x, size[1])], size=size)).status is not Status.BLANK


def test_bits_of_neighbours_are_left_out(client):
    cell = drawing(SEVEN, [(0, 120), (45, 160), (0, 220)], [(400, 150), (360, 230), (400, 290)])
    assert client.predict(cell).label == "7"


@pytest.mark.parametrize("gap", [4, 15, 40])
def test_two_digits_are_never_one_answer(client, clear, gap):
    rng = np.random.default_rng(0)
    inks = [ink_of(digit, 50) for digit, _ in clear[:80]]
    inks = [scenes.placed(ink, 90, ink.shape[1] + gap) for ink in inks]
    numbers = (scenes.shot(np.pad(np.hstack(inks[i : i + 2]), 15), rng) for i in range(0, 80, 2))
    assert sum(row.status is Status.OK for row in client.predict_many(numbers)) <= 1


def test_a_minus_sign_does_not_vanish(client):
    row = client.predict(drawing(SEVEN, [(20, 205), (95, 205)]))
    assert (row.status, row.reason) == ("review", "several_characters")


@pytest.mark.parametrize(
    "strokes",
    [
        [[(200, 100), (200, 300)], [(100, 200), (300, 200)]],
        [[(100, 170), (300, 170)], [(100, 240), (300, 240)]],
        [[(110, 300), (200, 90), (290, 300)], [(145, 225), (255, 225)]],
        [[(90, 300), (110, 100), (200, 240), (290, 100), (310, 300)]],
    ],
    ids=["+", "=", "A", "M"],
)
def test_what_is_not_a_digit_is_rejected(client, strokes):
    row = client.predict(drawing(*strokes))
    assert (row.status, row.label) == (Status.REJECTED, "")


def test_a_cross_is_no_digit_or_is_struck_out(client):
    row = client.predict(drawing([(100, 100), (300, 300)], [(300, 100), (100, 300)]))
    assert (row.reason, row.label) in (("not_a_digit", ""), ("struck_out", ""))


@pytest.mark.parametrize("side", [28, 64, 500])
def test_noise_is_never_a_digit(client, side):
    rng = np.random.default_rng(0)
    pictures = [rng.integers(0, 256, (side, side), np.uint8) for _ in range(10)]
    pictures += [np.where(rng.random((side, side)) < share, 0, 255).astype(np.uint8) for share in (0.002, 0.02, 0.2)]
    assert Status.OK not in [row.status for row in client.predict_many(pictures)]


def test_a_small_character_is_found_in_a_large_picture(client):
    seven = [(1530, 400), (1570, 400), (1545, 460)]
    assert client.predict(drawing(seven, size=(2000, 1000), width=3)).label == "7"


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=70)), st.sampled_from([1, 3, 11]))
def test_any_picture_gives_an_input_or_a_blank(picture, zoom):
    for find in (find_characters, find_lines, find_strips):
        (found,) = find([np.kron(picture, np.ones((zoom, zoom), np.uint8))])
        if found:
            (height, width), is_line = found.pixels.shape, find is not find_characters
            assert (height, found.pixels.dtype) == (32, np.uint8)
            assert width >= 32 if is_line else (width == 32 and found.pixels.any())
