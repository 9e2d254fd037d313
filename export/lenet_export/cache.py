"""The ONNX file behind `Client(run_folder)`, which looks this module up by name so as not to import it."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from lenet.files.writing import cache_folder, replacing
from lenet_export.checks import checked_graph
from lenet_training.runs import RECORD, load_run


def exported(folder: Path) -> Path:
    """Exporting takes seconds, so the file is kept. A run's record holds the hash of its weights."""
    run = load_run(folder)
    digest = hashlib.sha256((folder / RECORD).read_bytes() + version("lenet-triton").encode()).hexdigest()
    if not (path := cache_folder() / "graphs" / f"{digest[:32]}.onnx").is_file():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # the run may be private
        graph = checked_graph(run)
        with replacing(path) as draft:
            draft.write_bytes(graph)
    return path
