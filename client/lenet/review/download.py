"""The results with a person's answers, in any of their formats."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from lenet.errors import InputError
from lenet.files.images import decode_with_zoom
from lenet.files.writing import StrPath, check_outputs, followed, output_path, take_permissions, writing
from lenet.pages.rows import Row
from lenet.review.results import Results
from lenet.review.review import Review
from lenet.scoring import workbook
from lenet.scoring.pages import sheets
from lenet.scoring.pages.rows import tables_in, wants_picture, with_pictures
from lenet.scoring.results import WRITERS
from lenet.vision.thumbnails import to_grey

_ROWS_AT_ONCE = 8192


def save(review: Review, out: StrPath, *, overwrite: bool = False) -> None:
    """Never over the results themselves, which the corrections are laid on."""
    out, results = output_path(out, WRITERS), review.results
    check_outputs([out], [results.path, *results.source.opening.paths], overwrite=overwrite)
    if followed(out).is_relative_to(followed(results.folder)):
        raise InputError(f"{out} is in the review's own folder; write to another")
    with writing(out, overwrite=overwrite) as draft:
        take_permissions(draft, results.path)
        write(review, draft, out.suffix.lower())


def write(review: Review, path: Path, suffix: str) -> None:
    with review.lock:
        results, table = review.results, review.corrected()
    if suffix == workbook.SUFFIX and results.is_of_pages:
        sheets.write(path, _pages(table, results), results.plan, tables_in(table) + table["box"].null_count)
    else:
        workbook.check_room(results.path.with_suffix(suffix), len(table))
        WRITERS[suffix](iter(table.to_batches(_ROWS_AT_ONCE)), path, results.source.ids_are_names)


def _pages(table: pa.Table, results: Results) -> Iterator[list[Row]]:
    pictures = 0
    for image, name in enumerate(results.images):
        numbers, picture = results.rows_on(image), None
        rows = [row | {"picture": None} for row in table.slice(numbers.start, len(numbers)).to_pylist()]
        if pictures < sheets.MOST_PICTURES and (wanted := sum(map(wants_picture, rows))):
            with suppress(InputError):  # the page has gone, which the review has said
                page, zoom = decode_with_zoom(results.source[name])
                picture, pictures = (to_grey(page), zoom), pictures + wanted
        yield list(with_pictures(rows, picture))
