"""Files of images or of pages: in folders, named by a glob, or in a zip or tar archive."""

import glob
import hashlib
import io
import os
import re
import stat
import tarfile
import zipfile
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, starmap, takewhile
from pathlib import Path, PurePosixPath
from typing import IO

from lenet.datasets.base import FILE_BYTES, FILE_ROWS, ZIP_DAMAGE, Chunk, Dataset, Stamp, as_text, reading
from lenet.datasets.index import scratch_database
from lenet.errors import InputError, one_line
from lenet.files.images import ImageLike, Named
from lenet.files.pages import count_pages, page_name, torn_out

# A file with one of these names gets a row even if it cannot be read: a scan saved as SVG must not just be missing.
IMAGE_NAME = re.compile(r"\.(png|jpe?g|jpe|jfif|tiff?|webp|bmp|gif|hei[cf]|avif|p[bgpn]m|jp2|pdf|svg|dng)$", re.I)
IMAGE_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|....ftyp(hei|mif1|avif)|%PDF-", re.S
)
_ONE_PAGE = re.compile(r"\.(png|jpe?g|webp|bmp|gif|hei[cf]|p[bgpn]m)$", re.I)  # not worth opening to count them
_OURS = r"[^/]*\.(unfinished|(csv|xlsx|jsonl|ndjson|parquet)\.review)"
_LITTER = re.compile(rf"(^|/)(\.[^./]|(__macosx|thumbs\.db|desktop\.ini|@eadir|{_OURS})(/|$))", re.I)
_SEEN = ".seen.png"  # what `--debug` writes
_CLASS_FILE, _LONGEST_CLASS = ".cls", 256  # WebDataset's label, beside the image of the same name
LABEL_TABLE = re.compile(r"(^|/)(labels|metadata|_classes)\.(csv|tsv|xlsx|xls|ods|jsonl|parquet)$", re.I)
_PAGE_BYTES = FILE_BYTES // 8  # what a page counts for in a chunk, whatever the size of its file
MAX_MEMBER_BYTES = 1 << 30  # of one image in an archive, which has to be held whole


_Row = tuple[bytes, int, int, int]  # a file's name, its size, a number that changes with it, and a page


def _is_litter(name: str) -> bool:
    """What operating systems and tools leave behind: `.DS_Store`, `._seven.png`, a scoring job's folder and so on."""
    return bool(_LITTER.search(name))


