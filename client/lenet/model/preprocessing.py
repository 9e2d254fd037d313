"""The ways in which a picture becomes a network's input. A card names its own, and `lenet.readers` carries it out."""

from typing import NamedTuple

SIDE = 32  # rows of every input, and columns of all but a line
ANY = -1  # as a width
MAX_WIDTH = 4096  # columns of a line: about 200 digits

HANDWRITING = "handwriting"  # one character, found and drawn as in MNIST
FIELD = "field"  # one line of characters, as a strip of ink
GREY, COLOUR = "grey", "colour"  # the whole picture, resized and no more


class Preprocessing(NamedTuple):
    input_shape: tuple[int, int, int]
    # Raise it with any change that gives a picture another input or doubt, so that no job mixes the two.
    version: int


PREPROCESSINGS = {
    HANDWRITING: Preprocessing((1, SIDE, SIDE), version=1),
    FIELD: Preprocessing((1, SIDE, ANY), version=1),
    GREY: Preprocessing((1, SIDE, SIDE), version=1),
    COLOUR: Preprocessing((3, SIDE, SIDE), version=1),
}
