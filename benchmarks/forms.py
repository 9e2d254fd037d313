"""Forms by a template: accuracy on the tally forms, and a job's time and memory for 100 pages and for 1,000."""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.memory import megabytes
from benchmarks.timing import print_table
from lenet import Client, Status

_ILLEGIBLE = "?"


def tally_forms(client: Client, folder: Path) -> Counter[str]:
    """In the truth, X is a crossed box and _ an empty one. An illegible field is right only if it is not accepted."""
    with (folder / "truth.csv").open(encoding="utf-8", newline="") as file:
        truths = {row.pop("file"): row for row in csv.DictReader(file)}
    counts = Counter[str]()
    for page in client.extract(folder, template=folder / "template.toml"):
        for name, written in truths[page.file].items():
            field, truth = page.fields.get(name), written.lstrip("X_")
            status, is_right = (field.status, field.guess == truth) if field else (Status.REJECTED, False)
            counts.update({"fields": 1, "legible": _ILLEGIBLE not in truth, "right": is_right, status.value: 1})
            counts["wrong"] += status in (Status.OK, Status.BLANK) and not is_right
    return counts


def job(pages: list[Path], count: int, suffix: str, options: list[str]) -> tuple[float, float]:
    """The seconds of the whole command, and the most megabytes that it held."""
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "pages")).mkdir()
        for number in range(count):
            (source / f"{number:05}.jpg").symlink_to(pages[number % len(pages)].absolute())
        command = [sys.executable, "-m", "lenet_cli", "extract", str(source), "--out", f"{scratch}/out{suffix}"]
        started, most = time.monotonic(), 0.0
        with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                most = max(most, megabytes(process.pid))
                time.sleep(0.1)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return time.monotonic() - started, most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds pages/tally_forms and pages/mark_sheets")
    parser.add_argument("--jobs", nargs="*", default=[], choices=("tally_forms", "mark_sheets"), help="also time these")
    parser.add_argument("--suffix", default=".xlsx", help="of their results")
    given = parser.parse_args()
    with Client() as client:
        counts = tally_forms(client, given.data / "pages" / "tally_forms")
    row = [
        "tally_forms",
        f"{counts['right']} of {counts['legible']} ({counts['right'] / counts['legible']:.1%})",
        f"{counts['ok']} of {counts['fields']} ({counts['ok'] / counts['fields']:.1%})",
        *(str(counts[name]) for name in ("blank", "wrong")),
    ]
    print_table("Forms", ["set", "legible fields right", "ok", "blank", "wrong, and ok or blank"], [row])

    for name in given.jobs:
        rows = []
        folder = given.data / "pages" / name
        options = ["--template", str(folder / "template.toml")] * (folder / "template.toml").exists()
        for count in (100, 1000):
            seconds, most = job(sorted(folder.glob("*.jpg")), count, given.suffix, options)
            rows.append([f"{name}, {count:,}", f"{seconds:.1f}", f"{most:,.0f}"])
        print_table(f"Jobs, to {given.suffix}", ["pages", "seconds", "MB"], rows)


if __name__ == "__main__":
    main()
