"""A quick way through small, plain PNG and JPEG files, which take longer to open in Pillow than to decode."""

import struct

import cv2
import numpy as np

from lenet.arrays import Pixels

_MOST_PIXELS = 1 << 20

_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"IEND\xaeB`\x82"
# A clear colour, further frames, a profile about which libpng would print warnings, and three homes of an orientation.
_PNG_EXTRAS = (b"tRNS", b"acTL", b"iCCP", b"eXIf", b"type exif", b"adobe.xmp")
_GREY_AND_ALPHA = 4  # the colour type that OpenCV would turn into four channels

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_FRAMES = (b"\xff\xc0", b"\xff\xc2")  # baseline and progressive


def decoded(content: bytes) -> Pixels | None:
    """As grey, RGB or RGBA; nothing for a file that is large, unusual or damaged, which is left to Pillow."""
    return _jpeg(content) if content.startswith(_JPEG_START) else _png(content)


def _png(content: bytes) -> Pixels | None:
    """libpng checks the checksums."""
    if not (content.startswith(_PNG_START) and content.endswith(_PNG_END)) or len(content) < 26:
        return None
    width, height, depth, colour = struct.unpack_from(">IIBB", content, 16)
    if (
        not _is_small(width, height)
        or depth > 8
        or colour == _GREY_AND_ALPHA
        or any(map(content.__contains__, _PNG_EXTRAS))
    ):
        return None
    return _by_opencv(content, cv2.IMREAD_UNCHANGED)


def _jpeg(content: bytes) -> Pixels | None:
    """Upright by its EXIF, which OpenCV applies. It would not apply XMP's orientation, nor refuse a cut-off file."""
    if not content.endswith(_JPEG_END):
        return None
    start = len(_JPEG_START)
    while start + 10 < len(content) and content[start] == 0xFF:
        if content.startswith(_FRAMES, start):
            depth, height, width, channels = struct.unpack_from(">BHHB", content, start + 4)
            is_plain = depth == 8 and channels in (1, 3) and content.find(b"tiff:Orientation", 0, start) < 0
            return _by_opencv(content, cv2.IMREAD_ANYCOLOR) if is_plain and _is_small(width, height) else None
        start += 2 + int.from_bytes(content[start + 2 : start + 4])
    return None


def _is_small(width: int, height: int) -> bool:
    return 0 < width * height <= _MOST_PIXELS and max(width, height) < 1 << 15


def _by_opencv(content: bytes, flags: int) -> Pixels | None:
    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
        return None
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    return np.asarray(pixels, np.uint8)
