"""The ruled parts of a page, each drawn again so that its rules are level and upright.

Skew is undone for the whole page. Perspective and the paper's curve are then fitted for each part, from its own rules.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Pixels
from lenet.pages import ruling
from lenet.vision.thumbnails import scaled

Points = NDArray[np.float64]  # [..., 2]: x and y, counted from the centre of the first pixel

_PIECE = 25  # pixels: the shortest piece of a rule that counts
_REACH = 14  # pixels by which a piece may stop short of the rule that it meets
_LEAST_RULING = 400  # pixels of rules in a table; a large letter has fewer
_MARGIN = 64  # pixels around a part, in which fainter rules may be found
_SAMPLED, _MESH = 6, 16  # pixels between the points that are fitted, and between those that are mapped back
_POWERS = np.array([(along, across) for along in range(1, 5) for across in range(4) if along + across < 6])
_STIFFNESS = 0.02  # keeps a bend small where no rule shows it


@dataclass(frozen=True)
class Flat:
    dark: Pixels  # as `ruling.darkness`
    is_beyond: ruling.Mask  # the picture's edge
    pieces: Points  # along its rules
    mesh: Points  # where every `_MESH`th pixel of it lies in the page

    def is_ruled_beyond(self, tables: list[Points]) -> bool:
        """Whether there are rules enough for another table, outside those with these corners."""
        is_left = np.ones(len(self.pieces), bool)
        for corners in tables:
            low, high = corners.min(axis=(0, 1)) - _SAMPLED, corners.max(axis=(0, 1)) + _SAMPLED
            is_left &= ((self.pieces < low) | (self.pieces > high)).any(axis=1)
        return bool(is_left.sum() * _SAMPLED >= _LEAST_RULING)

    def holds(self, point: Points) -> bool:
        """Whether that is in the part itself, and not in the margin, where the next table may begin."""
        return bool((point > _MARGIN).all() and (point < np.array(self.dark.shape[::-1]) - _MARGIN).all())

    def in_page(self, points: Points) -> Points:
        """Counted from the page's corner."""
        at = np.clip(points / _MESH, 0, np.array(self.mesh.shape[1::-1]) - 1.001)
        (x, y), (right, down) = np.moveaxis(at.astype(int), -1, 0), np.moveaxis(at % 1, -1, 0)[..., None]
        upper, lower = (self.mesh[row, x] * (1 - right) + self.mesh[row, x + 1] * right for row in (y, y + 1))
        return np.asarray(upper * (1 - down) + lower * down + 0.5)


