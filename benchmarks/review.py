"""`lenet review`: how soon it opens and steps in a real browser, and what is learned from the answers."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import Browser

from benchmarks import synthetic_page
from benchmarks.browser import chromium, reviewed
from benchmarks.fields import labels_of, same_digits
from benchmarks.timing import print_table
from lenet import Client
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.readers.alphabet import canonical, without_marks
from lenet.review.log import Kind
from lenet.review.results import Results
from lenet.review.review import Review
from lenet.scoring import extract, score

ROWS, STEPS, PAGES, TYPED = 100_000, 100, 6, 200
_PAUSE = 250  # milliseconds between two answers; nobody reads and types quicker
# From the key to the frame that shows the next item.
_TIMER = """() => {
    let pressed;
    window.steps = [];
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    const shown = () => requestAnimationFrame(() => steps.push(performance.now() - pressed));
    new MutationObserver(shown).observe(document.getElementById("crop"), { childList: true });
}"""


def _jobs(scratch: Path) -> Iterator[tuple[str, Path]]:
    digits = np.concatenate([np.asarray(chunk.images) for chunk in open_dataset(shipped.MNIST_SAMPLE).chunks()])
    np.save(array := scratch / "digits.npy", np.resize(digits, (ROWS, 28, 28)))
    files = [cv2.imencode(".png", digit)[1].tobytes() for digit in digits]
    (folder := scratch / "files").mkdir()
    for number in range(ROWS):
        (folder / f"{number:06}.png").write_bytes(files[number % len(files)])
    (photos := scratch / "photos").mkdir()
    for number in range(PAGES):
        sheet = synthetic_page.photographed(synthetic_page.drawn(synthetic_page.Form(12), number), number, degrees=3)
        cv2.imwrite(
            str(photos / f"{number}.jpg"), cv2.resize(cv2.cvtColor(sheet.picture, cv2.COLOR_GRAY2BGR), (3464, 3464))
        )
    with Client(min_confidence=0.9999) as client:
        for source, name, suffixes in ((folder, "files", ".csv .xlsx .jsonl .parquet"), (array, "an array", ".csv")):
            for suffix in suffixes.split():
                score(client, open_dataset(source), out := scratch / f"{source.stem}{suffix}")
                yield f"{ROWS:,} of {name}, `{suffix}`", out
        extract(client, photos, out := scratch / "photos.xlsx")
        yield f"{PAGES} pages of 12 megapixels, `.xlsx`", out


def _timed(browser: Browser, results: Path) -> list[str]:
    page, started = browser.new_page(), time.perf_counter()
    with reviewed(results, stderr=subprocess.DEVNULL) as served:
        page.goto(served.address)
        page.wait_for_selector("#crop img")
        opened = time.perf_counter() - started
        page.evaluate(_TIMER)
        for _ in range(STEPS):
            page.wait_for_timeout(_PAUSE)
            if not page.is_visible("#queue"):
                break
            page.keyboard.type("7\n")
        steps = page.evaluate("steps")
    page.close()
    return [f"{opened:.2f}", str(len(steps)), *(f"{value:.0f}" for value in np.quantile(steps, (0.5, 0.99, 1)))]


def speed() -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        rows = [[name, *_timed(browser, results)] for name, results in _jobs(Path(scratch))]
    print_table("In the browser", ["rows", "seconds to the first item", "steps", "median ms", "p99", "longest"], rows)


def _standing(results: Path, truths: dict[str, str]) -> tuple[int, str]:
    """How many items are open; and how many accepted answers are wrong, in their digits and counting marks."""
    review = Review(Results(results))
    rows = [row for row in review.corrected().to_pylist() if row["answered_by"] == "model" and row["status"] == "ok"]
    pairs = [(row["label"], truths[row["id"]]) for row in rows]
    wrong = sum(not same_digits(*pair) for pair in pairs)
    exactly = sum(canonical(label) != canonical(truth) for label, truth in pairs)
    has_marks = any(truth != without_marks(truth) for truth in truths.values())
    return review.left, f"{wrong} of {len(rows):,}" + f" ({exactly})" * has_marks


def _learned(folder: Path, scratch: Path, seed: int) -> list[str]:
    """So many doubtful items, but at most two thirds of them, are answered with the source's labels."""
    fields, results = (folder / "labels.csv").exists(), scratch / "results.csv"
    labels = labels_of(folder) if fields else {file: file.parent.name for file in folder.glob("*/*")}
    truths = {file.relative_to(folder).as_posix(): label for file, label in labels.items()}
    with Client(fields=fields) as client:
        score(client, open_dataset(folder, "none", fields=fields), results)
    review = Review(Results(results))
    numbers = review.open_after(-1, len(truths))
    if not fields:  # class folders would put the last classes out of reach
        numbers = np.random.default_rng(0).permutation(numbers).tolist()
    for number in numbers[: min(TYPED, 2 * len(numbers) // 3)]:
        review.answer(number, Kind.TEXT, truths[review.results.images[number]], 0)
    (left, wrong), started = _standing(results, truths), os.times().children_user
    train = ["train", "--recipe", "fine-tune", "--data", str(results), "--seed", str(seed)]
    subprocess.run([sys.executable, "-m", "lenet_cli", *train], stdout=sys.stderr, check=True)
    seconds, (still_left, now_wrong) = os.times().children_user - started, _standing(results, truths)
    cut = f"{left} to {still_left} ({still_left / left - 1:+.0%})"
    return [f"`{folder.name}`", str(len(review.answers)), cut, wrong, now_wrong, f"{seconds:.0f}"]


SETS = {name: f"fields/{name}" for name in ("clinic_cells", "orand_car_a", "orand_car_b")} | {"dida": "digits/dida"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder of measuring sets, to learn on; else the speed")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not arguments.data:
        return speed()
    rows = []
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(_learned(arguments.data / SETS[name], Path(scratch), arguments.seed))
    header = ["set", "answers typed", "left open", "wrong among accepted, before", "after", "CPU seconds"]
    return print_table("Learning from a review", header, rows)


if __name__ == "__main__":
    main()
