"""Whole numbers with default settings, beside a general OCR engine: real fields, and faults by kind."""

import argparse
import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from benchmarks import faults, ocr_peer
from benchmarks.halves import is_unseen
from benchmarks.timing import print_table
from lenet import Client, Prediction, Status
from lenet.arrays import Pixels
from lenet.datasets import open_dataset

POOLED = ("orand_car_a", "orand_car_b", "clinic_cells", "mark_cells")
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


def digits_of(source: Path, split: str | None = None) -> tuple[Pixels, list[str]]:
    chunks = list(open_dataset(source, split=split).chunks())
    digits = np.concatenate([np.asarray(chunk.images) for chunk in chunks])
    return digits, [truth for chunk in chunks for truth in chunk.truths or ()]


def labels_of(folder: Path) -> dict[Path, str]:
    with (folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        return {folder / row["file"]: row["label"] for row in csv.DictReader(file)}


def same_digits(guess: str, label: str) -> bool:
    return re.sub(r"\D", "", guess) == re.sub(r"\D", "", label)


def same_text(guess: str, label: str) -> bool:
    """The labels do not keep points and commas apart."""
    return guess.replace(",", ".") == label.replace(",", ".")


def same_value(guess: str, label: str) -> bool:
    return bool(re.fullmatch(r"-?(\d+[.,]?\d*|[.,]\d+)", guess)) and float(guess.replace(",", ".")) == float(label)


def share(count: float, of: int) -> str:
    return f"{count / of:.1%}" if of else ""


def verdicts(answers: Sequence[Prediction], right: Sequence[bool]) -> list[str]:
    """Right, `ok`, and wrong among `ok` with their number."""
    accepted = [is_right for answer, is_right in zip(answers, right, strict=True) if answer.status is Status.OK]
    wrong = accepted.count(False)
    among = f"{share(wrong, len(accepted))} ({wrong})" if accepted else ""
    return [share(sum(right), len(right)), share(len(accepted), len(right)), among]


@dataclass(frozen=True)
class Bench:
    data: Path
    reader: Client
    predictor: Client
    peer: ocr_peer.Peer | None
    wrong: Path | None  # the folder for pictures that are wrong and `ok`

    def answers(self, command: faults.Command, pictures: Iterable[Pixels | Path]) -> list[Prediction]:
        return list(self.reader.read_many(pictures) if command == "read" else self.predictor.predict_many(pictures))

    def keep(self, name: str, picture: Pixels | Path, answer: Prediction) -> None:
        if self.wrong and answer.status is Status.OK:
            self.wrong.mkdir(parents=True, exist_ok=True)
            with Image.open(picture) if isinstance(picture, Path) else Image.fromarray(picture) as image:
                image.save(self.wrong / re.sub(r"[^\w.,-]", "_", f"{name}_as_{answer.guess}.png"))


@dataclass(frozen=True)
class Field:
    label: str
    unseen: bool
    ours: Prediction
    peer: str


def _fields(bench: Bench, name: str, same: Callable[[str, str], bool] = same_digits) -> list[Field]:
    labels, fields = labels_of(bench.data / "fields" / name), []
    for (file, label), answer in zip(labels.items(), bench.answers("read", list(labels)), strict=True):
        peer = bench.peer.read(file) if bench.peer else ""
        if not same(answer.guess, label):
            bench.keep(f"{name}_{file.stem}_{label}", file, answer)
        fields.append(Field(label, is_unseen(file.relative_to(bench.data)), answer, peer))
    return fields


def _accuracies(fields: list[Field]) -> list[float]:
    """Ours and the peer's by the digits, then by the exact text."""
    return [
        fmean(same_digits(field.ours.guess, field.label) for field in fields),
        fmean(same_digits(field.peer, field.label) for field in fields),
        fmean(same_text(field.ours.guess, field.label) for field in fields),
        fmean(same_text(field.peer, field.label) for field in fields),
    ]


def sets(bench: Bench) -> None:
    def row(name: str, parts: list[list[Field]]) -> list[str]:
        fields = [field for part in parts for field in part]
        ours, peer, exact, peer_exact = (f"{mean:.1%}" for mean in np.mean(list(map(_accuracies, parts)), axis=0))
        right = [same_digits(field.ours.guess, field.label) for field in fields]
        _, ok, wrong = verdicts([field.ours for field in fields], right)
        peer, peer_exact = (peer, peer_exact) if bench.peer else ("", "")
        return [name, f"{len(fields):,}", ours, peer, ok, wrong, exact, peer_exact]

    whole = {name: _fields(bench, name) for name in (*POOLED, "register_numbers")}
    unseen = {name: [field for field in fields if field.unseen] for name, fields in whole.items()}
    header = ["set", "fields", "digits right", "peer", "`ok`", "wrong among `ok`", "text exact", "peer"]
    for title, found in (("Real fields", whole), ("Real fields, unseen half", unseen)):
        rows = [row(f"`{name}`", [fields]) for name, fields in found.items()]
        rows.insert(len(POOLED), row("those four: mean right, pooled `ok`", [found[name] for name in POOLED]))
        print_table(title, header, rows)
    print("\n`ok` is judged by the digits. The cheques' labels omit marks, so there the exact text means little.")


def weather(bench: Bench) -> None:
    fields = _fields(bench, "weather_grid", same_value)
    right = [same_value(field.ours.guess, field.label) for field in fields]
    wrong = sum(field.ours.status is Status.OK and not is_right for field, is_right in zip(fields, right, strict=True))
    peer = share(sum(same_value(field.peer, field.label) for field in fields), len(fields)) if bench.peer else ""
    ours, ok, _ = verdicts([field.ours for field in fields], right)
    header = ["set", "fields", "value right", "peer", "`ok`", "wrong and `ok`"]
    row = ["`weather_grid`", str(len(fields)), ours, peer, ok, share(wrong, len(fields))]
    print_table("A cell amid its neighbours", header, [row])


def non_numbers(bench: Bench) -> None:
    counts: dict[str, list[int]] = {}
    for folder in sorted((bench.data / "non_numbers").glob("*/images")):
        files, name = sorted(folder.iterdir()), folder.parent.name
        counts[f"`{name}`"] = [len(files)]
        for command in ("read", "predict"):
            answers = bench.answers(command, files)
            counts[f"`{name}`"].append(sum(answer.status is Status.OK for answer in answers))
            for file, answer in zip(files, answers, strict=True):
                bench.keep(f"{name}_{file.stem}_{command}", file, answer)
    counts["all"] = [sum(column) for column in zip(*counts.values(), strict=True)]
    rows = [[name, str(size), *(share(count, size) for count in oks)] for name, (size, *oks) in counts.items()]
    print_table("Cells that hold no number", ["set", "cells", "`ok` by `read`", "`ok` by `predict`"], rows)


def strings(bench: Bench) -> None:
    (digits, labels), rows = digits_of(bench.data / "mnist", "test"), []
    for gaps in GAPS:
        rng = np.random.default_rng(0)
        fives = rng.permutation(len(digits))[: len(digits) // 5 * 5].reshape(-1, 5)
        zooms = np.exp(rng.uniform(0, np.log(8), len(fives)))
        images = [dark_on_light(in_a_row(digits[five], gaps, rng), z) for five, z in zip(fives, zooms, strict=True)]
        truths = ["".join(labels[n] for n in five) for five in fives]
        for name, length in ((f"{gaps[0]} to {gaps[1]} pixels apart", None), ("the same with `--length 5`", 5)):
            answers = list(bench.reader.read_many(images, length=length))
            pairs = [(answer.guess, truth) for answer, truth in zip(answers, truths, strict=True)]
            by_digits = share(sum(same_digits(*pair) for pair in pairs), len(pairs))
            rows.append([name, f"{len(pairs):,}", by_digits, *verdicts(answers, [same_text(*pair) for pair in pairs])])
    header = ["gaps", "fields", "digits right", "text exact", "`ok`", "not exact among `ok`"]
    print_table("Five of MNIST's test digits", header, rows)


def outcomes(cases: Sequence[faults.Case], answers: Sequence[Prediction]) -> list[int]:
    """How many are right and `ok`, doubted, blank, and wrong and `ok`."""
    accepted = [case.allows(a.label) for case, a in zip(cases, answers, strict=True) if a.status is Status.OK]
    blank = sum(answer.status is Status.BLANK for answer in answers)
    return [accepted.count(True), len(cases) - len(accepted) - blank, blank, accepted.count(False)]


def _print_kinds(bench: Bench, title: str, kinds: Mapping[str, Iterable[faults.Case]]) -> None:
    rows, counts = [], []
    for name, made in kinds.items():
        cases = list(made)
        title_of_row = f"`{name}`, by `{cases[0].command}`"
        try:
            answers = bench.answers(cases[0].command, [case.picture for case in cases])
        except Exception as error:  # a crash is a finding too, and should not hide the others
            rows.append([f"{title_of_row}: **crashed** with `{type(error).__name__}`", str(len(cases)), *[""] * 4])
            continue
        for number, (case, answer) in enumerate(zip(cases, answers, strict=True)):
            if not case.allows(answer.guess):
                bench.keep(
                    f"{name}_{case.picture.stem if isinstance(case.picture, Path) else number}", case.picture, answer
                )
        counts.append([len(cases), *outcomes(cases, answers)])
        rows.append([title_of_row, *map(str, counts[-1])])
    rows.append(["all", *map(str, np.sum(counts, axis=0))])
    print_table(title, ["kind", "cases", "right and `ok`", "doubted", "`blank`", "wrong and `ok`"], rows)


def kinds(bench: Bench, *, controls: bool) -> None:
    digits = faults.by_class(*digits_of(bench.data / "mnist", "test"))
    made = {name: faults.cases(name, digits) for name, kind in faults.KINDS.items() if kind.is_control == controls}
    _print_kinds(bench, "Composed controls, which should be `ok`" if controls else "Composed faults", made)


def pictures(bench: Bench) -> None:
    found = faults.collected(bench.data / "faults" / "pictures")
    if pages := sorted(file for file in bench.data.glob("pages/*/*") if file.suffix in (".jpg", ".png")):
        found["whole_page"] = [faults.Case("read", page, frozenset()) for page in pages]
    _print_kinds(bench, "Collected faults", found)


PARTS: dict[str, Callable[[Bench], None]] = {
    "sets": sets,
    "weather": weather,
    "non-numbers": non_numbers,
    "strings": strings,
    "faults": partial(kinds, controls=False),
    "controls": partial(kinds, controls=True),
    "pictures": pictures,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measuring sets; docs/accuracy.md gives its layout")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", help="for `read`. Default: the shipped one")
    parser.add_argument("--predict-model", help="for `predict`. Default: the shipped one")
    parser.add_argument("--no-peer", action="store_true", help="leave the peer out")
    parser.add_argument("--wrong", type=Path, metavar="DIR", help="save the pictures that are wrong and `ok` there")
    given = parser.parse_args(arguments)
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")
    peer = None
    if not given.no_peer and {"sets", "weather"} & set(given.only):
        if not (model := ocr_peer.installed_model()):
            parser.error(f"the peer is missing: run `{ocr_peer.INSTALL}`, or give --no-peer")
        peer = ocr_peer.Peer(model)
    with Client(given.model, fields=True) as reader, Client(given.predict_model) as predictor:
        print(f"`read`: model {reader.card.fingerprint}; `predict`: model {predictor.card.fingerprint}")
        for part in given.only:
            PARTS[part](Bench(given.data, reader, predictor, peer, given.wrong))


if __name__ == "__main__":
    main()
