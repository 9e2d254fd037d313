"""A quick way through small, plain PNG and JPEG files, which take longer to open in Pillow than to decode."""

import struct
import zlib
from typing import cast

import cv2
import numpy as np
import pyspng

from lenet.arrays import Pixels

_MOST_PIXELS = 1 << 20

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_MODES = {0: "L", 2: "RGB", 3: "RGB", 6: "RGBA"}  # by colour type
_PNG_EXTRAS = (b"tRNS", b"acTL", b"eXIf")  # a clear colour, further frames, and an orientation
_PNG_TEXTS, _ORIENTED = (b"tEXt", b"zTXt", b"iTXt"), (b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_FRAMES = (b"\xff\xc0", b"\xff\xc2")  # baseline and progressive


def decoded(content: bytes) -> Pixels | None:
    """As grey, RGB or RGBA; nothing for a file that is large, unusual or damaged, which is left to Pillow."""
    return _jpeg(content) if content.startswith(_JPEG_START) else _png(content)


def _png(content: bytes) -> Pixels | None:
    """libspng undoes the rows' filters several times quicker than the libpng of OpenCV and Pillow's own code."""
    if not content.startswith(_PNG_START + b"\0\0\0\rIHDR") or not _has_plain_chunks(content):
        return None
    width, height, depth, colour = struct.unpack_from(">IIBB", content, 16)
    if not _is_small(width, height) or depth > 8 or colour not in _PNG_MODES:
        return None
    try:
        return np.asarray(pyspng.load(content, _PNG_MODES[colour]), np.uint8)
    except RuntimeError:
        return None


def _has_plain_chunks(content: bytes) -> bool:
    """And whole ones, to the last: `pyspng` skips the checksums."""
    start = len(_PNG_START)
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        end = start + 8 + length
        if zlib.crc32(content[start + 4 : end]).to_bytes(4) != content[end : end + 4]:
            return False
        if kind in _PNG_EXTRAS or (kind in _PNG_TEXTS and content.startswith(_ORIENTED, start + 8)):
            return False
        if kind == b"IEND":
            return True
        start = end + 4
    return False


def _jpeg(content: bytes) -> Pixels | None:
    """Upright by its EXIF, which OpenCV applies. It would not apply XMP's orientation, nor refuse a cut-off file."""
    if not content.endswith(_JPEG_END):
        return None
    start = len(_JPEG_START)
    while start + 10 < len(content) and content[start] == 0xFF:
        if content.startswith(_FRAMES, start):
            depth, height, width, channels = struct.unpack_from(">BHHB", content, start + 4)
            is_plain = depth == 8 and channels in (1, 3) and content.find(b"tiff:Orientation", 0, start) < 0
            if not is_plain or not _is_small(width, height):
                return None
            flags = cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR_RGB
            return cast(Pixels | None, cv2.imdecode(np.frombuffer(content, np.uint8), flags))
        start += 2 + int.from_bytes(content[start + 2 : start + 4])
    return None


def _is_small(width: int, height: int) -> bool:
    return 0 < width * height <= _MOST_PIXELS and max(width, height) < 1 << 15
