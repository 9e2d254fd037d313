"""A PDF or TIFF file as so many images."""

import os
import re
from dataclasses import replace
from typing import IO

from lenet.errors import InputError
from lenet.files import pdf, tiff
from lenet.files.images import Named, binary, lone_page, translated

_MARK = "#page="  # between a file's name and a page's number, as in a link to a page of a PDF


def count_pages(file: IO[bytes]) -> int:
    """1 for any other kind of file, and for one that cannot be opened: that gets its error when it is decoded."""
    try:
        with translated(""):
            start = file.read(len(pdf.START))
            if start == pdf.START:
                return max(pdf.count_pages(file, ""), 1)
            return max(len(tiff.page_offsets(file)), 1) if start.startswith(tiff.STARTS) else 1
    except InputError:
        return 1


def page_name(file: str, number: int) -> str:
    return f"{file}{_MARK}{number}"


def split_page(name: str) -> tuple[str, int]:
    """The file and the page, from 1."""
    found = re.fullmatch(rf"(.+){_MARK}([1-9]\d*)", name, re.DOTALL)
    return (found[1], int(found[2])) if found else (name, 1)


def page_of(file: Named, number: int) -> Named:
    return replace(file, name=page_name(file.name, number), page=number)


def torn_out(file: Named, number: int) -> Named | InputError:
    """As `page_of`, for a file in memory, of which a worker is not to be sent the whole for every page."""
    page = page_of(file, number)
    assert isinstance(file.content, bytes)
    try:
        return replace(page, content=lone_page(file.content, number, page.name), is_torn_out=True)
    except InputError as error:
        return InputError(str(error))


def pages_of(file: Named) -> list[Named]:
    """Each page under a name of its own; but the file as it is, if it has only one or is a pipe, which can be
    read only once.
    """
    if isinstance(file.content, str) and not os.path.isfile(file.content):  # noqa: PTH113 - never raises
        return [file]
    try:
        with translated(file.name), binary(file.content) as content:
            count = count_pages(content)
    except InputError:
        return [file]
    return [page_of(file, number) for number in range(1, count + 1)] if count > 1 else [file]
