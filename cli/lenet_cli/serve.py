"""`lenet serve` and `lenet switch`"""

import contextlib
import signal
from pathlib import Path
from typing import Annotated

import typer

from lenet import shipped
from lenet_cli.terminal import say

Port = Annotated[int, typer.Option(min=1, max=65535, metavar="N")]


def serve(
    repository: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: the shipped one.")] = None,
    http_port: Port = 8000,
    grpc_port: Port = 8001,
    metrics_port: Port = 8002,
) -> None:
    """Run the real Triton server without Docker, on the CPU and on 127.0.0.1, until Ctrl-C."""
    from lenet_serving import server

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    ports = server.Ports(http_port, grpc_port, metrics_port)
    with contextlib.suppress(KeyboardInterrupt), server.serve(repository or shipped.REPOSITORY, ports) as running:
        say(f"Triton is ready at {running.url('grpc')} and {running.url('http')}; its log is {running.log}")
        running.wait()


def switch(
    version: Annotated[int, typer.Argument(min=1, help="An older one rolls back.")],
    repository: Annotated[Path, typer.Option(metavar="DIR")],
    name: Annotated[str, typer.Option(help="The model's name in the repository.")] = shipped.MODEL_NAME,
) -> None:
    """Make a version in a repository the live one. A server that runs on it follows within seconds."""
    import lenet_serving.switch

    say(f"version {version} of {name} is live: model {lenet_serving.switch.switch(repository, name, version)}")