def flattened(grey: Pixels, zoom: float, is_taken: Callable[[Points], bool]) -> Iterator[Flat]:
    """Each part of the page where level and upright rules meet, that with the most first. One is passed over if
    `is_taken` says so of its points in the page. `zoom` is how many times smaller the page is drawn.
    """
    height, width = grey.shape
    small = scaled(grey, max(round(width / zoom), 1), max(round(height / zoom), 1)) if zoom != 1 else grey
    if min(small.shape) < _PIECE:
        return
    dark = ruling.darkness(small)
    to_small, size = _levelling(dark)
    level = cv2.warpAffine(dark, to_small, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    masks = [_pieces(np.asarray(one, np.uint8)) for one in (level, cv2.transpose(level))]
    reaching = [cv2.dilate(mask, np.ones((3, 2 * _REACH + 1), np.uint8)) for mask in masks]
    _, parts = cv2.connectedComponents(cv2.bitwise_or(reaching[0], cv2.transpose(reaching[1])))
    lying, standing = _middles(masks[0], parts), _middles(masks[1], parts.T)
    to_page = np.array([width / small.shape[1], height / len(small)])
    lengths = np.bincount(np.r_[lying[:, 3], standing[:, 3]].astype(int))
    for part in sorted(np.intersect1d(lying[:, 3], standing[:, 3]).astype(int), key=lambda part: -lengths[part]):
        if lengths[part] * _SAMPLED < _LEAST_RULING:
            break
        own = [points[points[:, 3] == part, :3] for points in (lying, standing)]
        if is_taken((np.r_[own[0][:, :2], own[1][:, 1::-1]] @ to_small[:, :2].T + to_small[:, 2]) * to_page):
            continue
        mesh, pieces = _mesh(*own)
        mesh = mesh @ to_small[:, :2].T + to_small[:, 2]
        inner = slice(_MESH // 2, -_MESH // 2)  # `resize` puts the first node half a step in, less half a pixel
        dense = cv2.resize(mesh.astype(np.float32), None, fx=_MESH, fy=_MESH)[inner, inner]
        flat = np.asarray(cv2.remap(dark, dense, None, cv2.INTER_LINEAR), np.uint8)
        is_beyond = cv2.inRange(dense, np.zeros(2), np.array(small.shape[::-1]) - 1.0) == 0
        mesh += (mesh[1, 1] - mesh[0, 0]) / (2 * _MESH)
        yield Flat(flat, is_beyond, pieces, (mesh + 0.5) * to_page - 0.5)


def _levelling(dark: Pixels) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """The map to the picture from one in which most long edges are level or upright, and the size of that one."""
    half = cv2.GaussianBlur(np.minimum(cv2.pyrDown(dark), 40).astype(np.float32), (5, 5), 0)
    across, down = cv2.Sobel(half, -1, 1, 0), cv2.Sobel(half, -1, 0, 1)
    # The structure tensor: over a block, the directions of writing cancel out, and those of a rule add up.
    blocks = max(half.shape[1] // 6, 1), max(len(half) // 6, 1)
    cosine, sine, energy = (
        cv2.blur(cv2.resize(product, blocks, interpolation=cv2.INTER_AREA), (2, 2))
        for product in (across**2 - down**2, 2 * across * down, across**2 + down**2)
    )
    strength = np.hypot(cosine, sine)
    votes = strength * (strength / (energy + 1)) ** 4
    degrees = np.rint(np.degrees(np.arctan2(sine, cosine) / 2)).astype(int) % 90
    counts = np.convolve(np.tile(np.bincount(degrees.ravel(), votes.ravel(), 90), 3), np.hanning(15), "same")
    angle = math.radians((int(counts[90:180].argmax()) + 45) % 90 - 45)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    size = np.array(dark.shape[::-1])
    turned = np.rint(np.abs(turn) @ size)
    return np.column_stack([turn, (size - 1) / 2 - turn @ (turned - 1) / 2]), (int(turned[0]), int(turned[1]))


def _pieces(dark: Pixels) -> Pixels:
    """A mask of the pieces of level rules."""
    ridge = ruling.ridges(dark, tilt=1)
    crest = cv2.dilate(ridge, np.ones((7, 1), np.uint8)) // 2
    mask = ((ridge > ruling.FAINTEST) & (ridge > crest)).view(np.uint8)
    long = cv2.erode(cv2.dilate(mask, np.ones((3, 1), np.uint8)), np.ones((1, _PIECE), np.uint8), borderValue=(0,))
    return np.asarray(cv2.dilate(long, np.ones((1, _PIECE), np.uint8)), np.uint8) & mask


def _middles(mask: Pixels, parts: NDArray[np.generic]) -> NDArray[np.float64]:
    """[N, 4]: points along the middles of the pieces, as x, y, the piece and its part of the page."""
    _, pieces = cv2.connectedComponents(mask)
    columns, rows = np.nonzero(np.diff(mask[:, ::_SAMPLED].T, axis=1, prepend=0, append=0))
    x, top, bottom = columns[::2] * _SAMPLED, rows[::2], rows[1::2]
    return np.column_stack([x, (top + bottom - 1) / 2, pieces[top, x], parts[top, x]]).astype(np.float64)


@dataclass(frozen=True)
class _Bend:
    """A polynomial in x and y: what must be added to y, to make the rules level."""

    centre: Points
    radius: Points
    weights: NDArray[np.float64]

    @classmethod
    def fitted(cls, middles: NDArray[np.float64], low: Points, high: Points) -> "_Bend":
        """By least squares, reweighted so that writing which touches a rule counts for little."""
        bend = cls((low + high) / 2, (high - low) / 2 + 1, np.zeros(len(_POWERS)))
        _, piece = np.unique(middles[:, 2], return_inverse=True)
        values, trust = np.column_stack([bend._terms(middles[:, :2]), middles[:, 1]]), np.ones(len(middles))
        for tolerance in (8, 4, 2, 1, 1):
            means = np.column_stack([np.bincount(piece, trust * column) for column in values.T])
            centred = values - (means / np.bincount(piece, trust)[:, None])[piece]
            terms, y = centred[:, :-1], centred[:, -1]
            stiffness = _STIFFNESS * np.diag((_POWERS.sum(axis=1) - 0.99) ** 2)
            bend.weights[:] = np.linalg.solve(terms.T @ (terms * trust[:, None]) + stiffness, -terms.T @ (y * trust))
            trust = 1 / (1 + ((y + terms @ bend.weights) / tolerance) ** 2)
        return bend

    def _terms(self, points: Points) -> NDArray[np.float64]:
        x, y = np.clip((points - self.centre) / self.radius, -1.2, 1.2).T
        return np.asarray(np.vander(x, 5, True)[:, _POWERS[:, 0]] * np.vander(y, 4, True)[:, _POWERS[:, 1]])

    def at(self, points: Points) -> NDArray[np.float64]:
        return np.asarray(self._terms(points) @ self.weights)


def _mesh(lying: NDArray[np.float64], standing: NDArray[np.float64]) -> tuple[Points, Points]:
    """[rows, columns, 2]: the points that are evenly spaced once the rules are straight. And where those
    of the rules then lie.
    """
    points = np.concatenate([lying[:, :2], standing[:, 1::-1]])
    low, high = points.min(axis=0), points.max(axis=0)
    down, across = _Bend.fitted(lying, low, high), _Bend.fitted(standing, low[::-1], high[::-1])

    def shift(points: Points) -> Points:
        return np.column_stack([across.at(points[:, ::-1]), down.at(points)])

    flat = points + shift(points)
    first, last = np.maximum(flat.min(axis=0), 2 * low - high), np.minimum(flat.max(axis=0), 2 * high - low)
    axes = (np.arange(start - _MARGIN, stop + _MARGIN + _MESH, _MESH) for start, stop in zip(first, last, strict=True))
    wanted = np.stack(np.meshgrid(*axes), axis=-1)
    found = nodes = wanted.reshape(-1, 2)
    for _ in range(6):  # the shift changes slowly, so this converges
        found = nodes - shift(found)
    return found.reshape(wanted.shape), flat - nodes[0]
