"""Tables from whole pages with default settings: numbers right and in the right cell, beside a peer.

The peer is img2table with RapidOCR, which needs another build of OpenCV and so an environment of its own:

    python -m venv build/peer && build/peer/bin/pip install img2table==2.0.0 rapidocr==3.10.0 onnxruntime
    python -m benchmarks.pages --data DATA --peer build/peer/bin/python
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.synthetic_page import Sheet, photographed
from benchmarks.timing import print_table
from lenet import Client
from lenet.files.images import Named, decode, decode_with_zoom
from lenet.files.pages import pages_of
from lenet.pages.results import Table
from lenet.pages.tables import prepare_tables, read_tables
from lenet.vision.thumbnails import to_grey

_NUMBER = re.compile(r"\d+(\.\d+)?")
_PEER = """
import json, sys
from img2table.document import Image
from img2table.ocr import RapidOCR

threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
ocr = RapidOCR({"Global.log_level": "error", **threads})
for line in sys.stdin:
    tables = Image(line.strip()).extract_tables(ocr=ocr)
    texts = [[[cell.value or "" for cell in row] for row in one.content.values()] for one in tables]
    print(json.dumps(texts), flush=True)
"""


@dataclass(frozen=True)
class Case:
    page: Named
    truth: list[list[str]]  # empty where nothing is known but that it is no number


def cases_in(folder: Path, unlisted_columns: int) -> list[Case]:
    """Each `N.csv` lists a page's cells, after some columns of words."""
    cases = []
    for page in sorted(folder.glob("*.jpg")):
        with page.with_suffix(".csv").open(encoding="utf-8", newline="") as file:
            cases.append(Case(Named(str(page), page.name), [[""] * unlisted_columns + row for row in csv.reader(file)]))
    return cases


def as_turned_pdf(cases: list[Case], path: Path) -> list[Case]:
    """Every page in each of its four turns."""
    first, *others = (Image.fromarray(np.rot90(decode(case.page), turns)) for turns in range(4) for case in cases)
    first.save(path, save_all=True, append_images=others, quality=90)
    return [
        replace(case, page=page) for case, page in zip(cases * 4, pages_of(Named(str(path), path.name)), strict=True)
    ]


def as_photos(cases: list[Case], folder: Path) -> Iterator[Case]:
    for seed, case in enumerate(cases):
        large = np.asarray(cv2.resize(to_grey(decode(case.page)), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC))
        sheet = Sheet(large.astype(np.uint8), [], np.zeros((2, 2, 2)))
        photo = photographed(sheet, seed, degrees=80 * seed + 10, perspective=0.1, curve=0.02, shade=0.5)
        Image.fromarray(photo.picture).save(path := folder / case.page.name)
        yield replace(case, page=Named(str(path), path.name))


def tables_of(client: Client, page: Named) -> tuple[Table, ...]:
    return read_tables(prepare_tables(client.reader, *decode_with_zoom(page)), client.answer)


def _numbers(case: Case) -> dict[tuple[int, int], str]:
    cells = ((row, column, text) for row, texts in enumerate(case.truth, 1) for column, text in enumerate(texts, 1))
    return {(row, column): text for row, column, text in cells if _NUMBER.fullmatch(text)}


def tally(client: Client, cases: Sequence[Case]) -> Counter[str]:
    """Of each page's largest table. A word, a grade or a cell too many counts as wrong if it is `ok`."""
    counts = Counter[str]()
    for case in cases:
        numbers = _numbers(case)
        counts["numbers"] += len(numbers)
        for cell in max((table.cells for table in tables_of(client, case.page)), key=len, default=()):
            is_right = cell.guess == numbers.get((cell.row, cell.column))
            counts.update(right=is_right, ok=bool(cell.label), wrong=bool(cell.label) and not is_right)
    return counts


class Peer:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def tables(self, page: Named) -> list[list[list[str]]]:
        assert self._process.stdin
        assert self._process.stdout
        print(page.content, file=self._process.stdin, flush=True)
        return list(json.loads(self._process.stdout.readline()))

    def right(self, case: Case) -> int:
        """It is let off a lost or an added row or column at the table's edge."""
        numbers = _numbers(case)
        return max(
            (
                sum(
                    text.strip() == numbers.get((row, column))
                    for row, texts in enumerate(table, first_row)
                    for column, text in enumerate(texts, first_column)
                )
                for table in self.tables(case.page)
                for first_row in range(3)
                for first_column in range(3)
            ),
            default=0,
        )


@contextmanager
def started_peer(python: str | None) -> Iterator[Peer | None]:
    """In the environment of that interpreter."""
    if python is None:
        yield None
        return
    with subprocess.Popen([python, "-c", _PEER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Peer(process)


def _accuracy(client: Client, peer: Peer | None, sets: dict[str, list[Case]]) -> None:
    rows = []
    for name, cases in sets.items():
        counts = tally(client, cases)
        has_peer = peer and not cases[0].page.page
        theirs = f"{sum(map(peer.right, cases)) / counts['numbers']:.1%}" if peer and has_peer else ""
        right, ok = (f"{counts[key] / counts['numbers']:.1%}" for key in ("right", "ok"))
        rows.append([name, f"{counts['numbers']:,}", right, theirs, ok, f"{counts['wrong']} of {counts['ok']:,}"])
    print_table("Tables", ["pages", "numbers", "right, in the right cell", "peer", "`ok`", "wrong among `ok`"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds pages/")
    parser.add_argument("--peer", help="the Python of the peer's environment")
    parser.add_argument("--model")
    given = parser.parse_args()
    with (
        Client(given.model, fields=True) as client,
        tempfile.TemporaryDirectory() as folder,
        started_peer(given.peer) as peer,
    ):
        sheets = cases_in(given.data / "pages" / "mark_sheets", 1)
        sets = {
            "`mark_sheets`": sheets,
            "the same in a PDF, in four turns": as_turned_pdf(sheets, Path(folder, "turned.pdf")),
            "the same as simulated photos": list(as_photos(sheets, Path(folder))),
            "`sudoku`, phone photos": cases_in(given.data / "pages" / "sudoku", 0),
        }
        _accuracy(client, peer, sets)


if __name__ == "__main__":
    main()