def _as_text(name: str) -> str:
    """A name that is not UTF-8 keeps its bytes visible, as \\xe9."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def id_of(name: bytes, page: int = 0) -> str:
    file = name.decode(errors="backslashreplace")
    return page_name(file, page) if page else file


def _sample_of(name: str) -> bytes:
    """In WebDataset, files belong together if their names agree up to the first dot."""
    folder, _, file = name.rpartition("/")
    return f"{folder}/{file.partition('.')[0]}".encode()


class ImageFiles(Dataset):
    """Lists the images when it is made, and reads them later."""

    ids_are_names = holds_files = True
    count: int

    def __init__(self, source: Path) -> None:
        self.source = source
        self._index = scratch_database(
            self,
            # A row for each page, whose number is 0 if it is its file's only one.
            "CREATE TABLE images (name BLOB, size INTEGER, stamp INTEGER, page INTEGER);"
            "CREATE TABLE others (name BLOB); CREATE TABLE left_out (name BLOB, page INTEGER);"
            "CREATE TABLE classes (sample BLOB PRIMARY KEY, label TEXT) WITHOUT ROWID",
        )
        self._seen, self.has_class_files = 0, False
        with reading(source, *ZIP_DAMAGE, tarfile.TarError):
            self._index.executemany("INSERT INTO images VALUES (?, ?, ?, ?)", self._listing())
        self._index.execute("CREATE INDEX by_name ON images (name, stamp, page)")
        (self.count,) = self._index.execute("SELECT count(*) FROM images").fetchone()
        if self._index.execute("SELECT 1 FROM images WHERE page").fetchone():
            self.part = "by pages"
        others = (name for name in self.others() if not LABEL_TABLE.search(name))
        if example := next(others, None):
            self.notes += (
                f"files passed over as not images: {1 + sum(1 for _ in others):,}, such as {_as_text(example)}",
            )
        if self._seen:
            self.notes += (f"pictures from --debug passed over: {self._seen:,}",)

    @abstractmethod
    def _listing(self) -> Iterator[_Row]:
        """What `_pages` gives for each file."""

    @abstractmethod
    def _images(self) -> Iterator[tuple[str, int, ImageLike | InputError]]:
        """Each image's id, size and content."""

    def _pages(self, name: str, size: int, stamp: int, opened: Callable[[], IO[bytes]]) -> Iterator[_Row]:
        """None, if the file is no image."""
        if not self._is_image(name, opened):
            return
        count = 1
        if not _ONE_PAGE.search(name):
            with suppress(Exception), opened() as file:  # the error comes when it is read
                count = self._count_pages(file, size)
        for page in range(1, count + 1) if count > 1 else [0]:
            yield os.fsencode(name), size, stamp, page

    def _count_pages(self, file: IO[bytes], size: int) -> int:
        return count_pages(file)

    def _is_image(self, name: str, opened: Callable[[], IO[bytes]]) -> bool:
        if _is_litter(name):
            return False
        if name.lower().endswith(_SEEN):
            self._seen += 1
            return False
        if IMAGE_NAME.search(name):
            return True
        try:
            with opened() as file:
                if name.lower().endswith(_CLASS_FILE):
                    row = _sample_of(_as_text(name)), as_text(file.read(_LONGEST_CLASS))
                    self._index.execute("INSERT OR REPLACE INTO classes VALUES (?, ?)", row)
                    self.has_class_files = True
                    return False
                if IMAGE_START.match(file.read(16)):
                    return True
        except (OSError, RuntimeError):  # no permission, or encrypted
            pass
        self._index.execute("INSERT INTO others VALUES (?)", (os.fsencode(name),))
        return False

    def others(self) -> Iterator[str]:
        """The files that are no images, by name."""
        return (os.fsdecode(name) for (name,) in self._index.execute("SELECT name FROM others ORDER BY name"))

    def left_out(self) -> Iterator[str]:
        return starmap(id_of, self._index.execute("SELECT name, page FROM left_out"))

    def has_any_in(self, folder: str) -> bool:
        bounds = os.fsencode(f"{folder}/"), os.fsencode(f"{folder}0")  # "0" is the character after "/"
        return bool(self._index.execute("SELECT 1 FROM images WHERE name > ? AND name < ?", bounds).fetchone())

    def class_of(self, name: str) -> str:
        """What the image's `.cls` file says."""
        found = self._index.execute("SELECT label FROM classes WHERE sample = ?", (_sample_of(name),)).fetchone()
        return str(found[0]) if found else ""

    def keep(self, is_wanted: Callable[[str], bool]) -> None:
        """Leave out the other images."""
        rows = self._index.execute("SELECT rowid, name, page FROM images")
        unwanted = array("q", (row for row, name, page in rows if not is_wanted(id_of(name, page))))
        self._index.executemany("INSERT INTO left_out SELECT name, page FROM images WHERE rowid = ?", zip(unwanted))
        self._index.executemany("DELETE FROM images WHERE rowid = ?", zip(unwanted))
        self.count -= len(unwanted)
        if unwanted:  # an archive's content no longer says what is read
            self.part = self._listing_hash()

    def _listing_hash(self) -> str:
        digest = hashlib.sha256()
        for name, size, stamp, page in self._rows():
            digest.update(b"%b\0%d %d\0" % (name, size, stamp) + (b"%d\0" % page if page else b""))
        return digest.hexdigest()

    def _rows(self) -> Iterator[_Row]:
        return self._index.execute("SELECT * FROM images ORDER BY name, stamp, page")

    def ids(self) -> Iterator[str]:
        return (id_of(name, page) for name, _, _, page in self._rows())

    def chunks(self) -> Iterator[Chunk]:
        ids: list[str] = []
        images: list[ImageLike | InputError] = []
        held = 0
        for name, size, image in self._images():
            ids.append(name)
            images.append(image)
            held += size
            if len(ids) == FILE_ROWS or held > FILE_BYTES:
                yield Chunk(ids, images, None)
                ids, images, held = [], [], 0
        if ids:
            yield Chunk(ids, images, None)


