"""The memory of a process and all that it started, from Linux's /proc."""

import mmap
from pathlib import Path


def megabytes(pid: int) -> float:
    """The sum of resident sizes, which counts shared libraries once for each process; 0 for one that has ended."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = [
            int(n) for task in Path(f"/proc/{pid}/task").iterdir() for n in (task / "children").read_text().split()
        ]
    except OSError:
        return 0.0
    return pages * mmap.PAGESIZE / 1e6 + sum(map(megabytes, children))
