"""A sheet as a camera, a scanner or a screen gives it."""

import cmath

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels, as_shares
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.sheet import Sheet, cloud


def photograph(sheet: Sheet, dice: Dice, *, clean: bool) -> Pixels:
    """Grey, dark on light. A `clean` one has even paper and light, as a drawing or a good scan does."""
    ink = as_shares(sheet.ink, max(int(sheet.ink.max()), 60))
    printing, outside = as_shares(sheet.printing, 128), as_shares(sheet.outside)
    if clean:
        paper, depth = dice.choice((255, dice.uniform(200, 255))), dice.choice((1, dice.uniform(0.6, 1)))
        grey = paper * (1 - np.minimum(depth * np.maximum(ink, printing), 1)) * (1 - dice.uniform(0.5, 1) * outside)
        return _stored(grey + dice.noise(*grey.shape) * dice.choice((0, 0, 2, 3)), dice, 0.15)
    if dice.chance(0.1):  # in black and white, a pale character would vanish, and its label with it
        ink = np.maximum(ink, as_shares(sheet.shape, max(int(sheet.shape.max()), 60)))
        cover = _blurred(
            ink * _uneven(ink.shape, sheet.unit, dice) ** 0.7, np.minimum(printing, printing**1.6), sheet, dice
        )
        return _black_and_white(cover + outside, dice)

    unit, calm = sheet.unit, sheet.faintest**0.8  # the paler the writing, the less it can be read through
    cover = _blurred(ink * _uneven(ink.shape, unit, dice) ** calm, printing, sheet, dice)
    if dice.chance(0.14):  # what was rubbed out, or is on the back
        ghost = np.roll(ink[:, ::-1], (round(unit * dice.jitter(0.5)), dice.randrange(ink.shape[1])), (0, 1))
        softness = dice.uniform(0.09, 0.2)
        cover += calm * dice.uniform(0.5, 3.2) * softness * np.asarray(cv2.GaussianBlur(ghost, (0, 0), softness * unit))
    cover += cloud(cover.shape, dice.uniform(1, 0.15 * unit + 1), dice) * dice.uniform(0, 0.06) * calm  # paper's grain
    cover += cloud(cover.shape, unit * dice.uniform(0.5, 2), dice) * dice.uniform(0, 0.07)  # and its stains
    if dice.chance(0.15):  # a camera's sharpening leaves a halo
        cover += dice.uniform(0.3, 1.2) * (cover - cv2.GaussianBlur(cover, (0, 0), 0.06 * unit + 0.5))
    paper, depth = (
        dice.uniform(100, 262),
        dice.uniform(0.3, 0.95) if dice.chance(0.75) else dice.uniform(0.1, 0.3) / calm,
    )
    grey = paper * (1 - np.minimum(depth * cover, 1))
    grey += outside * (dice.choice((dice.uniform(0, 25), dice.uniform(0, 0.8 * paper))) - grey)
    grain = dice.uniform(0, 0.045) if dice.chance(0.9) else dice.uniform(0.045, min(0.02 + unit / 250, 0.16))
    return _stored(_lit(grey, min(depth, 1), dice) + dice.noise(*grey.shape) * paper * depth * grain * calm, dice, 0.45)


def _blurred(ink: Floats, printing: Floats, sheet: Sheet, dice: Dice) -> Floats:
    """With the writing as dark as it was."""
    spread = max(sheet.unit * dice.scale(0.012, max(0.072 - 0.16 * sheet.crowding, 0.025)), 0.35)
    across, down = spread * dice.factor(0.15), spread * dice.factor(0.15)
    cover = np.asarray(cv2.GaussianBlur(np.maximum(ink, printing) + 0.25 * ink * printing, (0, 0), across, None, down))
    peak = float(cover[(ink > 0.5) & (printing < 0.2)].max(initial=0))
    return np.asarray(cover / min(peak or 1, 1) ** 0.8, np.float32)


def _uneven(shape: tuple[int, ...], unit: float, dice: Dice) -> Floats:
    """The pen presses unevenly, and a pencil leaves grains."""
    pressure = 1 - dice.uniform(0, 0.22) * (1 + cloud(shape, unit * dice.uniform(0.2, 0.8), dice)).clip(0, 2.6)
    if dice.chance(0.2):
        pressure *= 1 + dice.uniform(0.1, 0.25) * cloud(shape, 0.05 * unit, dice)
    return np.asarray(np.maximum(pressure, 0.1), np.float32)


def _lit(grey: Floats, depth: float, dice: Dice) -> Floats:
    height, width = grey.shape
    towards = cmath.rect(2, dice.uniform(0, 6.283))
    y, x = np.linspace(-0.5, 0.5, height, dtype=np.float32)[:, None], np.linspace(-0.5, 0.5, width, dtype=np.float32)
    ramp = np.asarray(x * towards.real + y * towards.imag, np.float32)  # from about -1 to 1
    grey *= 1 + ramp * dice.uniform(0, 0.3) * depth * dice.random()
    if dice.chance(0.07):  # the edge of a shadow
        grey *= 1 - dice.uniform(0.05, 0.3) * depth * (
            1 + np.tanh(dice.scale(3, 30) * (ramp + dice.uniform(-0.6, 0.6)))
        )
    if dice.chance(0.06):  # glare
        glare = np.exp(-np.square((x - dice.uniform(-0.5, 0.5)) / dice.uniform(0.1, 0.3)))
        grey += glare * dice.uniform(0.3, 0.75) * (min(float(grey.max()) * dice.uniform(1, 1.2), 255) - grey)
    return np.asarray(grey, np.float32)


def _black_and_white(cover: Floats, dice: Dice) -> Pixels:
    grain = cloud(cover.shape, dice.uniform(1, 2), dice) * dice.uniform(0.02, 0.09)
    return np.asarray(255 * (cover + grain < dice.uniform(0.22, 0.38)), np.uint8)


def _stored(grey: np.ndarray, dice: Dice, as_jpeg: float) -> Pixels:
    pixels = np.asarray(np.clip(grey, 0, 255), np.uint8)
    if not dice.chance(as_jpeg):
        return pixels
    file = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, dice.randint(40, 95)))[1]
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE), np.uint8)
