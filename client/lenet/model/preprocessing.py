"""The ways in which a picture becomes a network's input. A card names its own, and `lenet.readers` carries it out."""

from typing import NamedTuple

SIDE = 32  # rows of every input, and columns of all but a line
ANY = -1  # as a width
MAX_WIDTH = 4096  # columns of a line: about 200 digits
WIDTH_STEP = 16  # a batch of lines is a multiple of this wide, and a crop is made to fill it

HANDWRITING = "handwriting"  # one character, found and drawn as in MNIST
LINE = "line"  # one line of characters, as a grey crop on its paper
FIELD = "field"  # the same as a strip of ink on black, which is what the 1998 network can read
GREY, COLOUR = "grey", "colour"  # the whole picture, resized and no more
# What the two finders take. They run inside the preprocessings above, and no reader has them for its model.
CHARACTER_THUMBNAIL, LINE_THUMBNAIL = "character_thumbnail", "line_thumbnail"


class Preprocessing(NamedTuple):
    input_shape: tuple[int, int, int]
    # Raise it with any change that gives a picture another input or doubt, so that no job mixes the two.
    version: int


PREPROCESSINGS = {
    HANDWRITING: Preprocessing((1, SIDE, SIDE), version=4),
    LINE: Preprocessing((1, SIDE, ANY), version=3),
    FIELD: Preprocessing((1, SIDE, ANY), version=4),
    GREY: Preprocessing((1, SIDE, SIDE), version=1),
    COLOUR: Preprocessing((3, SIDE, SIDE), version=1),
    CHARACTER_THUMBNAIL: Preprocessing((1, ANY, ANY), version=1),
    LINE_THUMBNAIL: Preprocessing((1, ANY, ANY), version=1),
}
