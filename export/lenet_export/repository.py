"""Writing a Triton model repository."""

import json
import re
import shutil
import uuid
from importlib.resources import files
from pathlib import Path
from string import Template

from lenet.errors import InputError, ModelError
from lenet.files.writing import followed, locked, replacing, take_permissions
from lenet.model import probe, shipped
from lenet.model.card import DISTANCES, INPUT, ModelCard, key_for
from lenet.model.preprocessing import SIDE
from lenet.model.repository import CONFIG, GRAPH, LOCK, cards_in, read_config, versions_with_cards, with_live
from lenet.runtime.address import NAME
from lenet.runtime.embedded import open_session
from lenet_export.checks import checked_graph
from lenet_export.served import for_serving
from lenet_training.runs import Run

MAX_BATCH_SIZE = 4096  # a request costs a few milliseconds whatever its size, so bulk work wants large ones
_MAX_FIELDS = 32  # each may have 4,608 columns, and the line network takes 3 kB for a column
_LABELS = "labels.txt"


def usual_name(card: ModelCard) -> str:
    return shipped.FIELD_MODEL_NAME if card.geometry else shipped.MODEL_NAME


def export_repository(run: Run, root: Path, name: str | None = None, *, switch: bool = True) -> Path:
    """Add the run as the model's next version, unless it is the newest already, and return that version's folder.

    With `switch` it becomes the live one. Triton refuses to start over one broken version, so a version is checked
    and complete before a rename puts it in place, and is named in the config only after that.
    """
    name = usual_name(run.card) if name is None else name
    if not re.fullmatch(NAME, name, re.ASCII):
        raise InputError(f"{name!r} cannot name a model; use letters, digits, dots, dashes and underscores")
    graph, model = for_serving(checked_graph(run)), root / name
    with locked(root / LOCK):
        if model.exists() and any(model.iterdir()):
            version = _add_version(graph, run.card, model, switch)
        else:
            version = 1
            _put(model, first_version(graph, run.card, name), root)
        for endpoint, contents in endpoints(run.card, name).items():
            if not (root / endpoint).exists():
                _put(root / endpoint, contents, root)
    return model / str(version)


def first_version(graph: bytes, card: ModelCard, name: str) -> dict[str, bytes]:
    """The files of a new model, by their paths in its folder."""
    config = _filled("config.pbtxt.in", name, card) + _lines_for(1, card, graph)
    return {f"1/{GRAPH}": graph, _LABELS: _labels(card), CONFIG: config.encode()}


def endpoints(card: ModelCard, name: str) -> dict[str, dict[str, bytes]]:
    """Likewise for each of the models that take files on its behalf."""
    return {
        f"{name}_{kind}": {
            "1/model.py": f"from lenet_serving.{kind}_model import TritonPythonModel  # noqa: F401\n".encode(),
            CONFIG: _filled(f"{kind}_config.pbtxt.in", name, card).encode(),
        }
        for kind in (("image", "page") if card.geometry else ("image",))
    }


def _add_version(graph: bytes, card: ModelCard, model: Path, switch: bool) -> int:
    config = read_config(model)
    if (model / _LABELS).read_bytes().splitlines() != _labels(card).splitlines():
        raise ModelError(f"the versions of {model} share other labels than this run's; choose another --name")
    if _kind_of(card) not in map(_kind_of, cards_in(config, model).values()):
        raise ModelError(f"the versions of {model} have another preprocessing or other outputs; choose another --name")
    # A number is never used twice, even after its folder was removed: a client may remember it.
    version = max(versions_with_cards(config) | {int(path.name) for path in model.iterdir() if path.name.isdecimal()})
    newest = model / str(version) / GRAPH
    if not (newest.is_file() and newest.read_bytes() == graph):
        version += 1
        _put(model / str(version), {GRAPH: graph}, model.parent)
    if version not in versions_with_cards(config):
        config = f"{config.rstrip()}\n{_lines_for(version, card, graph)}"
    with replacing(model / CONFIG, drafts=model.parent) as draft:
        draft.write_text(with_live(config, model, version) if switch else config, encoding="utf-8")
    return version


def _kind_of(card: ModelCard) -> tuple[str, tuple[str, ...]]:
    """What the config fixes for all versions, and what a caller prepares its images for."""
    return card.preprocessing, card.outputs


def _filled(template: str, name: str, card: ModelCard) -> str:
    text = Template(files("lenet_export").joinpath(template).read_text(encoding="utf-8"))
    fields = card.geometry is not None
    dims = f"{'-1, ' * fields}{len(card.labels)}"
    distances = f'output {{ name: "{DISTANCES}" data_type: TYPE_FP32 dims: [{dims}] }}\n'
    return text.substitute(
        name=name,
        max_batch_size=_MAX_FIELDS if fields else MAX_BATCH_SIZE,
        input_shape=", ".join(map(str, card.input_shape)),
        warmup_shape=f"{card.input_shape[0]}, {SIDE}, {SIDE}",
        dims=dims,
        distances=distances * (DISTANCES in card.outputs),
        characters='output { name: "characters" data_type: TYPE_STRING dims: [1] }  # as JSON\n' * fields,
    )


def _lines_for(version: int, card: ModelCard, graph: bytes) -> str:
    values = open_session(graph, "cpu", "the exported graph").run(list(card.outputs), {INPUT: probe.probe(card)})
    response = probe.response(dict(zip(card.outputs, values, strict=True)))
    texts = {key_for(version): card.to_json(), probe.key_for(version): json.dumps(response)}
    # They are ASCII, for which JSON and protobuf's text format quote alike.
    return "".join(
        f'parameters {{ key: "{key}" value {{ string_value: {json.dumps(text)} }} }}\n' for key, text in texts.items()
    )


def _labels(card: ModelCard) -> bytes:
    return "".join(f"{label}\n" for label in card.labels).encode()


def _put(folder: Path, contents: dict[str, bytes], root: Path) -> None:
    """Make the folder under a hidden name, which Triton passes over, and rename it when it is complete."""
    target = followed(folder)
    hidden = (target.parent if folder.is_symlink() else root) / f".{uuid.uuid4().hex[:12]}.part"
    try:
        hidden.mkdir()
        take_permissions(hidden, target)  # of an empty folder that the user made for it
        for name, content in contents.items():
            with replacing(hidden / name) as draft:
                draft.write_bytes(content)
        hidden.replace(target)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
