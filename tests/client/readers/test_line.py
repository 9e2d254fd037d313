import asyncio
import io

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.fields import dark_on_light, in_a_row
from lenet import AsyncClient, Client, InputError, LenetError, ModelError, Reading
from lenet.model import shipped
from lenet_training.synthetic import glyphs
from tests.scenes import SCENES, ink_of, placed, shot, turned


def assert_read(readings, truths, least_right, most_wrong=1):
    pairs = list(zip(readings, truths, strict=True))
    assert np.mean([reading.guess == truth for reading, truth in pairs]) >= least_right
    assert sum(reading.status == "ok" and reading.label != truth for reading, truth in pairs) <= most_wrong


@pytest.mark.parametrize("zoom", [0.7, 1, 3.3, 16])
def test_reads_five_digits_at_any_scale(client, numbers, zoom):
    readings = list(client.read_many(dark_on_light(row, zoom) for row in numbers[0]))
    assert_read(readings, numbers[1], 0.92)
    assert np.mean([reading.status == "ok" for reading in readings]) > 0.5
    assert any(reading.label.startswith("0") for reading in readings)


def test_reads_digits_that_touch_in_a_tight_crop_of_either_polarity(client, sample):
    rng, fives = np.random.default_rng(1), np.arange(500).reshape(-1, 5)
    rows = [glyphs.cropped(in_a_row(sample[0][five], (-2, 2), rng)) for five in fives]
    truths = ["".join(map(str, sample[1][five])) for five in fives]
    assert_read(client.read_many(row if n % 2 else ~row for n, row in enumerate(rows)), truths, 0.85, 2)


@pytest.mark.parametrize("scene", SCENES)
def test_reads_a_number_in_each_scene(client, numbers, scene):
    rng = np.random.default_rng(0)
    assert_read(
        client.read_many(SCENES[scene](ink_of(row, 170), rng) for row in numbers[0][:20]), numbers[1][:20], 0.75
    )


def form(digits, kind, rng):
    """Each digit in a cell of 56 by 68 pixels, with two cells left empty."""
    cells = [placed(ink_of(digit, 40), 68, 56) for digit in digits] + [np.zeros((68, 56), np.float32)] * 2
    cover = np.pad(np.hstack(cells), 14)
    rules, right = np.zeros_like(cover), 14 + 56 * len(cells)
    for left in range(14, right, 56):
        inset = 4 * (kind == "separate boxes")
        cv2.rectangle(rules, (left + inset, 14), (left + 56 - inset, 82), 0.8, 2)
    if kind == "comb":
        rules[:66] = 0
    picture = shot(turned(np.maximum(cover, rules), rng.uniform(-1, 1)), rng)
    return picture[20:76, 5:-5] if kind == "cut from a table" else picture


@pytest.mark.parametrize("kind", ["joined boxes", "separate boxes", "comb", "cut from a table"])
def test_the_dividers_of_a_form_are_not_ones(client, sample, kind):
    rng, fives = np.random.default_rng(0), np.arange(100).reshape(-1, 5)
    readings = client.read_many(form(sample[0][five], kind, rng) for five in fives)
    assert_read(readings, ["".join(map(str, sample[1][five])) for five in fives], 0.75)
    assert client.read(form([], kind, rng)).status == "blank"


def test_digits_of_one_height_that_stand_on_a_line_are_not_its_ticks(client):
    rng, texts = np.random.default_rng(0), ["12428", "1111", "71717", "2828", "90909"]
    for text in texts:
        inks = [cv2.resize(glyphs.typeset(digit, 0)[0], (9 if digit == "1" else 24, 44)) for digit in text]
        cover = np.pad(np.hstack([np.pad(ink, ((0, 0), (3, 3))) for ink in inks]), ((8, 6), (0, 0))) / np.float32(255)
        cover[52:54] = 0.7
        reading = client.read(shot(cover, rng))
        assert len(reading.guess) == len(text) or (text, reading.status) == ("1111", "review")


def with_mark(digits, mark, rng):
    """Two digits, the mark, and two more; a minus sign comes first. Drawn apart from the training's own marks."""
    first, second = (cv2.resize(in_a_row(pair, (1, 5), rng), None, fx=3, fy=3) for pair in (digits[:2], digits[2:]))
    room = np.zeros((84, int(rng.integers(36, 50) if mark == "-" else rng.integers(16, 34))), np.uint8)
    x, y = room.shape[1] // 2, int(rng.integers(64, 74))
    if mark == ".":
        cv2.circle(room, (x, y), int(rng.integers(3, 6)), 255, cv2.FILLED)
    elif mark == ",":
        cv2.line(room, (x + 3, 64), (x - 4, 82), 255, 5)
    elif mark == "-":
        cv2.line(room, (4, y - 26), (room.shape[1] - 10, y - 27), 255, 5)
    else:
        letter = cv2.resize(glyphs.typeset(mark, 0)[0], (44, 58))
        room = np.pad(letter, ((13, 13), (8, 8)))
    parts = [room, first, np.zeros((84, 9), np.uint8), second] if mark == "-" else [first, room, second]
    return dark_on_light(np.hstack(parts), rng.uniform(0.4, 2), 18)


