"""Saving what the network saw, so that a wrong answer can be understood."""

from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from lenet.handwriting import Glyph, fit


def save_input(glyph: Glyph | None, folder: Path, name: str) -> None:
    """Write `<stem>.seen.png`, black for a blank. No file is replaced: a name that is taken gets a number."""
    pixels = glyph.pixels if glyph else np.zeros((fit.SIDE, fit.SIDE), np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    stem = Path(name).stem[:60]  # in four-byte characters, still within a file system's limit
    paths = (folder / f"{stem}{f'.{number}' if number > 1 else ''}.seen.png" for number in count(1))
    Image.fromarray(pixels).save(next(path for path in paths if not path.exists()))
