"""From images to answers, for each kind of model. The client, scoring, the endpoints and training all read so."""

from functools import partial

from lenet.model.preprocessing import COLOUR, FIELD, GREY, HANDWRITING, LINE
from lenet.readers.answers import Answers
from lenet.readers.base import Reader, Rules
from lenet.readers.character import CharacterReader
from lenet.readers.line import LineReader, View
from lenet.readers.picture import PictureReader
from lenet.readers.prepared import Prepared
from lenet.vision.normalisers import Finders, find_characters, find_lines, find_strips, in_process
from lenet.vision.whole import resized

__all__ = [
    "READERS",
    "Answers",
    "CharacterReader",
    "LineReader",
    "PictureReader",
    "Prepared",
    "Reader",
    "Rules",
    "readers_with",
]


def readers_with(finders: Finders) -> dict[str, Reader]:
    """By the preprocessing that a card or a recipe names."""
    characters = partial(find_characters, finders=finders)
    readers = (
        CharacterReader(HANDWRITING, characters, partial(characters, quick=False)),
        LineReader(LINE, partial(find_lines, finders=finders)),
        # How characters fall on the 1998 network's time steps is a matter of luck, which three readings even out.
        LineReader(FIELD, partial(find_strips, finders=finders), (View(), View(1.12), View(0.92, 2))),
        PictureReader(GREY, partial(resized, channels=1)),
        PictureReader(COLOUR, partial(resized, channels=3)),
    )
    return {reader.preprocessing: reader for reader in readers}


READERS = readers_with(in_process)
