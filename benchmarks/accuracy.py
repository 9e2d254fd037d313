"""Accuracy on real handwriting, with default settings, beside the ONNX Model Zoo's MNIST model."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.halves import is_unseen
from lenet import Client, Status
from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.files.images import decode
from lenet.model.preprocessing import HANDWRITING
from lenet.readers import READERS
from lenet.runtime.embedded import open_session

POOLED = ("photo_pen", "canvas", "form_scans", "usps", "hwd1000")
NON_DIGITS = ("photo_letters", "canvas_symbols")
PEER_SURE = 0.9  # the peer has no statuses; a softmax above this counts as its `ok`

Answers = tuple[NDArray[np.str_], NDArray[np.bool_], NDArray[np.float64]]  # guess, is ok, confidence


def examples(data: Path, name: str, unseen_only: bool) -> Iterator[tuple[Pixels, str]]:
    """Only one half of each set was looked at during development: even rows, or even checksums of the path."""
    if name == "mnist":
        for chunk in open_dataset(data / "mnist" / "t10k-images-idx3-ubyte.gz").chunks():
            yield from zip(map(np.asarray, chunk.images), chunk.truths or [], strict=True)
    elif name == "usps":
        usps, rows = np.load(data / "digits" / "usps_test.npz"), slice(1, None, 2) if unseen_only else slice(None)
        yield from zip(map(decode, usps["images"][rows]), map(str, usps["labels"][rows]), strict=True)
    else:
        for file in sorted(data.glob(f"*digits/{name}/*/*")):
            if not unseen_only or is_unseen(file.relative_to(data)):
                yield decode(file), file.parent.name


def ours(client: Client, pictures: list[Pixels]) -> Answers:
    rows = list(client.predict_many(pictures))
    guesses, confidences = np.array([row.guess for row in rows]), np.array([row.confidence for row in rows])
    return guesses, np.array([row.status is Status.OK for row in rows]), confidences


def as_the_tutorial(picture: Pixels) -> Pixels:
    """Grey, resize, and invert if the paper is light."""
    small = np.asarray(Image.fromarray(picture).convert("L").resize((28, 28)))
    return ~small if np.median(small) > 100 and picture.shape != (16, 16) else small


def as_we_do(picture: Pixels) -> Pixels:
    seen = READERS[HANDWRITING].prepare([picture]).seen()
    return seen[0][2:30, 2:30] if seen else np.zeros((28, 28), np.uint8)


def peer(model: Path, preprocess: Callable[[Pixels], Pixels], pictures: list[Pixels]) -> Answers:
    session = open_session(model.read_bytes(), "cpu", model)
    name = session.get_inputs()[0].name
    inputs = (preprocess(picture)[None, None] / np.float32(255) for picture in pictures)
    scores = np.concatenate([session.run(None, {name: image})[0] for image in inputs]).astype(np.float64)
    confidences = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
    return scores.argmax(axis=1).astype(str), confidences > PEER_SURE, confidences


def calibration_error(right: NDArray[np.bool_], confidences: NDArray[np.float64]) -> float:
    """The mean gap between confidence and accuracy, over ten bins of equal width."""
    bins = np.minimum(confidences * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, right - confidences)).sum() / len(right))


def measures(answers: dict[str, Answers], truths: dict[str, list[str]]) -> dict[str, float]:
    right = {name: guesses == np.array(truths[name]) for name, (guesses, _, _) in answers.items()}
    pooled_right = np.concatenate([right[name] for name in POOLED])
    ok = np.concatenate([answers[name][1] for name in POOLED])
    confidences = np.concatenate([answers[name][2] for name in POOLED])
    return {
        "MNIST test error": 1 - float(right["mnist"].mean()),
        **{f"accuracy on `{name}`": float(right[name].mean()) for name in (*POOLED, "dida")},
        "pooled without `dida`: share `ok`": float(ok.mean()),
        "pooled without `dida`: wrong among `ok`": 1 - float(pooled_right[ok].mean()),
        "pooled without `dida`: calibration error": calibration_error(pooled_right, confidences),
        "`dida`: share `ok`": float(answers["dida"][1].mean()),
        "`dida`: wrong among `ok`": 1 - float(right["dida"][answers["dida"][1]].mean()),
        **{f"`{name}`: share not `ok`": 1 - float(answers[name][1].mean()) for name in NON_DIGITS},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measuring sets; docs/accuracy.md gives its layout")
    parser.add_argument("--model", help="default: the shipped model")
    arguments = parser.parse_args()
    zoo = arguments.data / "peer" / "mnist-8.onnx"

    columns: dict[str, dict[str, float]] = {}
    with Client(arguments.model) as client:
        readers: list[tuple[str, bool, Callable[[list[Pixels]], Answers]]] = [
            ("ours", False, lambda pictures: ours(client, pictures)),
            ("ours, unseen half", True, lambda pictures: ours(client, pictures)),
            ("peer, our preprocessing", False, lambda pictures: peer(zoo, as_we_do, pictures)),
            ("peer, tutorial's", False, lambda pictures: peer(zoo, as_the_tutorial, pictures)),
        ]
        for title, unseen_only, read in readers:
            sets = {
                name: list(examples(arguments.data, name, unseen_only))
                for name in ("mnist", *POOLED, "dida", *NON_DIGITS)
            }
            answers = {name: read([picture for picture, _ in rows]) for name, rows in sets.items()}
            columns[title] = measures(answers, {name: [truth for _, truth in rows] for name, rows in sets.items()})
    print(f"| measure | {' | '.join(columns)} |\n| --- |{' ---: |' * len(columns)}")
    for measure in columns["ours"]:
        print(f"| {measure} | {' | '.join(f'{column[measure]:.2%}' for column in columns.values())} |")


if __name__ == "__main__":
    main()
