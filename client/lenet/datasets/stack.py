"""A stack of pages: all those of some files, folders and archives, one to a chunk."""

import glob
import hashlib
import os
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from lenet.datasets.base import ZIP_DAMAGE, Chunk, Dataset, Opening, Stamp, reading, start_of
from lenet.datasets.image_files import Folder, Glob, ImageFiles, OneFile, Tar, Zip, fixed_folder, id_of
from lenet.datasets.prepared import Preparing, Ready, prepared_chunks
from lenet.errors import DatasetError, InputError
from lenet.files.images import ImageLike, Named
from lenet.files.pages import pages_of
from lenet.files.writing import StrPath

Sources = ImageLike | Iterable[ImageLike]


class Stack(Dataset):
    """Ids are relative to the folder that holds all the sources; those in a lone archive, to that."""

    ids_are_names = holds_files = True

    def __init__(self, sources: Sequence[StrPath]) -> None:
        if not sources:
            raise DatasetError("there are no pages; give a file, a folder or an archive")
        paths = dict.fromkeys(Path(os.path.abspath(Path(source).expanduser())) for source in sources)  # noqa: PTH100 - it also drops `..`
        self._paths, self.opening, count = list(paths), Opening(tuple(paths), is_stack=True), 0
        self._identity, self._files, roots = hashlib.sha256(), list[Path](), []
        self._open: dict[Path, Dataset] = {}
        for path in paths:
            part = _opened(path)
            self._identity.update(os.fsencode(path.name) + part.identity().encode())
            self._files += part.files() or [path] * path.is_file()
            count += part.count
            self.notes += part.notes
            roots.append(part.source)
            if not isinstance(part, OneFile):  # of which a shell's wildcard may give thousands
                self._open[path] = part
        self.source, self.count = Path(os.path.commonpath(roots)), count
        self.name = (self._paths[0] if len(paths) == 1 else self.source).name

    def _parts(self) -> Iterator[tuple[bytes, Dataset]]:
        """Each with what goes before its ids."""
        for path in self._paths:
            part = self._open.get(path) or OneFile(path)
            folder = os.fsencode(part.source.relative_to(self.source).as_posix())
            yield b"" if folder == b"." else folder + b"/", part

    def chunks(self) -> Iterator[Chunk]:
        for folder, part in self._parts():
            for chunk in part.chunks():
                for row, name in enumerate(chunk.ids):
                    yield Chunk([id_of(folder) + name], chunk.images[row : row + 1], None)

    @cached_property
    def hashes(self) -> list[str]:
        return [digest for part in self._open.values() for digest in part.hashes]

    def stamps(self) -> Iterator[Stamp]:
        return ((folder + name, size, time) for folder, part in self._parts() for name, size, time in part.stamps())

    def files(self) -> list[Path]:
        return self._files

    def identity(self) -> str:
        return self._identity.hexdigest()


def root_of(paths: Sequence[Path]) -> Path:
    """The folder that the ids of loose files start from, without listing any. A path that has gone was a file."""

    def own(path: Path) -> Path:
        if path.is_dir():
            return path
        return path.parent if path.exists() or not glob.has_magic(str(path)) else fixed_folder(path)

    return Path(os.path.commonpath(list(map(own, paths))))


def _opened(path: Path) -> ImageFiles:
    """Without the splits and labels of a dataset: every page counts."""
    part: ImageFiles
    if path.is_dir():
        part = Folder(path)
    elif not path.is_file() and glob.has_magic(str(path)):
        part = Glob(path)
    elif not path.is_file():
        raise DatasetError(f"cannot read {path}: {'it is not a regular file' if path.exists() else 'no such file'}")
    elif start_of(path).startswith(b"PK"):
        with reading(path, *ZIP_DAMAGE), zipfile.ZipFile(path) as archive:
            part = Zip(path, archive)
    else:
        part = Tar(path) if tarfile.is_tarfile(path) else OneFile(path)
    if not part.count:
        raise DatasetError("; ".join([f"{path} holds no pages", *part.notes]))
    return part


def prepared_pages(sources: Sources, preparer: Preparing[Ready], most_cores: int | None) -> Iterator[tuple[str, Ready]]:
    """Each page's id, and the page prepared. What is in memory is named by its place among the sources, from 0.

    Only files that are all known beforehand go to other processes. A stream may remove or reuse what it has given.
    """
    is_one = isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview | dict | Named)
    is_one = is_one or hasattr(sources, "read") or hasattr(sources, "__array__") or not isinstance(sources, Iterable)
    given: Iterable[ImageLike] = [sources] if is_one else sources  # type: ignore[assignment,list-item]
    if isinstance(given, Sequence) and given and all(isinstance(one, str | os.PathLike) for one in given):
        chunks = prepared_chunks(Stack(given), preparer, most_cores=most_cores, may_be_short=True)
        return ((chunk.ids[0], page) for chunk, page in chunks)
    pages = (page for number, source in enumerate(given) for page in _pages_in_one(source, str(number)))
    return ((name, preparer.prepare([image])) for name, image in pages)


def _pages_in_one(source: ImageLike, name: str) -> Iterable[tuple[str, ImageLike | InputError]]:
    if isinstance(source, str | os.PathLike):  # from a stream of paths, whose common folder cannot be known
        stack = Stack([source])
        return (((stack.source / page.ids[0]).as_posix(), page.images[0]) for page in stack.chunks())
    content = source.read() if hasattr(source, "read") else source
    if isinstance(content, bytes | bytearray | memoryview):
        return ((page.name, page) for page in pages_of(Named(bytes(content), name)))
    return [(name, source)]
