"""`lenet score` as a whole process: its memory at two sizes, and its speed on files and on arrays."""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from benchmarks.memory import megabytes
from benchmarks.timing import in_turn, ratio
from lenet.arrays import Floats, Pixels
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.model.card import INPUT
from lenet.runtime.embedded import open_session
from lenet.vision import mnist
from lenet.workers import cores

_PLACES = np.indices((28, 28))


def score(source: Path, *options: str) -> float:
    """Run the command to its end, and return the most memory that it and its workers held at once."""
    out = source.with_name("result.csv")
    command = [sys.executable, "-m", "lenet_cli", "score", str(source), "--out", str(out), "--overwrite", *options]
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak


def centred(file: Path) -> Floats:
    """The usual preprocessing: open with Pillow, crop, fit to 20x20, and centre by mass. [28, 28] from 0 to 1."""
    with Image.open(file) as picture:
        grey = np.asarray(picture.convert("L"), np.float32)
    ink = np.abs(grey - np.median(grey))
    ys, xs = np.nonzero(ink >= 0.3 * ink.max())
    crop = Image.fromarray(ink[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1])
    width, height = (max(1, round(side * 20 / max(crop.size))) for side in crop.size)
    image = np.zeros((28, 28), np.float32)
    image[4 : 4 + height, 4 : 4 + width] = np.asarray(crop.resize((width, height), Image.Resampling.BILINEAR))
    image /= image.max()
    return np.roll(image, [round(14 - float((image * axis).sum() / image.sum())) for axis in _PLACES], (0, 1))


def usual_loop(peer: Path, folder: Path) -> None:
    """Centre, and run the Model Zoo's network: one file at a time."""
    session = open_session(peer.read_bytes(), "cpu", peer, threads=1)
    name = session.get_inputs()[0].name
    for file in sorted(folder.glob("*/*")):
        session.run(None, {name: centred(file)[None, None]})[0].argmax()


def bare_runtime(images: Pixels, count: int) -> None:
    """ONNX Runtime on all cores, on a batch that is ready."""
    session = open_session(shipped.MODEL.read_bytes(), "cpu", shipped.MODEL, threads=cores())
    for _ in range(count // len(images)):
        session.run(None, {INPUT: images})


def filled(folder: Path, originals: Sequence[Path], count: int) -> Path:
    """`count` files, a thousand to a folder. Links cost no space, and are read like any file."""
    copies = [
        Path(shutil.copy(file, folder.with_name(f"original-{folder.name}-{n}{file.suffix}")))
        for n, file in enumerate(originals)
    ]
    for number, file in enumerate(islice(cycle(copies), count)):
        if number % 1000 == 0:
            (folder / f"box{number // 1000}").mkdir(parents=True)
        (folder / f"box{number // 1000}" / f"scan{number}{file.suffix}").hardlink_to(file)
    return folder


def array_of(digits: Pixels, count: int, path: Path) -> Path:
    np.save(path, np.resize(digits, (count, 28, 28)))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of measuring sets; docs/accuracy.md gives its layout")
    parser.add_argument("--only", choices=["memory", "files", "arrays"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    data = arguments.data
    digits = np.concatenate([np.asarray(chunk.images) for chunk in open_dataset(data / "mnist", split="test").chunks()])

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        pngs = [scratch / f"{number}.png" for number in range(2000)]
        for digit, file in zip(digits, pngs, strict=False):
            Image.fromarray(digit).save(file)

        if arguments.only in (None, "memory"):
            print("| source | MB at 100,000 | MB at 1,000,000 | growth |\n| --- | ---: | ---: | ---: |")
            makers: dict[str, Callable[[int], Path]] = {
                "array": lambda count: array_of(digits, count, scratch / "a.npy"),
                "PNG files": lambda count: filled(scratch / f"memory{count}", pngs, count),
            }
            for title, make in makers.items():
                small, large = (
                    score(make(count), "--report", str(scratch / "r.html")) for count in (100_000, 1_000_000)
                )
                print(f"| {title} | {small:.0f} | {large:.0f} | {large / small - 1:.0%} |", flush=True)

        if arguments.only == "memory":
            return
        print("| job | rival, images/s | `lenet score`, images/s | ratio (quartiles) |\n| --- | ---: | ---: | ---: |")
        jobs = {}
        if arguments.only in (None, "files"):
            real = sorted(data.glob("digits/*/*/*"))
            for title, originals in {"MNIST as PNG": pngs, "the five sets of real files, mixed": real}.items():
                folder = filled(scratch / f"speed{len(originals)}", originals, 50_000)
                jobs[f"50,000 files: {title}"] = (
                    50_000,
                    folder,
                    partial(usual_loop, data / "peer" / "mnist-8.onnx", folder),
                )
        if arguments.only in (None, "arrays"):
            bare = partial(bare_runtime, mnist.as_they_are(digits[:250])[0][:, None], 1_000_000)
            jobs["1,000,000 rows of a `.npy`"] = 1_000_000, array_of(digits, 1_000_000, scratch / "a.npy"), bare
        for title, (count, source, rival) in jobs.items():
            seconds = in_turn({"rival": rival, "ours": partial(score, source)}, arguments.rounds, warm_up=False)
            rates = " | ".join(f"{count / median(times):,.0f}" for times in seconds.values())
            print(f"| {title} | {rates} | {ratio(seconds['rival'], seconds['ours'])} |", flush=True)


if __name__ == "__main__":
    main()