@pytest.mark.parametrize("length", [None, 4])
@pytest.mark.parametrize("mark", ".,-AKx")
def test_a_mark_or_a_letter_never_vanishes_into_an_accepted_number(client, sample, mark, length):
    rng, fours = np.random.default_rng(0), np.arange(240).reshape(-1, 4)
    readings = list(client.read_many((with_mark(sample[0][four], mark, rng) for four in fours), length=length))
    assert all(mark in reading.label for reading in readings if reading.status == "ok")
    assert mark in ".,-" or "unknown_character" in {reading.reason for reading in readings}
    assert np.mean([(mark if mark in ".,-" else "?") in reading.guess for reading in readings]) > 0.8


def test_a_decimal_point_on_a_dark_line_is_not_lost_with_the_line(client, sample):
    rng, pictures = np.random.default_rng(0), []
    for four in np.arange(160).reshape(-1, 4):
        first, second = (
            cv2.resize(in_a_row(sample[0][pair], (1, 5), rng), None, fx=2, fy=2) for pair in (four[:2], four[2:])
        )
        dot = cv2.circle(np.zeros((56, 20), np.uint8), (10, 47 + int(rng.integers(3))), 3, 255, cv2.FILLED)
        pictures.append(dark_on_light(np.hstack([first, dot, second]), 1, 10))
        pictures[-1][58:60] = 0
    readings = list(client.read_many(pictures))
    assert all("." in reading.label for reading in readings if reading.status == "ok")
    assert np.mean(["." in reading.guess for reading in readings]) > 0.7


@pytest.mark.parametrize("gap", [-6, 0, 30])
def test_two_lines_are_not_accepted(client, numbers, gap):
    def page(upper, lower):
        both = np.zeros((56 + gap, max(upper.shape[1], lower.shape[1])), np.uint8)
        both[:28, : upper.shape[1]] = upper
        both[-28:, : lower.shape[1]] |= lower
        return dark_on_light(both, 2)

    readings = list(client.read_many(map(page, numbers[0][:40], numbers[0][40:])))
    assert {reading.status for reading in readings} <= {"review", "rejected", "blank"}
    assert gap <= 0 or {reading.reason for reading in readings} == {"several_lines"}


def test_two_numbers_far_apart_are_not_one(client, numbers):
    reading = client.read(dark_on_light(np.hstack([numbers[0][0], np.zeros((28, 120), np.uint8), numbers[0][1]]), 2))
    assert (reading.status, reading.reason) == ("review", "several_numbers")


@pytest.mark.parametrize("scene", sorted(set(SCENES) - {"on_a_desk", "specks"}))
def test_an_empty_field_is_blank(client, scene):
    reading = client.read(SCENES[scene](np.zeros((30, 120), np.float32), np.random.default_rng(0)), length=5)
    assert reading == Reading("0", "blank", reason="empty")


def test_scattered_dirt_gives_no_number(client):
    """From afar it looks like scattered words, so it may be left for a person."""
    reading = client.read(SCENES["specks"](np.zeros((30, 120), np.float32), np.random.default_rng(0)), length=5)
    assert (reading.status in ("blank", "review"), reading.guess) == (True, "")


def test_a_length_that_the_field_lacks_is_not_accepted(client, numbers):
    pictures = [dark_on_light(row, 2) for row in numbers[0][:50]]
    assert_read(client.read_many(pictures, length=(5, 6)), numbers[1][:50], 0.92)
    for length in (4, 6):
        readings = list(client.read_many(pictures, length=length))
        assert {sum(map(str.isdigit, reading.guess)) for reading in readings} == {length}
        assert {reading.status for reading in readings} == {"review"}
        assert np.mean([reading.reason == "length" for reading in readings]) > 0.8


def test_a_field_that_breaks_the_pattern_is_doubted_and_not_forced(client, clear_numbers):
    picture, text = dark_on_light(clear_numbers[0][0], 2), clear_numbers[1][0]
    assert client.read(picture, pattern=r"\d{5}").label == text
    reading = client.read(picture, pattern=r"\d\.\d")
    assert (reading.status, reading.reason, reading.guess) == ("review", "pattern", text)
    with pytest.raises(InputError, match="no reading can match"):
        client.read_many([picture], pattern="[A-Z]+")


