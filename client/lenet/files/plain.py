"""A quick way through small, plain PNG and JPEG files, for which opening them in Pillow costs more than all the rest.

Each function gives nothing for a file that is large, unusual or damaged, and leaves that one to Pillow.
"""

import struct

import cv2
import numpy as np

from lenet.arrays import Pixels

_MOST_PIXELS = 1 << 20

_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"IEND\xaeB`\x82"
# A clear colour, further frames, a profile about which libpng would print warnings, and three homes of an orientation.
_PNG_EXTRAS = (b"tRNS", b"acTL", b"iCCP", b"eXIf", b"type exif", b"adobe.xmp")
_TO_RGB = {0: None, 2: cv2.COLOR_BGR2RGB, 3: cv2.COLOR_BGR2RGB, 6: cv2.COLOR_BGRA2RGBA}  # by PNG's colour type

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_FRAMES = (b"\xff\xc0", b"\xff\xc2")  # baseline and progressive


def png(content: bytes) -> Pixels | None:
    """As grey, RGB or RGBA. libpng checks the checksums."""
    if not (content.startswith(_PNG_START) and content.endswith(_PNG_END)) or len(content) < 26:
        return None
    width, height, depth, colour = struct.unpack_from(">IIBB", content, 16)
    if (
        not _is_small(width, height)
        or depth > 8
        or colour not in _TO_RGB
        or any(map(content.__contains__, _PNG_EXTRAS))
    ):
        return None
    if (pixels := _decoded(content, cv2.IMREAD_UNCHANGED)) is None or (code := _TO_RGB[colour]) is None:
        return pixels
    return np.asarray(cv2.cvtColor(pixels, code), np.uint8)


def grey_jpeg(content: bytes) -> Pixels | None:
    """Upright by its EXIF, which OpenCV applies. It would not apply XMP's orientation, nor refuse a cut-off file."""
    if not (content.startswith(_JPEG_START) and content.endswith(_JPEG_END)):
        return None
    start = len(_JPEG_START)
    while start + 10 < len(content) and content[start] == 0xFF:
        if content.startswith(_FRAMES, start):
            depth, height, width, channels = struct.unpack_from(">BHHB", content, start + 4)
            is_plain = depth == 8 and channels in (1, 3) and content.find(b"tiff:Orientation", 0, start) < 0
            return _decoded(content, cv2.IMREAD_GRAYSCALE) if is_plain and _is_small(width, height) else None
        start += 2 + int.from_bytes(content[start + 2 : start + 4])
    return None


def _is_small(width: int, height: int) -> bool:
    return 0 < width * height <= _MOST_PIXELS and max(width, height) < 1 << 15


def _decoded(content: bytes, flags: int) -> Pixels | None:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    return None if pixels is None else np.asarray(pixels, np.uint8)
