"""The images that some results were read from, and whether they are still the same."""

from dataclasses import replace
from pathlib import Path

from lenet.datasets import reopened
from lenet.datasets.base import Opening
from lenet.datasets.lookup import Lookup
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike
from lenet.files.pages import split_page
from lenet.progress import Progress
from lenet.scoring.origin import STAMPS, Origin, folder_of, is_there, read_batches


class Source:
    def __init__(self, results: Path, origin: Origin, progress: Progress) -> None:
        if origin.opening is None:
            raise InputError(f"{results} does not say where its images are; give them with --source")
        self.dataset = dataset = reopened(_what_is_left(origin.opening, results))
        if origin.hashes is not None and not set(dataset.hashes) <= set(origin.hashes):
            # Its rows may have moved up or down, and nothing would show which.
            raise DatasetError(
                f"{dataset.source} has changed since {results} was written; give a copy of it as it was with --source, "
                "or read it again with --overwrite, which keeps the corrections"
            )
        self._lookup = Lookup(dataset, progress)
        self.changed, self.touched = dict[str, None](), list[str]()
        if stamps := read_batches(folder_of(results) / STAMPS):
            names, sizes, times = (column.to_pylist() for column in stamps.columns)
            before = dict(zip(names, zip(sizes, times, strict=True), strict=True))
            for name, size, time in dataset.stamps():
                size_then, time_then = before.get(name, (size, time))
                if size_then != size:
                    self.changed[name] = None
                elif time_then != time:
                    self.touched.append(name)

    def id_of(self, name: str) -> str:
        """A file's only page has no number in the source."""
        file, page = split_page(name)
        return file if page == 1 and name not in self._lookup else name

    def __contains__(self, name: str) -> bool:
        return name in self._lookup

    def has(self, name: str) -> bool:
        """As it was read."""
        return name in self._lookup and not (self.changed and split_page(name)[0] in self.changed)

    def __getitem__(self, name: str) -> ImageLike:
        """Raises `InputError` where it is not the one that was read."""
        if (file := split_page(name)[0]) in self.changed:
            raise InputError(f"{file} has changed since it was read; read it again with --overwrite")
        return self._lookup[name]

    def digest(self, name: str) -> str:
        self[name]
        return self._lookup.digest(name)


def _what_is_left(opening: Opening, results: Path) -> Opening:
    """One page that has gone must not keep the others from review."""
    if not (left := tuple(path for path in opening.paths if is_there(path))):
        raise DatasetError(
            f"{results} was read from {opening.paths[0]}, which is not there; give its place with --source"
        )
    return replace(opening, paths=left)
