"""Pictures of a digit as people bring them. Written apart from the training's own scenes, so as not to share their
blind spots. Each takes ink (floats from 0 to 1, cropped tight) and a generator, and returns a grey or RGB picture.
"""

import cv2
import numpy as np

from lenet_training.synthetic import glyphs
from lenet_training.synthetic.dice import Dice

SCENES = {}


def scene(function):
    SCENES[function.__name__] = function
    return function


def ink_of(digit, size):
    x, y, width, height = cv2.boundingRect(digit)
    zoom = size / max(width, height)
    return cv2.resize(digit[y : y + height, x : x + width], None, fx=zoom, fy=zoom) / np.float32(255)


def placed(ink, height, width, rng=None):
    """In the middle of a page; with a generator, anywhere on it."""
    room = np.array([height, width]) - ink.shape
    top, left = room // 2 if rng is None else rng.integers(2, room - 1)
    return np.pad(ink, ((top, room[0] - top), (left, room[1] - left)))


def page(ink, times=2.2):
    side = round(times * max(ink.shape))
    return placed(ink, side, side + side // 5)


def shot(cover, rng, light=235, contrast=0.85, noise=2):
    grain = rng.standard_normal(cover.shape, np.float32) * noise
    return np.clip(light * (1 - contrast * cover) + grain, 0, 255).astype(np.uint8)


def slope(shape, rng):
    """From about -1 to 1, in a random direction."""
    angle = rng.uniform(0, 2 * np.pi)
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return (x * np.cos(angle) + y * np.sin(angle)).astype(np.float32)


def turned(picture, degrees):
    turn = cv2.getRotationMatrix2D((picture.shape[1] / 2, picture.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(picture, turn, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


@scene
def chalk(ink, rng):
    return ~shot(page(ink), rng, light=210, contrast=0.7, noise=5)


@scene
def faint_pencil(ink, rng):
    cover = page(ink)
    return shot(cover, rng, light=220 + 12 * slope(cover.shape, rng), contrast=0.15, noise=3)


@scene
def grainy(ink, rng):
    return shot(page(ink), rng, light=190, contrast=0.7, noise=18)


@scene
def uneven_light(ink, rng):
    cover = page(ink)
    return shot(cover, rng, light=165 + 50 * slope(cover.shape, rng), contrast=0.6, noise=4)


@scene
def hard_shadow(ink, rng):
    cover = page(ink)
    return shot(cover, rng, light=180 + 55 * np.tanh(15 * (slope(cover.shape, rng) + rng.uniform(-0.5, 0.5))))


@scene
def red_on_green_of_equal_brightness(ink, rng):
    cover = page(ink)[:, :, None]
    return (cover * (235, 70, 70) + (1 - cover) * (40, 170, 70)).astype(np.uint8)


@scene
def small_on_a_big_photo(ink, rng):
    cover = placed(ink, 900, 1200, rng)
    return shot(cover, rng, light=190 + 30 * slope(cover.shape, rng), contrast=0.6, noise=4)


@scene
def specks(ink, rng):
    cover = page(ink, 3)
    for x, y in rng.integers(0, len(cover), (10, 2)).tolist():
        cv2.circle(cover, (x, y), 1, 1, cv2.FILLED)
    return shot(cover, rng)


@scene
def framed(ink, rng):
    cover, inset = page(ink), int(rng.integers(3))
    cv2.rectangle(cover, (inset, inset), (cover.shape[1] - 1 - inset, len(cover) - 1 - inset), 1, 2)
    return shot(cover, rng)


@scene
def in_a_box(ink, rng):
    cover = page(ink, 3)
    height, width = cover.shape
    walls = cv2.rectangle(np.zeros_like(cover), (width // 4, height // 5), (width * 3 // 4, height * 4 // 5), 0.9, 2)
    return shot(np.maximum(cover, turned(walls, rng.uniform(-3, 3))), rng)


@scene
def beside_a_box_edge(ink, rng):
    cover = page(ink)
    cover[:, 5:7] = 1
    return shot(cover, rng)


@scene
def on_ruled_paper(ink, rng):
    cover = page(ink)
    rules = np.zeros_like(cover)
    rules[rng.integers(20) :: max(ink.shape)] = 0.6
    return shot(np.maximum(cover, turned(rules, rng.uniform(-2, 2))), rng)


@scene
def small_on_a_notebook_page(ink, rng):
    cover = placed(ink, 600, 800, rng)
    rules = np.zeros_like(cover)
    rules[17::55] = rules[18::55] = 0.25
    rules[:, 80:82] += 0.35
    return shot(np.maximum(cover, turned(rules, rng.uniform(-2, 2))), rng, light=190 + 25 * slope(cover.shape, rng))


@scene
def on_a_desk(ink, rng):
    sheet = shot(page(ink), rng)
    return turned(np.pad(sheet, len(sheet) // 3, constant_values=rng.integers(20, 120)), rng.uniform(-10, 10))


def drawn(character, rng):
    """Bright on black, in one of the training's forms: for letters and signs, of which the sample has none."""
    strokes = glyphs.of_unit_height(glyphs.form(character, Dice([int(rng.integers(2**32))])))
    points = [np.column_stack([20 + 48 * stroke.real, 68 + 48 * stroke.imag]).astype(np.int32) for stroke in strokes]
    page = cv2.polylines(np.zeros((90, 140), np.uint8), points, False, 255, int(rng.integers(3, 7)), cv2.LINE_AA)
    return glyphs.cropped(page)
