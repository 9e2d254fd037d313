"""`lenet serve` and `lenet switch`"""

import contextlib
import signal
from pathlib import Path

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
    """Make a version in a repository the live one. A server that runs on it follows within seconds."""
    parser = Parser(switch)
    parser.add_argument("version", type=number(int, 1), metavar="VERSION", help="an older one rolls back")
    parser.add_argument("--repository", type=Path, required=True, metavar="DIR")
    parser.add_argument("--name", default=shipped.MODEL_NAME, help="the model's name in the repository")
    given = parser.parse(arguments)

    import lenet_serving.switch

    fingerprint = lenet_serving.switch.switch(given.repository, given.name, given.version)
    say(f"version {given.version} of {given.name} is live: model {fingerprint}")
    return 0
