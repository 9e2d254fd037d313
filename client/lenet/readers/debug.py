"""Saving what the network saw, so that a wrong answer can be understood."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from lenet.files.writing import first_free
from lenet.model.preprocessing import SIDE
from lenet.readers.prepared import Prepared


def save_inputs(prepared: Prepared, names: Sequence[str], folder: Path) -> None:
    """Write `<stem>.seen.png` for each readable image. No file is replaced: a name that is taken gets a number."""
    folder.mkdir(parents=True, exist_ok=True)
    seen, black = prepared.seen(), np.zeros((SIDE, SIDE), np.uint8)
    for row, name in enumerate(names):
        if row not in prepared.errors:
            stem = Path(name).stem[:58]  # even in four-byte characters, within a file system's limit
            paths = (folder / f"{stem}{f'.{number}' if number > 1 else ''}.seen.png" for number in count(1))
            with first_free(paths) as file:
                Image.fromarray(seen.get(row, black)).save(file, "PNG")
