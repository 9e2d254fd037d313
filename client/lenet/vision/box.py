"""A rectangle of pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from lenet.arrays import Floats, Pixels


class Box(NamedTuple):
    """`right` and `bottom` are one past the last pixel."""

    left: int
    top: int
    right: int
    bottom: int

    @staticmethod
    def around(mask: Pixels) -> "Box":
        """The smallest box that holds all pixels but zeros."""
        x, y, width, height = cv2.boundingRect(mask)
        return Box(x, y, x + width, y + height)

    @staticmethod
    def of_ink(ink: Floats, share: float) -> "Box":
        """Around all that is at least that share of the darkest."""
        return Box.around((ink >= share * cv2.norm(ink, cv2.NORM_INF)).view(np.uint8))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def size(self) -> int:
        return max(self.right - self.left, self.bottom - self.top)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def scaled(self, factor: int) -> "Box":
        return Box(self.left * factor, self.top * factor, self.right * factor, self.bottom * factor)

    def widened(self, margin: int) -> "Box":
        return Box(max(0, self.left - margin), max(0, self.top - margin), self.right + margin, self.bottom + margin)

    def joined(self, other: "Box") -> "Box":
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Box(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def gaps(self, other: "Box") -> tuple[int, int]:
        """The room between two boxes, sideways and up or down. It is negative where they overlap."""
        both = self.joined(other)
        return both.width - self.width - other.width, both.height - self.height - other.height

    def overlap(self, other: "Box") -> float:
        """The area that two boxes share, over that of the box around both."""
        (sideways, upwards), both = self.gaps(other), self.joined(other)
        return min(sideways, 0) * min(upwards, 0) / max(both.width * both.height, 1)
