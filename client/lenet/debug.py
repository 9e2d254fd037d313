"""Saving what the network saw, so that a wrong answer can be understood."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from PIL import Image

from lenet.preparing import Found, Prepared


def save_inputs(prepared: Prepared, names: Sequence[str], folder: Path) -> None:
    """Write `<stem>.seen.png` for each readable image. No file is replaced: a name that is taken gets a number."""
    folder.mkdir(parents=True, exist_ok=True)
    for row, (name, found) in enumerate(zip(names, prepared.found, strict=True)):
        if found != Found.UNREADABLE:
            stem = Path(name).stem[:58]  # even in four-byte characters, within a file system's limit
            paths = (folder / f"{stem}{f'.{number}' if number > 1 else ''}.seen.png" for number in count(1))
            Image.fromarray(prepared.seen(row)).save(next(path for path in paths if not path.exists()))
