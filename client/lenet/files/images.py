"""Any ordinary image, as the 8-bit grey or RGB picture that a person would see."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from lenet.arrays import Pixels
from lenet.errors import InputError, one_line
from lenet.files import png

MAX_PIXELS = 250_000_000  # a 200-megapixel phone takes 199,756,800
MAX_SIDE = 65_535  # as in JPEG
# A larger picture is shrunk by a whole factor as it is read. No character needs more.
_KEPT_PIXELS = 13_000_000
_SMALL_FILE = 1 << 16  # bytes
# Pillow knows more, but some of its readers start other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_THUMBNAIL_TAG, _THUMBNAIL_BIT = 254, 1  # TIFF's NewSubfileType

# Pillow's own limit would refuse a 200-megapixel photo, and it can only be set for the whole process.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Named:
    """A file's path or content, and what messages are to call it."""

    content: str | bytes
    name: str


ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any] | Named


def decode(image: ImageLike) -> Pixels:
    """uint8 [H, W] or [H, W, 3], upright and opaque. The format is taken from the content, not the name."""
    return decode_with_zoom(image)[0]


def decode_with_zoom(image: ImageLike) -> tuple[Pixels, float]:
    """Also how many times larger the original is: 1, unless it was shrunk as it was read."""
    if isinstance(image, np.ndarray):
        return _from_array(image), 1.0
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else "the image"
    if isinstance(image, Named):
        name, image = image.name, image.content
    with _translated(name):
        if isinstance(image, Image.Image):
            return _from_pillow(image, name, max(image.size))
        if isinstance(image, str | os.PathLike):
            with open(image, "rb") as file:  # noqa: PTH123 - making a Path takes longer than opening
                return _from_file(file if file.seekable() else io.BytesIO(file.read()), name)
        if isinstance(image, bytes | bytearray | memoryview):
            return _from_file(io.BytesIO(image), name)
        if hasattr(image, "read") and not isinstance(image, io.TextIOBase):
            return _from_file(io.BytesIO(image.read()), name)
    raise InputError(f"an image is a path, bytes, a binary file, a PIL image or an array, not {type(image).__name__}")


