"""An unfinished job: the folder `<out>.unfinished`, with `job.json` and the rows so far.

There is a row for each image or page. Rows are in Arrow files named for their first row.
Each appears whole, by a rename, so after any kill the folder holds the first N rows exactly once.
An empty `<SHA-256>.published` stands for each output that the job has put in place, so that after a kill between them
it can tell its own files from the user's.
"""

import contextlib
import hashlib
import json
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from lenet.errors import InputError, LenetError
from lenet.files.writing import check_outputs, followed, locked, replacing, writing
from lenet.scoring.results import with_reasons
from lenet.scoring.setting import Setting, read_setting

log = logging.getLogger(__name__)

_SETTING, _LOCK, _PUBLISHED = "job.json", ".lock", ".published"
# A kill costs at most this much work.
_SAVE_SECONDS, _SAVE_ROWS = 1.0, 32_768


class Job:
    def __init__(self, folder: Path, *, overwrite: bool) -> None:
        self.folder, self._overwrite = folder, overwrite
        self.rows, self.seconds = 0, 0.0
        self.devices: set[str] = set()
        self.notes: list[str] = []
        self._saved_rows, self._saved_seconds, self._saved_at = 0, 0.0, time.monotonic()
        self._unsaved: list[pa.RecordBatch] = []

    @property
    def device(self) -> str:
        return "+".join(sorted(self.devices))

    @property
    def rate(self) -> float:
        """Rows a second."""
        return round(self.rows / max(self.seconds, 1e-9), 1)

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("*.arrow"))

    def load(self) -> None:
        """Take up the stored parts. One that is damaged or follows a gap is dropped, and its rows are made again."""
        for part in self._parts():
            try:
                with pa.OSFile(str(part)) as file:
                    table = pa.ipc.open_file(file).read_all()
                notes = json.loads(table.schema.metadata[b"lenet"])
            except (pa.ArrowException, OSError):
                table = None
            if table is None or int(part.stem) != self.rows:
                part.unlink()
                continue
            self.rows += len(table)
            self.seconds += notes["seconds"]
            self.devices.update(notes["devices"])
        self._saved_rows, self._saved_seconds = self.rows, self.seconds

    def discard(self) -> None:
        for part in self._parts():
            part.unlink()
        self.rows, self.seconds, self.devices = 0, 0.0, set()
        self._unsaved, self._saved_rows, self._saved_seconds = [], 0, 0.0

    def add(self, batch: pa.RecordBatch, device: str, seconds: float) -> None:
        self._unsaved.append(batch)
        self.rows += len(batch)
        self.seconds += seconds
        self.devices.add(device)
        if time.monotonic() - self._saved_at > _SAVE_SECONDS or self.rows - self._saved_rows >= _SAVE_ROWS:
            self.save()

    def save(self) -> None:
        if not self._unsaved:
            return
        notes = json.dumps({"seconds": self.seconds - self._saved_seconds, "devices": sorted(self.devices)})
        table = pa.Table.from_batches(self._unsaved).combine_chunks().replace_schema_metadata({"lenet": notes})
        with (
            replacing(self.folder / f"{self._saved_rows:012}.arrow") as draft,
            draft.open("wb") as file,
            pa.ipc.new_file(file, table.schema) as writer,
        ):
            writer.write_table(table)
        self._unsaved, self._saved_rows, self._saved_seconds = [], self.rows, self.seconds
        self._saved_at = time.monotonic()

    def batches(self) -> Iterator[pa.RecordBatch]:
        for part in self._parts():
            with pa.OSFile(str(part)) as file:
                yield from map(with_reasons, pa.ipc.open_file(file).read_all().replace_schema_metadata().to_batches())

    @contextlib.contextmanager
    def publishing(self, output: Path) -> Iterator[Path]:
        """Yield a draft, which becomes `output` if the block succeeds."""
        overwrite = self._overwrite or _is_published(output, self.folder)
        drafts = self.folder if output.parent == self.folder.parent else None
        with writing(output, overwrite=overwrite, drafts=drafts) as draft:
            yield draft
            _marker(draft, self.folder).touch()


def _marker(file: Path, folder: Path) -> Path:
    with file.open("rb") as content:
        return folder / f"{hashlib.file_digest(content, 'sha256').hexdigest()}{_PUBLISHED}"


def _is_published(output: Path, folder: Path) -> bool:
    """Whether the job wrote this file, and nobody has changed it since."""
    return any(folder.glob(f"*{_PUBLISHED}")) and output.is_file() and _marker(output, folder).exists()


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], folder: Path, *, overwrite: bool) -> None:
    check_outputs(outputs, inputs, overwrite=True)
    check_outputs((path for path in outputs if not _is_published(path, folder)), overwrite=overwrite)
    for path in outputs:
        if followed(path).is_relative_to(followed(folder)):
            raise InputError(f"{path} is in the job's own folder, which is removed at the end; write to another")


@contextlib.contextmanager
def open_job(
    outputs: Sequence[Path], inputs: Sequence[Path], setting: Setting, *, overwrite: bool, restart: bool
) -> Iterator[Job]:
    """The job for the first of `outputs`, with its rows so far. Its folder is removed when the block succeeds."""
    out = outputs[0]
    folder = out.with_name(f"{out.name}.unfinished")
    _check_outputs(outputs, inputs, folder, overwrite=overwrite)
    if folder.exists() and not (folder / _SETTING).exists() and any(path.name[0] != "." for path in folder.iterdir()):
        raise InputError(f"{folder} is in the way, and is not a scoring job; move it, or choose another --out")
    if out.exists():  # the rows must not be more open than the file that they are for
        folder.mkdir(0o700, exist_ok=True)
        with contextlib.suppress(PermissionError):  # FAT has no modes
            folder.chmod(folder.stat().st_mode & ~0o077)
    with locked(folder / _LOCK, LenetError(f"another process is scoring into {out}")):
        for stale in [*folder.glob(".*.part"), *(folder.glob("*.arrow") if restart else ())]:
            if stale.is_dir():
                shutil.rmtree(stale)
            else:
                stale.unlink()
        stored = read_setting(folder / _SETTING) if any(folder.glob("*.arrow")) else {}
        job = Job(folder, overwrite=overwrite)
        job.load()
        if job.rows and (cause := setting.why_outdated(stored, next(job.batches()), folder)):
            job.notes.append(f"the {job.rows:,} rows of the unfinished job were scored again: {cause}")
            log.warning("beginning again from the first row: %s", cause)
            job.discard()
        with replacing(folder / _SETTING) as draft:
            draft.write_text(setting.to_json(), encoding="utf-8")
        try:
            yield job
        except BaseException:
            with contextlib.suppress(OSError):  # the disk may be what failed
                job.save()
            if not job.rows:
                _remove(folder)
            raise
        _remove(folder)


def _remove(folder: Path) -> None:
    """The markers and rows go before the setting, so that a folder that is half removed is still known as a job."""
    for path in [*folder.glob(f"*{_PUBLISHED}"), *folder.glob("*.arrow")]:
        path.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
