"""The pages of a TIFF file. Pillow reaches a page only through all those before it, which is slow in a long file."""

import io
import os
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import IO, Any, cast

from PIL import ExifTags, Image

STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF's
_THUMBNAIL_BIT = 1  # of NewSubfileType
_SQUARE, _MOST_OBLONG = 1.1, 4.5  # a pixel's sides: fine fax has 204 by 196 to the inch, and standard 204 by 98


def page_offsets(file: IO[bytes]) -> tuple[int, ...]:
    """Where each page's tags are. Thumbnails are no pages. Where the file is cut off, the first page that is lost
    still counts, so that it gets an error.
    """
    if not isinstance(path := getattr(file, "name", None), str):
        return _walked(file)
    status = os.fstat(file.fileno())
    return _remembered(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _remembered(path: str, stamp: tuple[int, ...]) -> tuple[int, ...]:
    with open(path, "rb") as file:  # noqa: PTH123 - making a Path takes longer than opening
        return _walked(file)


def _walked(file: IO[bytes]) -> tuple[int, ...]:
    header = _header(file)
    order, is_big = "<" if header.startswith(b"II") else ">", len(header) == 16
    # A directory is a count, that many entries of tag, type, count and value, and the next directory's offset.
    count, entry, link = (
        struct.Struct(order + one) for one in (("Q", "HHQI4x", "Q") if is_big else ("H", "HHII", "I"))
    )
    (offset,), is_page = link.unpack(header[-link.size :]), dict[int, bool]()
    while offset and offset not in is_page:
        is_page[offset] = True
        try:
            file.seek(offset)
            (entries,) = count.unpack(file.read(count.size))
            tag, _, _, value = entry.unpack(file.read(entry.size))  # they are sorted, and this one is the lowest
            is_page[offset] = not (tag == ExifTags.Base.NewSubfileType and value & _THUMBNAIL_BIT)
            file.seek(offset + count.size + entries * entry.size)
            (offset,) = link.unpack(file.read(link.size))
        except (struct.error, OverflowError, ValueError):
            break
    return tuple(offset for offset, counts in is_page.items() if counts) or tuple(is_page)[:1]


def _header(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(16)
    return start if b"+" in start[:4] else start[:8]


class StartingAt(io.RawIOBase):
    """The file, with a header that names another page as its first."""

    def __init__(self, file: IO[bytes], offset: int) -> None:
        header = _header(file)
        half = len(header) // 2
        self._file = file
        self._header = header[:half] + offset.to_bytes(half, "little" if header.startswith(b"II") else "big")

    def readinto(self, buffer: Any) -> int:
        changed = self._header[self._file.tell() :][: len(buffer)]
        content = changed + self._file.read(len(buffer))[len(changed) :]
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    @property
    def getvalue(self) -> Callable[[], bytes]:
        """Only of a file in memory: Pillow hands libtiff that or the `fileno`, with the page's offset."""
        return cast(io.BytesIO, self._file).getvalue

    def fileno(self) -> int:
        return self._file.fileno()


def loaded(picture: Image.Image) -> Image.Image:
    """Upright, and with square pixels, which those of a fax are not."""
    tags = picture.getexif()
    across, down = (float(tags.get(tag) or 0) for tag in (ExifTags.Base.XResolution, ExifTags.Base.YResolution))
    if tags.get(ExifTags.Base.Orientation, 1) > 4:  # on its side
        across, down = down, across
    picture.load()
    finer, coarser = max(across, down), min(across, down)
    if not _SQUARE * coarser < finer < _MOST_OBLONG * coarser:
        return picture
    picture = picture.convert({"1": "L", "P": "RGB"}.get(picture.mode, picture.mode))
    size = round(picture.width * finer / across), round(picture.height * finer / down)
    return picture.resize(size, Image.Resampling.BILINEAR)
