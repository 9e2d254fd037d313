"""Files that nobody sees half written, that two processes do not write at once, and that replace nothing unasked.

Whatever writes where a user tells it to calls `check_outputs` before the work, and `writing` after it.
"""

import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import BinaryIO

from lenet.errors import InputError

StrPath = str | os.PathLike[str]

_RUN_FILES = ("run.json", "weights.safetensors")


def cache_folder() -> Path:
    import platformdirs  # Triton's environment has neither this nor filelock

    return Path(os.environ.get("LENET_CACHE") or platformdirs.user_cache_path("lenet-triton")).absolute()


@contextmanager
def locked(path: Path, busy: Exception | None = None) -> Iterator[None]:
    """Hold the lock file `path`. If another process has it, raise `busy`, or without one, wait. A kill frees it."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=busy is None)
    except filelock.Timeout:
        assert busy is not None
        raise busy from None
    try:
        yield
    finally:
        lock.release()


def output_path(path: StrPath, suffixes: Iterable[str]) -> Path:
    path, suffixes = Path(path).expanduser(), tuple(suffixes)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must be a file whose name ends in {' or '.join(suffixes)}")
    return path


def followed(path: Path) -> Path:
    """Where writing to `path` ends up, past all symbolic links."""
    return Path(os.path.realpath(path))  # `resolve` raises RuntimeError for a link to itself


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = (), *, overwrite: bool) -> None:
    """Refuse outputs that would lose a file or cannot be written. `overwrite` never allows an input or a run's file."""
    outputs, inputs = list(outputs), list(inputs)
    for one, other in combinations(outputs, 2):
        if _are_one_file(one, other):
            raise InputError(f"{one} and {other} are one file; give each output its own")
    for path in outputs:
        target = followed(path)
        if any(_are_one_file(path, read) for read in inputs):
            raise InputError(f"{path} is what is being read; write to another file")
        if target.name in _RUN_FILES and all(target.with_name(name).exists() for name in _RUN_FILES):
            raise InputError(f"{path} is part of a trained run; write to another file")
        if os.path.lexists(target) and not target.is_file():
            raise InputError(f"{path} exists and is not a regular file; write to another")
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise InputError(f"cannot write {path}: {folder} is not a folder that you may write in")
    for path in outputs:
        if path.exists() and not overwrite:
            raise _already_there(path)


def _are_one_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else followed(one) == followed(other)


def _already_there(path: Path) -> InputError:
    return InputError(f"{path} already exists; choose another name, or add --overwrite (in Python, overwrite=True)")


@contextmanager
def writing(path: Path, *, overwrite: bool, drafts: Path | None = None) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `path` only if the block succeeds.

    Without `overwrite`, a file that is there by then stays, and is an `InputError`. A replaced file keeps its
    permissions, and a symbolic link stays a link to the new content. The draft lies beside the file, or in the folder
    `drafts` on the same file system.
    """
    target = followed(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = drafts if drafts and not path.is_symlink() else target.parent  # a link may lead to another file system
    draft = folder / f".{uuid.uuid4().hex[:12]}.part"
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if overwrite:
            take_permissions(draft, target)
            draft.replace(target)
        else:
            try:
                _add(draft, target)
            except FileExistsError:
                raise _already_there(path) from None
    finally:
        draft.unlink(missing_ok=True)


def replacing(path: Path, drafts: Path | None = None) -> AbstractContextManager[Path]:
    """`writing`, for files that this package keeps up itself: checkpoints, configs, a job's rows."""
    return writing(path, overwrite=True, drafts=drafts)


def _add(draft: Path, target: Path) -> None:
    """Unlike a rename, a hard link fails if the name is taken."""
    try:
        target.hardlink_to(draft)
    except OSError:  # FAT and some network shares have no links; there the name is claimed first
        target.touch(exist_ok=False)
        draft.replace(target)


def take_permissions(new: Path, old: Path) -> None:
    """Give `new` the owner, group, mode and access lists of `old`, if that exists, as far as this user may."""
    try:
        status = old.stat()
    except FileNotFoundError:
        return
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
    shutil.copystat(old, new)
    os.utime(new)
    if new.stat().st_gid != status.st_gid:  # what one group was allowed must not pass to another
        new.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def first_free(paths: Iterable[Path]) -> BinaryIO:
    """Create and open the first of `paths` that is not taken, even by a link to nothing."""
    for path in paths:
        with suppress(FileExistsError):
            return path.open("xb")
    raise _already_there(path)
