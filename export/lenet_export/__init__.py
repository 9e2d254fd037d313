"""From a run to standard ONNX and a Triton model repository, with proof that nothing changed on the way."""

import copy
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lenet.errors import InputError
from lenet.files.writing import StrPath, check_outputs, followed, output_path, writing
from lenet.model.repository import CONFIG, GRAPH, versions_with_cards
from lenet.progress import Progress, silent
from lenet.runtime.address import is_url
from lenet_export import parity
from lenet_export.checks import checked_graph
from lenet_export.graphs import graph_of
from lenet_export.lowering import TRANSLATIONS
from lenet_export.parity import Comparison
from lenet_export.repository import export_repository
from lenet_training.runs import Run, current, load_run

__all__ = ["TRANSLATIONS", "Comparison", "Verification", "export", "verify"]


@dataclass(frozen=True)
class Verification:
    fingerprint: str  # of the run
    comparisons: tuple[Comparison, ...]  # one for each backend, and then for each model

    @property
    def passed(self) -> bool:
        return not any(comparison.fault for comparison in self.comparisons)

    def __bool__(self) -> bool:
        return self.passed


def export(
    run: Run | StrPath,
    out: StrPath | None = None,
    *,
    repository: StrPath | None = None,
    name: str | None = None,
    switch: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write the run as the ONNX file `out`, or as a new version in a Triton `repository`; return the file or folder.

    `run` is a `Run`, its folder, or the shipped `digits` or `field`. Nothing is written unless the graph agrees with
    PyTorch, and no file is replaced without `overwrite`. In a repository the model is called `name`, and with `switch`
    the new version is set to be the live one.
    """
    if repository is not None and out is None:
        root = Path(repository).expanduser()
        return export_repository(_for_inference(run), root, name, switch=switch)
    if out is None or repository is not None:
        raise InputError("give either a file or a repository to export to")
    if name is not None or not switch:
        raise InputError("name and switch are for a repository, not for a file")
    out = output_path(out, [".onnx"])
    _check_is_no_version(out)
    check_outputs([out], overwrite=overwrite)
    graph = checked_graph(_for_inference(run))
    with writing(out, overwrite=overwrite) as draft:
        draft.write_bytes(graph)
    return out


def verify(
    run: Run | StrPath,
    models: StrPath | Iterable[StrPath] = (),
    *,
    data: StrPath | None = None,
    split: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Verification:
    """Compare every backend of this machine, and each of `models`, a file or a URL, with the run in float64.

    `data` is any dataset, in place of the bundled digits, and `split` its part, by default the test one.
    `options`, such as `headers`, go to each model's `Client`.
    """
    run = _for_inference(run)
    given = [os.fspath(model) for model in ([models] if isinstance(models, str | os.PathLike) else models)]
    targets = [model if is_url(model) else str(Path(model).expanduser()) for model in given]
    data = None if data is None else Path(data)
    found = parity.verify(run, graph_of(run), targets, data, progress, split, **options)
    # A backend that the machine lacks is no failure, but a model that was asked for and did not run is.
    comparisons = (
        replace(one, fault=one.not_run, not_run="") if one.not_run and one.backend in targets else one for one in found
    )
    return Verification(run.card.fingerprint, tuple(comparisons))


def _for_inference(run: Run | StrPath) -> Run:
    """A `Run` may have been trained further. Its network is left as it is, and new weights get a new fingerprint."""
    if not isinstance(run, Run):
        return load_run(os.fspath(run))
    network = copy.deepcopy(run.network).cpu().float().eval().requires_grad_(False)
    return current(replace(run, network=network))


def _check_is_no_version(out: Path) -> None:
    """A repository's config holds each version's card, so a server would pair the new graph with the old card."""
    target = followed(out)
    config = target.parent.parent / CONFIG
    if target.name == GRAPH and config.is_file() and versions_with_cards(config.read_text(encoding="utf-8")):
        raise InputError(f"{out} is a version in a model repository; add a new one with --repository")
