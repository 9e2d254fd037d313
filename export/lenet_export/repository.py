"""Writing a Triton model repository."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from string import Template

from lenet import shipped
from lenet.backends.address import NAME
from lenet.card import KEY, ModelCard, key_for
from lenet.errors import InputError, ModelError
from lenet.files import locked, replacing
from lenet_export.export import checked_graph
from lenet_training.runs import Run

MAX_BATCH_SIZE = 1024
_CONFIG, _LABELS, _GRAPH = "config.pbtxt", "labels.txt", "model.onnx"


def export_repository(run: Run, repository: Path, name: str = shipped.MODEL_NAME) -> Path:
    """Add the run as the model's next version, unless it is the newest already, and return that version's folder.

    Triton refuses to start over one broken version, so a version is complete before a rename puts it in place.
    """
    if not re.fullmatch(NAME, name, re.ASCII):
        raise InputError(f"{name!r} cannot name a model; use letters, digits, dots, dashes and underscores")
    graph, model = checked_graph(run), repository / name
    with locked(repository / ".lock"):
        if not model.exists() or not any(model.iterdir()):
            with _new_folder(model) as draft:
                (draft / "1").mkdir()
                _write(draft / "1" / _GRAPH, graph)
                _write(draft / _LABELS, _labels(run.card))
                _write(draft / _CONFIG, (_config(name, run.card) + _card_line(1, run.card)).encode())
            return model / "1"

        config = (model / _CONFIG).read_text(encoding="utf-8") if (model / _CONFIG).is_file() else ""
        if KEY not in config:
            raise ModelError(f"{model} was not made by `lenet export`; choose another --name or repository")
        if (model / _LABELS).read_bytes().splitlines() != _labels(run.card).splitlines():
            raise ModelError(f"the versions of {model} share other labels than this run's; choose another --name")
        present = [int(folder.name) for folder in model.iterdir() if folder.name.isdecimal()]
        newest = model / str(max(present, default=0))
        if (newest / _GRAPH).is_file() and (newest / _GRAPH).read_bytes() == graph:
            return newest
        # A number is never used twice, even after its folder was removed: a client may remember it.
        version = 1 + max(*present, *map(int, re.findall(rf'"{re.escape(KEY)}\.(\d+)"', config)), 0)
        _write(model / _CONFIG, f"{config.rstrip()}\n{_card_line(version, run.card)}".encode())
        with _new_folder(model / str(version)) as draft:
            _write(draft / _GRAPH, graph)
        return model / str(version)


def _config(name: str, card: ModelCard) -> str:
    template = Template(files("lenet_export").joinpath("config.pbtxt.in").read_text(encoding="utf-8"))
    shape = ", ".join(map(str, card.input_shape))
    return template.substitute(name=name, max_batch_size=MAX_BATCH_SIZE, input_shape=shape, classes=len(card.labels))


def _card_line(version: int, card: ModelCard) -> str:
    # The card is ASCII, for which JSON and protobuf's text format quote alike.
    return f'parameters {{ key: "{key_for(version)}" value {{ string_value: {json.dumps(card.to_json())} }} }}\n'


def _labels(card: ModelCard) -> bytes:
    return "".join(f"{label}\n" for label in card.labels).encode()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def _new_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder, which Triton passes over, and rename it to `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    draft.mkdir()
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