class Folder(ImageFiles):
    """All images under a folder, by name. Links are followed, but not round in a circle."""

    def _paths(self) -> Iterator[str]:
        def walk(prefix: str, above: frozenset[str]) -> Iterator[str]:
            with os.scandir(self.source / prefix) as entries:
                for entry in entries:
                    if not entry.is_dir():
                        yield prefix + entry.name
                    elif not _is_litter(entry.name) and (real := os.path.realpath(entry)) not in above:
                        yield from walk(f"{prefix}{entry.name}/", above | {real})

        return walk("", frozenset([os.path.realpath(self.source)]))

    def _listing(self) -> Iterator[_Row]:
        root = f"{self.source}{os.sep}"  # a Path for each of a million files is slow
        for name in self._paths():
            path = root + name
            try:
                status = os.stat(path)  # noqa: PTH116
            except OSError:  # a broken link, which gets its error when it is read
                size, stamp, is_file = 0, 0, True
            else:
                size, stamp, is_file = status.st_size, status.st_mtime_ns, stat.S_ISREG(status.st_mode)
            if is_file:
                yield from self._pages(name, size, stamp, partial(io.FileIO, path))

    def _images(self) -> Iterator[tuple[str, int, ImageLike | InputError]]:
        root = f"{self.source.absolute()}{os.sep}"
        for raw, size, _, page in self._rows():
            name = id_of(raw, page)
            yield name, _PAGE_BYTES if page else size, Named(root + os.fsdecode(raw), name, page=page or None)

    def files(self) -> list[Path]:
        return []

    def stamps(self) -> Iterator[Stamp]:
        return self._index.execute("SELECT name, size, stamp FROM images WHERE page <= 1")

    def identity(self) -> str:
        """Of the names, sizes and times of change: reading every file twice would double the job."""
        return self._listing_hash()


def fixed_folder(pattern: Path) -> Path:
    return Path(*takewhile(lambda part: not glob.has_magic(part), pattern.parts))


class Glob(Folder):
    """The images that a pattern names. Ids are relative to the last folder before its first wildcard."""

    def __init__(self, pattern: Path) -> None:
        folder = fixed_folder(pattern)
        self._pattern = str(pattern.relative_to(folder))
        super().__init__(folder)

    def _paths(self) -> Iterator[str]:
        names = glob.iglob(self._pattern, root_dir=self.source, recursive=True)  # noqa: PTH207 - its ** follows links
        return (name.replace(os.sep, "/") for name in names)


class OneFile(Folder):
    """The pages of one file, whatever its name."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        super().__init__(path.parent)

    def _paths(self) -> Iterator[str]:
        yield self._name

    def _is_image(self, name: str, opened: Callable[[], IO[bytes]]) -> bool:
        return True


def _member_name(name: str) -> str:
    """Archives made on Windows part folders with backslashes, and `tar` starts names with `./`."""
    return str(PurePosixPath(name.replace("\\", "/"))).lstrip("/")


class _Archive(ImageFiles):
    """Nothing is unpacked to disk."""

    def _count_pages(self, file: IO[bytes], size: int) -> int:
        """From a copy: going back in a compressed member means unpacking it again."""
        return count_pages(io.BytesIO(file.read())) if size <= MAX_MEMBER_BYTES else 1

    def _members(self, order: str) -> Iterator[tuple[bytes, int, int, list[int]]]:
        """Each one's name, size, place in the archive, and pages."""
        rows = self._index.execute(f"SELECT * FROM images ORDER BY {order}")
        for (name, size, number), pages in groupby(rows, lambda row: row[:3]):
            yield name, size, number, [row[3] for row in pages]


