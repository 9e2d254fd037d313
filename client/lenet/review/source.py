"""The images that some results were read from, and whether they are still the same."""

import hashlib
import os
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from lenet.datasets import Dataset, reopened
from lenet.datasets.base import file_hash, reading
from lenet.datasets.image_files import id_of
from lenet.datasets.lookup import Lookup
from lenet.datasets.stack import root_of
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike, Named, decode
from lenet.files.pages import page_name, split_page
from lenet.progress import Progress
from lenet.scoring.origin import STAMPS, Origin, folder_of, is_there, read_batches

FIRST_PAGE = page_name("", 1)


class Source:
    """Images that are files of their own are found by the job's list of them, which is far quicker than listing a
    folder again. No other file is ever opened, whatever the results name.
    """

    def __init__(self, results: Path, origin: Origin, progress: Progress) -> None:
        if (opening := origin.opening) is None:
            raise InputError(f"{results} does not say where its images are; give them with --source")
        if len(opening.paths) > 1 and not opening.is_stack:
            raise InputError(f"{results} is of `score`, which reads one source; put a pattern of names in quotes")
        # One page that has gone must not keep the others from review.
        self.opening = replace(opening, paths=tuple(filter(is_there, opening.paths)))
        if not self.opening.paths:
            where = f"{opening.paths[0]}, which is not there"
            raise DatasetError(f"{results} was read from {where}; give its place with --source")
        self.place = opening.paths[0] if len(opening.paths) == 1 else root_of(opening.paths)
        self._lookup: Lookup | None = None
        if origin.hashes != () and self.dataset.hashes:
            if origin.hashes and not set(self.dataset.hashes) <= set(origin.hashes):
                # Its rows may have moved up or down, and nothing would show which.
                raise DatasetError(
                    f"{self.place} has changed since {results} was written; give a copy of it as it was with "
                    "--source, or read it again with --overwrite, which keeps the corrections"
                )
            self._lookup = Lookup(self.dataset, progress)
        self._root = os.fsencode(root_of(opening.paths)) + os.fsencode(os.sep)
        self._files, self.changed, self.touched = dict[str, bytes](), dict[str, None](), list[str]()
        stored = None if origin.hashes is None else read_batches(folder_of(results) / STAMPS)
        stamps = zip(*(column.to_pylist() for column in stored.columns), strict=True) if stored else None
        for path, size, time in stamps or (() if origin.hashes == () else self.dataset.stamps()):
            self._check(path, size, time)
        self._file_hash = lru_cache(64)(lambda path, stamp: file_hash(Path(path)))  # a PDF has many pages

    def _check(self, path: bytes, size: int, time: int) -> None:
        try:
            status = os.stat(self._root + path)  # noqa: PTH116 - a Path for each of a million files is slow
        except OSError:
            return
        self._files[name := id_of(path)] = path
        if status.st_size != size:
            self.changed[name] = None
        elif status.st_mtime_ns != time:
            self.touched.append(name)

    @cached_property
    def dataset(self) -> Dataset:
        return reopened(self.opening)

    @property
    def ids_are_names(self) -> bool:
        return self._lookup is None or self.dataset.ids_are_names

    def _file_of(self, name: str) -> str:
        return name if name in self._files else split_page(name)[0]

    def __contains__(self, name: str) -> bool:
        return self._file_of(name) in self._files or self._packed(name) is not None

    def _packed(self, name: str) -> str | None:
        """Its id in an archive or a table, where a file's only page has no number."""
        names = (name, name.removesuffix(FIRST_PAGE))
        return next((one for one in names if one in self._lookup), None) if self._lookup else None

    def has_changed(self, name: str) -> bool:
        return self._file_of(name) in self.changed

    def __getitem__(self, name: str) -> ImageLike:
        """Raises `InputError` where it is not the one that was read."""
        if (file := self._file_of(name)) in self.changed:
            raise InputError(f"{file} has changed since it was read; read it again with --overwrite")
        if file in self._files:
            path, page = os.fsdecode(self._root + self._files[file]), None if file == name else split_page(name)[1]
            return Named(path, name, bool(self.opening.transposed), page)
        if self._lookup and (packed := self._packed(name)) is not None:
            return self._lookup[packed]
        raise InputError(f"{file} is no longer in {self.place}")

    def digest(self, name: str) -> str:
        """The same for the same picture, wherever it is: of its file if it has one, and else of its pixels."""
        image = self[name]
        if not isinstance(image, Named) or image.is_torn_out:  # tearing out gives other bytes each time
            pixels = decode(image)
            return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        if isinstance(image.content, bytes):
            return hashlib.sha256(image.content).hexdigest()
        with reading(name):
            status = Path(image.content).stat()
        return self._file_hash(image.content, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