@contextmanager
def _translated(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(name) from error
    except UnidentifiedImageError as error:
        kinds = "PNG, JPEG, HEIC, TIFF, WebP, BMP or GIF"
        raise InputError(f"{name} is not a picture that can be read, or is cut off; save it as {kinds}") from error
    except Exception as error:  # decoders raise nearly every built-in error on damaged files
        if isinstance(error, IsADirectoryError):
            raise InputError(f"{name} is a folder; to read all that is in it, use `lenet score`") from error
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read {name}: {error.strerror}") from error
        raise InputError(f"{name} is corrupt or cut off ({one_line(error)}); save or copy it again") from error


def _opened(file: IO[bytes]) -> Image.Image:
    """With only its header read."""
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        import pillow_heif  # slow to import, and most pictures do without

        pillow_heif.register_heif_opener()
        return Image.open(file, formats=["HEIF"])


def pixels_in(content: bytes) -> int:
    """How many pixels `decode` would unpack from a file: none, if it would refuse it from its header."""
    try:
        with _translated(""):
            size = _opened(io.BytesIO(content)).size
            _shrink_factor(size, "")
    except InputError:
        return 0
    return math.prod(size)


def _from_file(file: IO[bytes], name: str) -> tuple[Pixels, float]:
    start = file.read(_SMALL_FILE)
    if len(start) < _SMALL_FILE and (pixels := png.plain_png(start)) is not None:
        return _from_array(pixels, scaled=True), 1.0
    picture = _opened(file)
    side = max(picture.size)
    if (factor := _shrink_factor(picture.size, name)) > 1:
        picture.draft(None, (picture.width // factor, picture.height // factor))  # a JPEG decodes at a fraction
    if picture.format == "PNG":
        file.seek(0)
        png.checked_chunks(file.read())
    return _from_pillow(picture, name, side)


def _too_large(name: str) -> InputError:
    return InputError(f"{name} has over {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side; crop it or scale it down")


def _shrink_factor(size: tuple[int, ...], name: str) -> int:
    if math.prod(size) > MAX_PIXELS or max(size) > MAX_SIDE:
        raise _too_large(name)
    return math.ceil(math.sqrt(math.prod(size) / _KEPT_PIXELS))


def _has_more_pages(picture: Image.Image) -> bool:
    # Phones append previews and gain maps to a JPEG, and scanners thumbnails to a TIFF. Those are not pages.
    if picture.format == "MPO" or not getattr(picture, "is_animated", False):
        return False
    if picture.format != "TIFF":
        return True
    shown = picture.tell()
    pages = [n for n, page in enumerate(ImageSequence.Iterator(picture)) if not _is_thumbnail(page)]
    picture.seek(pages[0] if len(pages) == 1 else shown)
    return len(pages) != 1


def _is_thumbnail(page: Image.Image) -> bool:
    return bool(page.getexif().get(_THUMBNAIL_TAG, 0) & _THUMBNAIL_BIT)


def _from_pillow(picture: Image.Image, name: str, original_side: int) -> tuple[Pixels, float]:
    if _has_more_pages(picture):
        raise InputError(f"{name} has several pages or frames; give each as an image of its own")
    factor = _shrink_factor(picture.size, name)
    picture.load()
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):  # 16 bits or more, which `convert` would clip
        picture = Image.fromarray(_to_8_bits(np.asarray(picture)))
    grey = picture.mode in ("1", "L", "LA", "La")
    mode = ("L" if grey else "RGB") + ("A" if picture.has_transparency_data else "")
    if picture.mode != mode:
        picture = picture.convert(mode)
    picture = picture.reduce(factor) if factor > 1 else picture
    return _from_array(np.asarray(picture), scaled=True), original_side / max(picture.size)


def _from_array(array: NDArray[Any], *, scaled: bool = False) -> Pixels:
    shape = array.shape
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] > 4 and len(array) in (3, 4):  # channels first, as in PyTorch
        array = array.transpose(1, 2, 0)
    if (
        array.dtype.kind not in "buif"
        or not array.size
        or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4))
    ):
        raise InputError(f"an image array is numbers [H, W] or [H, W, 1 to 4], not {array.dtype} {list(shape)}")
    _shrink_factor(array.shape[:2], "the array")
    pixels = np.atleast_3d(array if scaled else _to_8_bits(array))
    if pixels.shape[2] in (2, 4):
        *colours, alpha = cv2.split(np.ascontiguousarray(pixels))  # many times quicker than NumPy's strided copies
        pixels = _flatten(np.atleast_3d(np.asarray(cv2.merge(colours), np.uint8)), np.asarray(alpha, np.uint8))
    return np.ascontiguousarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def _to_8_bits(array: NDArray[Any]) -> Pixels:
    """An array does not say which number is white, so take the least usual one that its values allow."""
    low, high = float(array.min()), float(array.max())
    if not math.isfinite(low + high):
        raise InputError("the image holds NaN or infinity")
    if array.dtype == np.uint8 and high != 1:
        return array
    usual = [white for white in (1, 255, 4095, 65535) if high <= white]
    # Standardised floats, and ranges such as 0 to 16, have no fixed black or white.
    if low < 0 or not usual or 1 < high < 32:
        black, white = low, max(high, low + 1e-6)
    else:
        black, white = 0.0, usual[0]
    scaled: Pixels = np.rint((array.astype(np.float32) - black) * (255 / (white - black))).astype(np.uint8)
    return scaled


def _flatten(colour: Pixels, alpha: Pixels) -> Pixels:
    """Lay [H, W, C] on a backdrop against which its drawing shows."""
    if alpha.min() == 255:
        return colour
    if alpha.max() == 0:
        return np.zeros_like(colour)
    solid = alpha > alpha.max() // 2
    seen = colour[solid]
    bounds = np.count_nonzero(solid.any(axis=0)) * np.count_nonzero(solid.any(axis=1))
    typical = np.median(seen[:: len(seen) // 10_000 + 1], axis=0)
    # Either the solid part is a piece of paper with its own marks, or it is the drawing itself.
    is_paper = len(seen) > 0.6 * bounds and np.ptp(seen, axis=0).max() > 24
    backdrop = typical if is_paper else np.where(typical.mean() < 128, 255, 0)
    cover = alpha[:, :, None] / np.float32(alpha.max())
    flat: Pixels = np.rint(colour * cover + backdrop.astype(np.float32) * (1 - cover)).astype(np.uint8)
    return flat
