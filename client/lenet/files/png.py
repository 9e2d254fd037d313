"""PNG's checksums, which Pillow's decoder skips, and a quick way through the plainest files."""

import struct
import zlib

import cv2
import numpy as np

from lenet.arrays import Pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
# With no other chunk, a file has no palette, clear colour, orientation or further frame.
_PLAIN_CHUNKS = {b"IHDR", b"IDAT", b"IEND", b"pHYs", b"sRGB", b"gAMA", b"cHRM", b"tIME"}
_TO_RGB = {0: None, 2: cv2.COLOR_BGR2RGB, 6: cv2.COLOR_BGRA2RGBA}  # by PNG's colour type
_MOST_PIXELS = 1 << 20


def checked_chunks(content: bytes) -> set[bytes]:
    """The kinds of chunk in the file. Raises `ValueError` for a flipped bit, which would give a wrong picture."""
    kinds, start, view = set(), len(SIGNATURE), memoryview(content)
    while b"IEND" not in kinds:
        end = start + 8 + int.from_bytes(view[start : start + 4])
        if end + 4 > len(content) or zlib.crc32(view[start + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise ValueError("a PNG chunk is incomplete or fails its checksum")
        kinds.add(content[start + 4 : start + 8])
        start = end + 4
    return kinds


def plain_png(content: bytes) -> Pixels | None:
    """A small 8-bit file as grey, RGB or RGBA. For such a one, opening it in Pillow costs more than all the rest."""
    if not content.startswith(SIGNATURE + b"\0\0\0\rIHDR") or len(content) < 26:
        return None
    width, height, depth, colour = struct.unpack_from(">IIBB", content, 16)
    if width * height > _MOST_PIXELS or depth != 8 or colour not in _TO_RGB or checked_chunks(content) - _PLAIN_CHUNKS:
        return None
    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        return None
    return np.asarray(pixels if (code := _TO_RGB[colour]) is None else cv2.cvtColor(pixels, code), np.uint8)
