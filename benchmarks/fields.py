"""Whole fields right: strings of MNIST's test digits, and cheques."""

import argparse
import csv
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.halves import is_unseen
from benchmarks.timing import in_turn
from lenet import Client, Status
from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.files.images import ImageLike
from lenet.readers.decoding import without_marks

CHEQUES = "fields/orand_car_a"
GAPS = ((2, 8), (-2, 4))


def in_a_row(digits: Iterable[Pixels], gaps: tuple[int, int], rng: Generator) -> Pixels:
    """Digits [28, 28], bright on black, with a random gap of that many pixels between the ink of each two."""
    inks = [
        digit[:, np.flatnonzero(digit.any(axis=0))[0] : np.flatnonzero(digit.any(axis=0))[-1] + 1] for digit in digits
    ]
    row, left = np.zeros((28, sum(ink.shape[1] + max(gaps[1], 0) for ink in inks)), np.uint8), 0
    for ink in inks:
        place = row[:, left : left + ink.shape[1]]
        np.maximum(place, ink, out=place)
        left += ink.shape[1] + int(rng.integers(gaps[0], gaps[1] + 1))
    return row[:, : np.flatnonzero(row.any(axis=0))[-1] + 1]


def dark_on_light(row: Pixels, zoom: float, margin: int = 6) -> Pixels:
    way = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(~np.pad(row, margin), None, fx=zoom, fy=zoom, interpolation=way), np.uint8)


def figures(
    client: Client, images: Sequence[ImageLike], truths: Sequence[str], length: int | None = None, *, marks: bool = True
) -> str:
    """With `marks`, a speck that is read as a dot makes the field wrong."""
    readings = list(client.read_many(images, length=length))
    right = np.array([reading.guess if marks else without_marks(reading.guess) for reading in readings]) == truths
    ok = np.array([reading.status is Status.OK for reading in readings])
    return f"{len(truths):,} | {right.mean():.1%} | {ok.mean():.1%} | {(ok & ~right).sum() / max(ok.sum(), 1):.1%} |"


def strings(client: Client, digits: Pixels, labels: list[str]) -> None:
    for gaps in GAPS:
        rng = np.random.default_rng(0)
        fives = rng.permutation(len(digits)).reshape(-1, 5)
        zooms = np.exp(rng.uniform(0, np.log(8), len(fives)))
        images = [dark_on_light(in_a_row(digits[five], gaps, rng), z) for five, z in zip(fives, zooms, strict=True)]
        truths = ["".join(labels[n] for n in five) for five in fives]
        print(f"| 5 MNIST test digits, {gaps[0]} to {gaps[1]} pixels apart | {figures(client, images, truths)}")
        print(f"| the same with `--length 5` | {figures(client, images, truths, 5)}")


def cheque_labels(folder: Path) -> dict[Path, str]:
    with (folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        return {folder / row["file"]: row["label"] for row in csv.DictReader(file)}


def cheques(client: Client, data: Path) -> None:
    labels = cheque_labels(data / CHEQUES)
    unseen = {file: label for file, label in labels.items() if is_unseen(file.relative_to(data))}
    for title, part in (("cheques", labels), ("cheques, unseen half", unseen)):
        print(f"| {title} | {figures(client, list(part), list(part.values()), marks=False)}")


def widths(client: Client, digits: Pixels) -> None:
    rows = {n: dark_on_light(in_a_row(digits[:n], GAPS[0], np.random.default_rng(0)), 2) for n in (5, 20, 80, 160)}
    seconds = in_turn({str(count): partial(client.read, row) for count, row in rows.items()}, 25)
    print("\n| digits in the field | ms a field | ms a digit |\n| ---: | ---: | ---: |")
    for count, times in seconds.items():
        print(f"| {count} | {1000 * median(times):.1f} | {1000 * median(times) / int(count):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds mnist/ and {CHEQUES}/")
    parser.add_argument("--model", help="default: the shipped one")
    arguments = parser.parse_args()
    chunks = list(open_dataset(arguments.data / "mnist", split="test").chunks())
    digits = np.concatenate([np.asarray(chunk.images) for chunk in chunks])
    with Client(arguments.model, fields=True) as client:
        print(f"model {client.card.fingerprint}\n")
        print("| set | fields | right | `ok` | wrong among `ok` |\n| --- | ---: | ---: | ---: | ---: |")
        strings(client, digits, [truth for chunk in chunks for truth in chunk.truths or ()])
        cheques(client, arguments.data)
        widths(client, digits)


if __name__ == "__main__":
    main()