def _unpacked(
    name: bytes, size: int, pages: list[int], read: Callable[[], bytes | InputError]
) -> Iterator[tuple[str, int, ImageLike | InputError]]:
    file = id_of(name)
    too_large = InputError(f"{file} is over {MAX_MEMBER_BYTES >> 30} GiB; scale it down")
    content = too_large if size > MAX_MEMBER_BYTES else read()
    for page in pages:
        if isinstance(content, InputError):
            yield id_of(name, page), 0, content
        elif page:
            yield id_of(name, page), _PAGE_BYTES, torn_out(Named(content, file), page)
        else:
            yield file, size, Named(content, file)


class Zip(_Archive):
    """By name, as for a folder."""

    def __init__(self, source: Path, archive: zipfile.ZipFile) -> None:
        self._directory = archive.infolist()
        self._archive = archive
        super().__init__(source)
        del self._archive

    def _listing(self) -> Iterator[_Row]:
        for number, member in enumerate(self._directory):
            name = member.filename
            if not member.flag_bits & 0x800 and not name.isascii():
                # macOS and Info-ZIP write UTF-8 without the flag that says so.
                name = os.fsdecode(name.encode("cp437"))
            if not member.is_dir():
                yield from self._pages(
                    _member_name(name), member.file_size, number, partial(self._archive.open, member)
                )

    def _images(self) -> Iterator[tuple[str, int, ImageLike | InputError]]:
        self._directory = []  # it is large, and is about to be read again
        with reading(self.source, *ZIP_DAMAGE), zipfile.ZipFile(self.source) as archive:
            members = archive.infolist()
            for name, size, number, pages in self._members("name, stamp, page"):
                yield from _unpacked(name, size, pages, partial(_unzipped, archive, members[number], name))


def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: bytes) -> bytes | InputError:
    try:
        return archive.read(member)
    except Exception as error:  # each method of compression has errors of its own
        return InputError(f"cannot unpack {id_of(name)}: {one_line(error)}")


class Tar(_Archive):
    """In the archive's own order, since a compressed one can only be read from its start."""

    def __init__(self, source: Path, shards: Sequence[str] = ()) -> None:
        """With `shards`, the source is the folder of those archives, and each id starts with its archive's name."""
        self._paths = {f"{name}/": source / name for name in shards} or {"": source}
        super().__init__(source)

    def files(self) -> list[Path]:
        return list(self._paths.values())

    def _files(self) -> Iterator[tuple[str, tarfile.TarFile, tarfile.TarInfo]]:
        for prefix, path in self._paths.items():
            with reading(path, tarfile.TarError), tarfile.open(path) as archive:
                while member := archive.next():
                    if member.isfile() or member.islnk() or member.issym():
                        yield prefix + _member_name(member.name), archive, member
                    archive.members.clear()  # type: ignore[attr-defined]  # or it would keep them all
                # A tar that is cut between two members looks whole to `tarfile`, but lacks its closing zeros.
                assert archive.fileobj is not None
                if not (end := archive.fileobj.read(tarfile.BLOCKSIZE)):
                    raise EOFError("it lacks its end")
                if any(end):  # `tarfile` also stops without a word at a damaged header
                    raise tarfile.ReadError("a member's header is damaged")
                while archive.fileobj.read(1 << 20):  # on to the checksum, if it is compressed
                    pass

    def _listing(self) -> Iterator[_Row]:
        for number, (name, archive, member) in enumerate(self._files()):
            yield from self._pages(name, member.size, number, partial(_opened, archive, member))

    def _images(self) -> Iterator[tuple[str, int, ImageLike | InputError]]:
        with reading(self.source, tarfile.TarError):
            files = enumerate(self._files())
            for raw, size, wanted, pages in self._members("rowid"):
                name, archive, member = next(found for number, found in files if number == wanted)
                if member.isfile():
                    yield from _unpacked(raw, size, pages, _opened(archive, member).read)
                else:
                    cause = "is a link; make the archive with tar --dereference --hard-dereference"
                    yield _as_text(name), 0, InputError(f"{_as_text(name)} {cause}")


def _opened(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    file = archive.extractfile(member) if member.isfile() else None
    if file is None:
        raise OSError("a link")
    return file
