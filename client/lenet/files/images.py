"""Any ordinary image, as the 8-bit grey or RGB picture that a person would see."""

import io
import math
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, Protocol, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from lenet.arrays import Pixels
from lenet.errors import InputError, one_line
from lenet.files import pdf, plain, tiff

MAX_PIXELS = 250_000_000  # a 200-megapixel phone takes 199,756,800
MAX_SIDE = 65_535  # as in JPEG
# A larger picture is shrunk by a whole factor as it is read. No character needs more.
_KEPT_PIXELS = 13_000_000
_REDUCED_PIXELS = 3_000_000  # at least, so that writing of a hundredth of the longer side keeps 20 rows
_UNNAMED = "the image"
_SMALL_FILE = 1 << 16  # bytes
# Pillow knows more, but some of its readers start other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_HEIF_BRANDS = (b"hei", b"hev", b"mif1", b"msf1")
SMALLEST_FLAT_SIDE = 8  # a shorter row of numbers is more likely something else than a picture


@dataclass(frozen=True)
class Named:
    """A file's path or content, and what messages are to call it."""

    content: str | bytes
    name: str
    transposed: bool = False  # stored with rows for columns, as in EMNIST
    page: int | None = None  # of a PDF or TIFF file, from 1; None for a file's only picture
    is_torn_out: bool = False  # `content` is no more than that page


class Decoded(NamedTuple):
    picture: Pixels
    zoom: float  # how many times larger the original is: 1, unless it was shrunk as it was read


class Tensor(Protocol):
    """What NumPy can take as an array: its own, PyTorch's, a row of pandas."""

    def __array__(self) -> NDArray[Any]: ...


_File = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
# A mapping is a Hugging Face image cell, with `bytes` or `path`.
ImageLike = _File | Named | Mapping[str, Any] | Image.Image | NDArray[Any] | Tensor | list[Any]


def decode(image: ImageLike) -> Pixels:
    """uint8 [H, W] or [H, W, 3], upright and opaque. The format is taken from the content, not the name."""
    return decode_with_zoom(image)[0]


def decode_with_zoom(image: ImageLike | Decoded | InputError, *, reduced: bool = False) -> Decoded:
    """With `reduced`, a large JPEG is decoded at a fraction of its size, which is enough for one number.

    The error that a dataset gave in an image's stead is raised.
    """
    if isinstance(image, InputError):
        raise image
    if isinstance(image, Decoded):
        return image
    if not isinstance(image := named(image), Named):
        return _from_object(image)
    with translated(image.name), binary(image.content) as file:
        pixels, zoom = _from_file(file, image.name, None if image.is_torn_out else image.page, reduced)
    return Decoded(np.ascontiguousarray(pixels.swapaxes(0, 1)) if image.transposed else pixels, zoom)


def named(image: Any) -> Any:
    """A file in any form as `Named`, with an open one read; anything else as it is."""
    if isinstance(image, (Named, np.ndarray)):
        return image
    if (path := path_of(image)) is not None:
        return Named(path, path)
    if isinstance(image, Mapping):
        if not (content := image.get("bytes") or image.get("path")):
            raise InputError("an image cell holds `bytes` or `path`; of a dataset's row, give only the image")
        return named(content)
    if isinstance(image, bytes | bytearray | memoryview):
        return Named(bytes(image), _UNNAMED)
    if hasattr(image, "read") and not hasattr(image, "__array__") and not isinstance(image, io.TextIOBase):
        with translated(_UNNAMED):
            return Named(b"" + image.read(), _UNNAMED)
    return image


def path_of(image: object) -> str | None:
    return os.fsdecode(image) if isinstance(image, str) or hasattr(image, "__fspath__") else None


def binary(content: str | bytes) -> IO[bytes]:
    """A path or a file's bytes, open and seekable."""
    if isinstance(content, bytes):
        return io.BytesIO(content)
    file = open(content, "rb")  # noqa: PTH123, SIM115 - making a Path takes longer than opening
    if file.seekable():
        return file
    with file:
        return io.BytesIO(file.read())


def _from_object(image: Any) -> Decoded:
    with translated(_UNNAMED):
        if isinstance(image, Image.Image):
            return Decoded(*_from_pillow(image, _UNNAMED, max(image.size)))
        if isinstance(image, list) or hasattr(image, "__array__"):
            return Decoded(_from_array(_unflattened(as_array(image))), 1.0)
    raise InputError(f"an image is a path, bytes, a binary file, a PIL image or an array, not {type(image).__name__}")