@pytest.mark.parametrize("kind", ["plain", "shrunk as it is read", "turned by its EXIF", "on a desk"])
def test_each_character_is_placed_in_the_original(client, sample, kind):
    zoom, (images, labels) = 40 if kind.startswith("shrunk") else 3, sample
    digits = [images[labels == label][1] for label in (2, 0, 7, 3)]
    row = np.pad(np.hstack(digits), ((30, 30), (20, 40)))
    picture, shift = ~cv2.resize(row, None, fx=zoom, fy=zoom), 0
    if kind == "on a desk":
        picture = np.pad(picture, shift := 70, constant_values=60)
    file, exif = io.BytesIO(), Image.Exif()
    if kind.startswith("turned"):
        picture, exif[0x0112] = np.rot90(picture), 6
    Image.fromarray(picture).save(file, "JPEG", exif=exif, quality=95)
    reading = client.read(file.getvalue())
    assert reading.guess == "".join(character.text for character in reading.characters) == "2073"
    for number, (character, digit) in enumerate(zip(reading.characters, digits, strict=True)):
        x, y, width, height = cv2.boundingRect(digit)
        x, y = x + 20 + 28 * number, y + 30
        found = (np.array(character.box) - shift) / zoom
        np.testing.assert_allclose(found, (x, y, x + width, y + height), atol=5)
        assert character.confidence > 0.9


def test_an_answer_does_not_depend_on_its_batch_or_backend(client, server, sample):
    rng = np.random.default_rng(0)
    pictures = [dark_on_light(in_a_row(sample[0][n : 2 * n + 1], (0, 6), rng), 2) for n in (*range(12), 40, 120)]
    alone = [client.read(picture) for picture in pictures]
    with Client(server.url("grpc")) as grpc, Client(f"{server.url('http')}/lenet5_field/1") as http:
        for reader in (client, grpc, http):
            together = list(reader.read_many(pictures))
            assert [(r.guess, r.status) for r in together] == [(r.guess, r.status) for r in alone]
            assert [r.confidence for r in together] == pytest.approx([r.confidence for r in alone], abs=1e-3)


def test_a_width_past_the_limit_is_refused_and_costs_only_its_row(client, numbers):
    wide = dark_on_light(np.hstack(numbers[0][:70]), 1)
    with pytest.raises(InputError, match="4,096 columns"):
        client.read(wide)
    assert [bool(r.error) for r in client.read_many([wide, dark_on_light(numbers[0][0], 1), b""])] == [
        True,
        False,
        True,
    ]
    with pytest.raises(InputError, match="32 to 4096"):
        client.for_fields().infer(np.zeros((1, 1, 32, 4100), np.uint8))


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (3, 3), (7, 2000), (900, 9), (40, 200, 3)])
def test_noise_of_any_shape_is_no_number(client, shape):
    (reading,) = client.read_many([np.random.default_rng(0).integers(0, 256, shape, np.uint8)])
    assert reading.status in ("blank", "rejected", "review") or "4,096 columns" in reading.error


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("gaps", [(-2, 0), (2, 8)])
def test_predict_does_not_accept_one_digit_of_several(client, sample, count, gaps):
    rng = np.random.default_rng(0)
    rows = (in_a_row(sample[0][start : start + count], gaps, rng) for start in range(0, 480, 3))
    answers = list(client.predict_many(dark_on_light(row, 3) for row in rows))
    assert "several_characters" in {answer.reason for answer in answers}
    assert not any(answer.error for answer in answers)
    accepted = [answer for answer in answers if answer.label]
    assert len(accepted) <= 2 * (count == 2 and gaps[0] < 0)  # a 1 that lies on its neighbour can pass for a part of it


def test_each_kind_of_model_points_to_its_own_call(numbers):
    with Client(shipped.MODEL) as characters, pytest.raises(ModelError, match="single characters"):
        characters.read(numbers[0][0])
    with Client(fields=True) as fields, pytest.raises(ModelError, match="use `read`"):
        fields.predict(numbers[0][0])
    with pytest.raises(LenetError, match="closed"):
        fields.read(numbers[0][0])


def test_reading_from_asyncio(client, numbers):
    async def read():
        async with AsyncClient() as reader:
            return [await reader.read(numbers[0][0])] + [r async for r in reader.read_many(numbers[0][1:3], length=5)]

    assert [r.guess for r in asyncio.run(read())] == [r.guess for r in client.read_many(numbers[0][:3])]
