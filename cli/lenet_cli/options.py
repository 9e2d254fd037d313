"""Options that several commands share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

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
Timeout = Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="How long to ride out a server's fault.")]
CaFile = Annotated[
    Path | None, typer.Option(envvar="LENET_CA_FILE", metavar="FILE", help="The authority to trust for TLS.")
]
Headers = Annotated[
    list[str] | None,
    typer.Option("--header", metavar="'NAME: VALUE'", help="For a gateway. Keep tokens in LENET_HEADERS, one a line."),
]


def connection(timeout: float, ca_file: Path | None, headers: list[str] | None) -> dict[str, Any]:
    """Those three options as arguments of `Client`."""
    lines = [line for line in (*os.environ.get("LENET_HEADERS", "").splitlines(), *(headers or ())) if line.strip()]
    if not all(":" in line for line in lines):
        raise typer.BadParameter("a header is written NAME: VALUE")
    pairs = (line.split(":", 1) for line in lines)
    return {"timeout": timeout, "ca_file": ca_file, "headers": {name.strip(): value.strip() for name, value in pairs}}
