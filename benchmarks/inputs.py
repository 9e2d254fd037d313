"""What the whole jobs are timed on: real files where the folder of measuring sets is given, and else composed ones."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import synthetic_page
from benchmarks.fields import GAPS, POOLED, dark_on_light, digits_of, in_a_row, labels_of
from benchmarks.load import photo_of
from lenet.arrays import Pixels
from lenet.model import shipped


@dataclass
class Inputs:
    scratch: Path
    data: Path | None

    @cached_property
    def digits(self) -> Pixels:
        """The bundled ones, [N, 28, 28]."""
        return digits_of(shipped.MNIST_SAMPLE, None)[0]

    @cached_property
    def characters(self) -> list[Path]:
        if self.data:
            return sorted(self.data.glob("digits/*/*/*"))
        return self.saved("character", (dark_on_light(digit, 4) for digit in self.digits))

    @cached_property
    def fields(self) -> list[Path]:
        if self.data:
            return [file for name in POOLED for file in list(labels_of(self.data / "fields" / name))[:100]]
        return self.saved("field", (dark_on_light(self.number(5, start), 2) for start in range(400)))

    @cached_property
    def pages(self) -> list[Path]:
        if self.data:
            return sorted(self.data.glob("pages/mark_sheets/*.jpg"))
        return self.saved("page", (synthetic_page.drawn(synthetic_page.Form(), seed).picture for seed in range(5)))

    def number(self, length: int, start: int = 0) -> Pixels:
        return in_a_row(self.digits[start : start + length], GAPS[0], np.random.default_rng(start))

    def saved(self, name: str, pictures: Iterable[Pixels]) -> list[Path]:
        files = []
        for number, picture in enumerate(pictures):
            files.append(self.scratch / f"{name}{number}.png")
            Image.fromarray(picture).save(files[-1])
        return files

    def photos(self, name: str, inks: Iterable[Pixels], size: tuple[int, int] = (4000, 3000)) -> list[Path]:
        files = []
        for number, ink in enumerate(inks):
            files.append(self.scratch / f"{name}{number}.jpg")
            files[-1].write_bytes(photo_of(np.pad(ink, ((3 * (ink.shape[1] - len(ink)) // 8,) * 2, (0, 0))), size))
        return files

    def enlarged_page(self) -> Path:
        """To 12 megapixels, with a camera's grain."""
        page = np.asarray(Image.open(self.pages[0]).convert("RGB"))
        zoom = (12e6 / page[:, :, 0].size) ** 0.5
        large = cv2.resize(page, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        grain = np.random.default_rng(0).integers(0, 8, large.shape, np.uint8)
        Image.fromarray(cv2.subtract(large, grain)).save(path := self.scratch / "large-page.jpg", quality=92)
        return path

    def folder(self, originals: Sequence[Path], count: int) -> Path:
        """`count` files, a thousand to a folder. Links cost no space, and are read like any file."""
        folder = self.scratch / f"{count} of {len(originals)}"
        folder.mkdir()
        copies = [Path(shutil.copy(file, f"{folder}-{n}{file.suffix}")) for n, file in enumerate(originals[:count])]
        for number, file in enumerate(islice(cycle(copies), count)):
            if number % 1000 == 0:
                (folder / f"box{number // 1000}").mkdir()
            (folder / f"box{number // 1000}" / f"scan{number}{file.suffix}").hardlink_to(file)
        return folder

    def array(self, count: int) -> Path:
        np.save(path := self.scratch / f"{count}.npy", np.resize(self.digits, (count, 28, 28)))
        return path
