"""The pages of a PDF file, drawn by PDFium."""

import io
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

import numpy as np

from lenet.arrays import Pixels
from lenet.errors import InputError

START = b"%PDF-"
MAX_INCHES = 200  # of a page's side, as in the PDF standard
_POINTS = 72  # to an inch
_DPI = 200  # for a page that is more than a bare scan
_LOCK = threading.Lock()  # PDFium must not be entered by two threads, even for different files


@contextmanager
def _document(file: IO[bytes], name: str) -> Iterator[Any]:
    import pypdfium2  # slow to import, and most pictures do without

    with _LOCK:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise InputError(f"{name} is encrypted; save a copy without its password") from error
            raise
        with closing(document):
            document.init_forms()  # or what was typed into a form would not be drawn
            yield document


def count_pages(file: IO[bytes], name: str) -> int:
    with _document(file, name) as document:
        return len(document)


def pixels_in(file: IO[bytes], number: int, most_pixels: int) -> int:
    """How many `drawn` would give."""
    with _document(file, "") as document, closing(document[number - 1]) as page:
        return round(math.prod(page.get_size()) * _scale(page, most_pixels) ** 2)


def drawn(file: IO[bytes], number: int, name: str, most_pixels: int) -> Pixels:
    """[H, W, 3]: the page of that number, from 1, as a viewer shows it."""
    with _document(file, name) as document:
        if not 1 <= number <= len(document):
            raise InputError(f"there is no {name}: the file's last page is {len(document):,}")
        with closing(document[number - 1]) as page:
            if max(page.get_size()) > MAX_INCHES * _POINTS:
                raise InputError(f"{name} is over {MAX_INCHES} inches a side; crop it or scale it down")
            with closing(page.render(_scale(page, most_pixels), rev_byteorder=True)) as bitmap:
                return np.array(bitmap.to_numpy()[:, :, :3], np.uint8)


def torn_out(file: IO[bytes], number: int, name: str) -> bytes:
    """A file of that page alone."""
    import pypdfium2

    with _document(file, name) as document, closing(pypdfium2.PdfDocument.new()) as lone:
        lone.import_pages(document, [number - 1])
        lone.save(saved := io.BytesIO())
        return saved.getvalue()


def _scale(page: Any, most_pixels: int) -> float:
    """Pixels to a point. A bare scan keeps its own pixels, since its size in inches is often made up."""
    import pypdfium2

    scale, area = _DPI / _POINTS, math.prod(page.get_size())
    if pypdfium2.raw.FPDFPage_CountObjects(page) == 1:
        only = next(page.get_objects())
        if isinstance(only, pypdfium2.PdfImage):
            (width, height), laid = only.get_px_size(), only.get_matrix()
            scale = max(width / math.hypot(laid.a, laid.b), height / math.hypot(laid.c, laid.d))
    # The size is rounded up, and one pixel too many would blur them all.
    return min(scale, math.sqrt(most_pixels / area)) * (1 - 1e-6)