def as_array(values: Any) -> NDArray[Any]:
    """Also of a PyTorch tensor that is on a GPU, has gradients or is of a type that NumPy lacks."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        array = np.asarray(values)
        # A row of pandas that once held a text beside its pixels is still of objects.
        return array.astype(np.float32) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(
            f"an image array is numbers in rows of one length, and this is not: {one_line(error)}"
        ) from error


def _unflattened(array: NDArray[Any]) -> NDArray[Any]:
    """[784] or [1, 784] as [28, 28], and likewise any other square."""
    side = math.isqrt(array.size)
    is_flat = array.shape in ((side**2,), (1, side**2)) and side >= SMALLEST_FLAT_SIDE
    return array.reshape(side, side) if is_flat else array


@contextmanager
def translated(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"{name} has more pixels than Pillow takes in this format; scale it down") from error
    except UnidentifiedImageError as error:
        kinds = "PNG, JPEG, HEIC, TIFF, WebP, BMP, GIF or PDF"
        raise InputError(f"{name} is not a picture that can be read, or is cut off; save it as {kinds}") from error
    except Exception as error:  # decoders raise nearly every built-in error on damaged files
        if _is_out_of_memory(error):
            raise InputError(f"there is not enough memory to read {name}; free some, or scale it down") from error
        if isinstance(error, IsADirectoryError):
            raise InputError(f"{name} is a folder; to read all that is in it, use `lenet score`") from error
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read {name}: {error.strerror}") from error
        raise InputError(f"{name} is corrupt or cut off ({one_line(error)}); save or copy it again") from error


def _is_out_of_memory(error: Exception) -> bool:
    """Pillow's decoders, OpenCV and libheif each say it in words, with an error of another kind."""
    words = ("out of memory", "insufficient memory", "memory allocation error", "cannot allocate memory")
    return isinstance(error, MemoryError) or any(phrase in str(error).lower() for phrase in words)


def _opened(file: IO[bytes]) -> ImageFile.ImageFile:
    """With only its header read. `Image.open` would hold it to Pillow's limit, which a 200-megapixel photo is over,
    and which can only be raised for the whole process.
    """
    file.seek(0)
    start = file.read(16)
    Image.preinit()
    for name in FORMATS:
        if name not in Image.OPEN:
            Image.init()
        opener, accepts = Image.OPEN.get(name, (None, None))
        if opener and accepts and accepts(start) is True:  # a text says that this build lacks the codec
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # an opener's ways to say "not mine"
                return opener(file, "")
    if start[4:8] != b"ftyp" or not start[8:].startswith(_HEIF_BRANDS):
        raise UnidentifiedImageError
    from pi_heif.as_plugin import HeifImageFile  # slow to import, and most pictures do without

    file.seek(0)
    heif: ImageFile.ImageFile = HeifImageFile(file, "")
    return heif


def pixels_in(content: bytes, page: int | None = None) -> int:
    """How many pixels `decode` would unpack from a file, or that page of it: none, if its header is refused."""
    try:
        with translated(""):
            file: IO[bytes] = io.BytesIO(content)
            if content.startswith(pdf.START):
                return pdf.pixels_in(file, page or 1, _KEPT_PIXELS)
            if page:
                file = cast(IO[bytes], tiff.StartingAt(file, tiff.page_offsets(file)[page - 1]))
            size = _opened(file).size
            _shrink_factor(size, "")
    except InputError:
        return 0
    return math.prod(size)


