"""Files that nobody sees half written, and that two processes do not write at once."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("LENET_CACHE") or platformdirs.user_cache_path("lenet-triton")).absolute()


@contextmanager
def locked(path: Path, busy: Exception | None = None) -> Iterator[None]:
    """Hold the lock file `path`. If another process has it, raise `busy`, or without one, wait. A kill frees it."""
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


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` only if the block succeeds.

    It lies beside `path`, or in the folder `drafts` on the same file system.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = (drafts or path.parent) / f".{uuid.uuid4().hex[:12]}.part"
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
