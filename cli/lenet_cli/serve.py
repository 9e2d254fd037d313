"""`lenet serve` and `lenet switch`"""

import contextlib
import signal
from pathlib import Path
from typing import Any

from lenet.model import shipped
from lenet_cli.options import Parser, number
from lenet_cli.terminal import say


def serve(arguments: list[str]) -> int:
    """Run the real Triton server without Docker, on the CPU and on 127.0.0.1, until Ctrl-C."""
    parser = Parser(serve)
    parser.add_argument(
        "--repository", type=Path, default=shipped.REPOSITORY, metavar="DIR", help="default: the shipped one"
    )
    for name, port in (("http", 8000), ("grpc", 8001), ("metrics", 8002)):
        parser.add_argument(
            f"--{name}-port", type=number(int, 1, 65535), default=port, metavar="N", help=f"default: {port}"
        )
    given = parser.parse(arguments)

    from lenet_serving import server

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    ports = server.Ports(given.http_port, given.grpc_port, given.metrics_port)
    with contextlib.suppress(KeyboardInterrupt), server.serve(given.repository, ports) as running:
        say(f"Triton is ready at {running.url('grpc')} and {running.url('http')}; its log is {running.log}")
        running.wait()
    return 0


def switch(arguments: list[str]) -> int:
    """Set which version of a model a repository serves. A server that runs on it follows within seconds."""
    parser = Parser(switch)
    parser.add_argument("version", type=number(int, 1), metavar="VERSION", help="an older one rolls back")
    parser.add_argument("--repository", type=Path, required=True, metavar="DIR")
    parser.add_argument("--name", default=shipped.MODEL_NAME, help="the model's name in the repository")
    parser.add_wait()
    given = parser.parse(arguments)

    import lenet_serving.switch

    connection = parser.connection(given)
    lenet_serving.switch.addresses_of(given.wait, given.name)  # a wrong URL is refused before anything changes
    fingerprint = lenet_serving.switch.switch(given.repository, given.name, given.version)
    announce(given.repository / given.name, given.version, fingerprint, given.wait, connection)
    return 0


def announce(model: Path, version: int, fingerprint: str, servers: list[str], connection: dict[str, Any]) -> None:
    """Say what a switch has changed. Only a server's own answer shows that the version is live."""
    from lenet_serving.switch import wait_for

    say(f"{model} is now set to version {version}, model {fingerprint}")
    if servers:
        wait_for(servers, model.name, version, fingerprint, **connection)
        say(f"version {version} of {model.name} is live on {', '.join(servers)}")
    else:
        say("no server was asked; one that runs on this repository follows within seconds, and --wait URL waits for it")
