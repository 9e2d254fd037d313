"""An image in a form that can wait, or go to another process."""

import io
import os
import stat

from lenet.errors import InputError
from lenet.files.images import Decoded, ImageLike, Named, decode_with_zoom, named, translated

_LARGEST_FILE = 32 << 20  # bytes; a larger one is not held whole
_PAGE_BYTES = 1 << 20  # what a page counts for that stays in its file


def detached(image: ImageLike) -> Named | Decoded:
    """The caller may then close or rewrite its file, or reuse its array. A file is read, and the rest is decoded."""
    if not isinstance(file := named(image), Named):
        picture, zoom = decode_with_zoom(file)
        return Decoded(picture.copy(), zoom)
    if file.page or isinstance(file.content, bytes):
        return file
    with translated(file.name):
        status = os.stat(file.content)  # noqa: PTH116 - making a Path takes longer
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_FILE:
            return decode_with_zoom(file, reduced=True)
        with io.FileIO(file.content) as opened:
            return Named(opened.read(), file.name, file.transposed)


def size_of(image: Named | Decoded | InputError) -> int:
    """In bytes."""
    if isinstance(image, Named):
        return len(image.content) if isinstance(image.content, bytes) else _PAGE_BYTES
    return image.picture.nbytes if isinstance(image, Decoded) else 0
