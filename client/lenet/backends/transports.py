"""Triton's two protocols behind the same three calls, with every failure turned into an error of ours."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lenet.arrays import Outputs, Pixels
from lenet.backends.address import Address
from lenet.card import INPUT
from lenet.errors import ModelError, ServerError, one_line

_UNKNOWN_MODEL = ("unknown model", "is not at ready state", "has no available versions")
_TIMED_OUT = "StatusCode.DEADLINE_EXCEEDED"
_UNREACHABLE = "StatusCode.UNAVAILABLE"


@contextmanager
def _translated(address: Address, timeout: float) -> Iterator[None]:
    from tritonclient.utils import InferenceServerException

    try:
        yield
    except Exception as error:  # over HTTP, errors of sockets, TLS and the parser all come through unwrapped
        status = error.status() if isinstance(error, InferenceServerException) else _UNREACHABLE
        cause = one_line(error).removeprefix(f"[{status}] ")[:200]
        if status == _TIMED_OUT or isinstance(error, TimeoutError):
            raise ServerError(f"{address} did not answer within {timeout:g} s; check the server's load") from error
        if any(phrase in cause for phrase in _UNKNOWN_MODEL):
            raise ModelError(f"{address} is not served ({cause}); check the name and version in the URL") from error
        if status == _UNREACHABLE:
            raise ServerError(
                f"cannot reach {address} ({cause}); start it with `docker compose up` or `lenet serve`, "
                "and check the port: by default gRPC is 8001 and HTTP 8000"
            ) from error
        raise ServerError(f"{address} refused the request: {cause}") from error


class GrpcTransport:
    def __init__(self, address: Address, timeout: float) -> None:
        import tritonclient.grpc

        self._api, self._address, self._timeout = tritonclient.grpc, address, timeout
        # These replace tritonclient's defaults, so the size limits are lifted again. Without the last, a channel
        # notices seconds late that its server is back.
        options = [
            ("grpc.max_send_message_length", -1),
            ("grpc.max_receive_message_length", -1),
            ("grpc.max_reconnect_backoff_ms", 500),
        ]
        self._client = self._api.InferenceServerClient(address.endpoint, ssl=address.secure, channel_args=options)

    def versions(self) -> list[str]:
        with _translated(self._address, self._timeout):
            return list(self._client.get_model_metadata(self._address.name, client_timeout=self._timeout).versions)

    def config(self, version: str) -> dict[str, Any]:
        with _translated(self._address, self._timeout):
            reply = self._client.get_model_config(
                self._address.name, version, as_json=True, client_timeout=self._timeout
            )
            return dict(reply["config"])

    def infer(self, version: str, batch: Pixels, outputs: list[str]) -> Outputs:
        with _translated(self._address, self._timeout):
            reply = self._client.infer(
                self._address.name, _inputs(self._api, batch), version, client_timeout=self._timeout
            )
            return {name: reply.as_numpy(name) for name in outputs}

    def close(self) -> None:
        self._client.close()


class HttpTransport:
    def __init__(self, address: Address, timeout: float) -> None:
        import tritonclient.http

        self._api, self._address, self._timeout = tritonclient.http, address, timeout
        self._local = threading.local()

    @property
    def _client(self) -> Any:
        """tritonclient's HTTP connections belong to the thread that opened them, so each thread has its own."""
        if not hasattr(self._local, "client"):
            self._local.client = self._api.InferenceServerClient(
                self._address.endpoint,
                ssl=self._address.secure,
                ssl_context_factory=_verifying_context if self._address.secure else None,
                connection_timeout=self._timeout,
                network_timeout=self._timeout,
            )
        return self._local.client

    def versions(self) -> list[str]:
        with _translated(self._address, self._timeout):
            return list(self._client.get_model_metadata(self._address.name)["versions"])

    def config(self, version: str) -> dict[str, Any]:
        with _translated(self._address, self._timeout):
            return dict(self._client.get_model_config(self._address.name, version))

    def infer(self, version: str, batch: Pixels, outputs: list[str]) -> Outputs:
        with _translated(self._address, self._timeout):
            reply = self._client.infer(self._address.name, _inputs(self._api, batch), version)
            return {name: reply.as_numpy(name) for name in outputs}

    def close(self) -> None:
        if hasattr(self._local, "client"):
            self._local.client.close()


def _verifying_context(**_: object) -> ssl.SSLContext:
    """The system's authorities, in a context whose sockets cooperate with gevent."""
    import gevent.ssl

    context: ssl.SSLContext = gevent.ssl.create_default_context()
    return context


def _inputs(api: Any, batch: Pixels) -> list[Any]:
    tensor = api.InferInput(INPUT, list(batch.shape), "UINT8")
    tensor.set_data_from_numpy(batch)
    return [tensor]
