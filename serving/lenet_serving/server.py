"""Starting Triton, knowing when it is ready, and leaving nothing behind."""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from lenet.errors import DeviceError, ModelError, ServerError
from lenet.files.writing import cache_folder
from lenet.model import shipped
from lenet_serving import launch
from lenet_serving.environment import ensure_environment

# This binary predates the security fixes of Triton 25.07, so there is no option to listen anywhere else.
HOST = "127.0.0.1"
_START_SECONDS, _STOP_SECONDS = 120, 10
_ERROR = re.compile(r"^(?:E\d{4} [^\]]*\] |error: |.*: error while )(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Ports:
    http: int = 8000
    grpc: int = 8001
    metrics: int = 8002

    @classmethod
    def any_free(cls) -> "Ports":
        with contextlib.ExitStack() as held:
            return cls(*(held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(3)))

    def url(self, scheme: str) -> str:
        return f"{scheme}://{HOST}:{self.grpc if scheme == 'grpc' else self.http}"

    def check_free(self) -> None:
        if len({self.http, self.grpc, self.metrics}) < 3:
            raise ServerError("the HTTP, gRPC and metrics ports must differ")
        for name, port in asdict(self).items():
            try:
                socket.create_server((HOST, port)).close()
            except OSError as error:
                cause = os.strerror(error.errno or 0).lower()
                raise ServerError(f"cannot use port {port} ({cause}); choose another with --{name}-port") from error


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    ports: Ports
    log: Path

    def url(self, scheme: str) -> str:
        return self.ports.url(scheme)

    def is_ready(self) -> bool:
        """The metrics' port opens last, after Triton has begun to say that it is ready."""
        return _answers(self.ports.http, "/v2/health/ready") and _answers(self.ports.metrics, "/metrics")

    def failure(self, what: str) -> ServerError:
        """The first error in Triton's log is the cause, but for its complaint that there is no CUDA driver."""
        errors = _ERROR.findall(self.log.read_text(encoding="utf-8", errors="replace"))
        causes = (error.strip('"').split("\\n")[0] for error in errors if "CudaDriverHelper" not in error)
        cause = next(causes, f"exit status {self.process.poll()}")
        return ServerError(f"Triton {what}: {cause} (its log is {self.log})")

    def wait(self) -> None:
        """Return only by an error: when Triton has ended without being asked to."""
        self.process.wait()
        raise self.failure("stopped")


def _answers(port: int, path: str) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=2)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


@contextlib.contextmanager
def serve(repository: Path = shipped.REPOSITORY, ports: Ports = Ports()) -> Iterator[Server]:
    """A server with all its models ready, for the length of the block. It also ends with the calling thread."""
    if not any(repository.glob("*/config.pbtxt")):
        raise ModelError(f"{repository} is not a model repository; make one with `lenet export RUN --repository DIR`")
    if os.environ.get(launch.DEVICE) == "cuda":
        raise DeviceError(f"{launch.DEVICE} is cuda, but `lenet serve` runs on the CPU; use `docker compose up`")
    ports.check_free()
    environment = ensure_environment()
    region = f"lenet_{uuid.uuid4().hex[:12]}_"
    options = [
        f"--model-repository={repository.resolve()}",
        f"--backend-directory={environment.backends}",
        f"--backend-config=python,shm-region-prefix-name={region}",
        "--allow-gpu-metrics=false",
        f"--exit-timeout-secs={_STOP_SECONDS // 2}",
        *(
            f"--{name}-{key}={value}"
            for name, port in asdict(ports).items()
            for key, value in (("port", port), ("address", HOST))
        ),
    ]
    log = cache_folder() / f"triton-{ports.http}.log"
    scratch = tempfile.mkdtemp(prefix=region)
    with log.open("wb") as output:
        process = subprocess.Popen(
            [environment.python, "-P", "-m", launch.__name__, environment.binary, *options],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environment.variables() | {launch.PARENT: str(os.getpid()), "TMPDIR": scratch},
            start_new_session=True,
        )
    try:
        server, deadline = Server(process, ports, log), time.monotonic() + _START_SECONDS
        while not server.is_ready():
            if process.poll() is not None:
                raise server.failure("could not start")
            if time.monotonic() > deadline:
                raise server.failure(f"was not ready after {_START_SECONDS} s")
            time.sleep(0.1)
        yield server
    finally:
        _stop(process, region)
        shutil.rmtree(scratch)


def _stop(process: subprocess.Popen[bytes], region: str) -> None:
    """SIGTERM lets the requests in flight finish. A Triton that was killed leaves stubs and shared memory."""
    try:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for leftover in Path("/dev/shm").glob(f"{region}*"):
            leftover.unlink(missing_ok=True)
