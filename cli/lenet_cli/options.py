"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


Device = Annotated[DeviceName, typer.Option(help="`auto` takes CUDA where it works; `cuda` fails where it does not.")]
Model = Annotated[
    str | None,
    typer.Option(
        envvar="LENET_MODEL",
        metavar="TARGET",
        help="An .onnx file, or grpc://host:8001[/name[/version]] (also grpcs, http, https). Default: the shipped one.",
    ),
]
MinConfidence = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Less sure answers go to review. Higher: fewer errors and fewer answers."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
RunFolder = Annotated[Path | None, typer.Argument(metavar="[RUN]", help="A run folder. Default: the shipped run.")]