def _from_file(file: IO[bytes], name: str, page: int | None, reduced: bool) -> tuple[Pixels, float]:
    start = file.read(_SMALL_FILE)
    if start.startswith(pdf.START):
        if page is None and pdf.count_pages(file, name) > 1:
            raise _several_pages(name)
        return pdf.drawn(file, page or 1, name, _KEPT_PIXELS), 1.0
    if start.startswith(tiff.STARTS) and len(offsets := tiff.page_offsets(file)) > 0:
        if page is None and len(offsets) > 1:
            raise _several_pages(name)
        picture = _tiff_page(file, offsets[(page or 1) - 1], name)
        return _from_frame(picture, name, max(picture.size))
    if len(start) < _SMALL_FILE and (pixels := plain.decoded(start)) is not None:
        return _opaque(pixels), 1.0
    picture = _opened(file)
    side, factor = max(picture.size), _shrink_factor(picture.size, name)
    if picture.format == "PNG":
        picture.verify()  # its checksums, which decoding skips: a flipped bit would give a wrong picture
        picture = _opened(file)
    elif (factor := max(factor, reduced * math.isqrt(math.prod(picture.size) // _REDUCED_PIXELS))) > 1:
        picture.draft(None, (picture.width // factor, picture.height // factor))  # a JPEG decodes at a fraction
    return _from_pillow(picture, name, side)


def _tiff_page(file: IO[bytes], offset: int, name: str) -> Image.Image:
    picture = _opened(cast(IO[bytes], tiff.StartingAt(file, offset)))
    if _shrink_factor(picture.size, name) > 1:
        _reserve(picture)
    return tiff.loaded(picture)


def lone_page(content: bytes, number: int, name: str) -> bytes:
    """A PDF or TIFF file of only that page of another."""
    with translated(name):
        file = io.BytesIO(content)
        if content.startswith(pdf.START):
            return pdf.torn_out(file, number, name)
        picture = _tiff_page(file, tiff.page_offsets(file)[number - 1], name).copy()
        picture.info.clear()
        picture.save(saved := io.BytesIO(), "TIFF")
        return saved.getvalue()


def _shrink_factor(size: tuple[int, ...], name: str) -> int:
    if math.prod(size) > MAX_PIXELS or max(size) > MAX_SIDE:
        raise InputError(f"{name} has over {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side; crop it or scale it down")
    return math.ceil(math.sqrt(math.prod(size) / _KEPT_PIXELS))


def _has_more_pages(picture: Image.Image) -> bool:
    # Phones append previews and gain maps to a JPEG, and scanners thumbnails to a TIFF. Those are not pages.
    if picture.format == "MPO" or not getattr(picture, "is_animated", False):
        return False
    file = getattr(picture, "fp", None)
    return not (file and picture.format == "TIFF" and tiff.page_offsets(file) == (cast(Any, picture).tag_v2.offset,))


def _several_pages(name: str) -> InputError:
    return InputError(f"{name} has several pages or frames; give each as an image of its own")


def _reserve(picture: ImageFile.ImageFile) -> None:
    """Give a large TIFF its memory. It applies Pillow's limit where it has to take that itself."""
    tags = picture.getexif()
    picture.im = Image.new(picture.mode, (tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])).im


def _from_pillow(picture: Image.Image, name: str, original_side: int) -> tuple[Pixels, float]:
    if _has_more_pages(picture):
        raise _several_pages(name)
    return _from_frame(picture, name, original_side)


def _from_frame(picture: Image.Image, name: str, original_side: int) -> tuple[Pixels, float]:
    factor = _shrink_factor(picture.size, name)
    if isinstance(picture, ImageFile.ImageFile) and picture.format == "TIFF" and picture.tile and factor > 1:
        _reserve(picture)
    picture.load()
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):  # 16 bits or more, which `convert` would clip
        picture = Image.fromarray(_to_8_bits(np.asarray(picture)))
    mode = ("L" if picture.mode in ("1", "L", "LA", "La") else "RGB") + ("A" if picture.has_transparency_data else "")
    if picture.mode != mode:
        picture = picture.convert(mode)
    picture = picture.reduce(factor) if factor > 1 else picture
    return _opaque(np.asarray(picture)), original_side / max(picture.size)


def _from_array(array: NDArray[Any]) -> Pixels:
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
        raise InputError(
            f"an image array is numbers [H, W], [H, W, 1 to 4] or [H * H], not {array.dtype} {list(shape)}"
        )
    _shrink_factor(array.shape[:2], "the array")
    return _opaque(_to_8_bits(array))


def _opaque(pixels: Pixels) -> Pixels:
    """[H, W] or [H, W, 1 to 4] without its alpha."""
    pixels = np.ascontiguousarray(pixels)
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        # OpenCV is many times quicker than NumPy's strided copies.
        colour = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB) if pixels.shape[2] == 4 else cv2.extractChannel(pixels, 0)
        alpha = cv2.extractChannel(pixels, pixels.shape[2] - 1)
        pixels = _flatten(np.atleast_3d(np.asarray(colour, np.uint8)), np.asarray(alpha, np.uint8))
    return pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels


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
