"""An image in a form that can wait, or go to another process."""

import os

from lenet.errors import InputError
from lenet.files.images import Decoded, ImageLike, Named, decode_with_zoom, named, translated

Detached = Named | Decoded | InputError

_LARGEST_FILE = 32 << 20  # bytes; a larger one is not held whole
_PAGE_BYTES = 1 << 20  # what a page counts for that stays in its file


def detached(image: ImageLike) -> Detached:
    """The caller may then close or rewrite its file, or reuse its array. A file is read, and the rest is decoded."""
    try:
        file = named(image)
        if isinstance(file, Named):
            return file if file.page or isinstance(file.content, bytes) else _read(file)
        picture, zoom = decode_with_zoom(file)
        return Decoded(picture.copy(), zoom)
    except InputError as error:
        return InputError(str(error))  # without the traceback, which holds on to the image


def _read(file: Named) -> Detached:
    with translated(file.name), open(file.content, "rb", buffering=0) as opened:  # noqa: PTH123 - a Path takes longer
        if os.fstat(opened.fileno()).st_size > _LARGEST_FILE:
            return decode_with_zoom(file, reduced=True)
        return Named(opened.read(), file.name, file.transposed)


def size_of(image: Detached) -> int:
    """In bytes."""
    if isinstance(image, Named):
        return len(image.content) if isinstance(image.content, bytes) else _PAGE_BYTES
    return image.picture.nbytes if isinstance(image, Decoded) else 0
