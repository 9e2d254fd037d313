"""Each measuring set has a half that was looked at during development, and a half that was not."""

import zlib
from pathlib import PurePath


def is_unseen(path: PurePath) -> bool:
    """`path` is from the folder of measuring sets."""
    return zlib.crc32(path.as_posix().encode()) % 2 == 1
