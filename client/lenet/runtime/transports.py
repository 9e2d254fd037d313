"""Triton's two protocols behind the same three calls, with every failure turned into an error of ours."""

import json
import re
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from lenet.arrays import Outputs, Pixels
from lenet.errors import DeadlineError, InputError, LenetError, ModelError, RefusedError, UnavailableError, one_line
from lenet.model.card import INPUT
from lenet.runtime.address import Address
from lenet.runtime.base import Settings

# gRPC's codes and HTTP's, from Triton or from a gateway before it. No status at all is a broken connection.
_TIMED_OUT = {"DEADLINE_EXCEEDED", "408", "504"}
_PASSING = {"", "UNAVAILABLE", "CANCELLED", "RESOURCE_EXHAUSTED", "ABORTED", "429", "502", "503"}
_DENIED = {"UNAUTHENTICATED", "PERMISSION_DENIED", "401", "403"}
_NOT_SERVED = re.compile("unknown model|is not at ready state|has no available versions")
# Triton reports these with the status of a bad request or of a bug, though they pass.
_PASSING_TOO = re.compile("Server not ready|Server is stopping|not healthy|RST_STREAM|Stream removed|Socket closed")
_UNTRUSTED = re.compile(
    "CERTIFICATE_VERIFY_FAILED|certificate verify failed|Peer name .* is not in peer certificate|Hostname"
)
_FITS_THE_SOCKET = 32 << 10  # bytes


class NotServedError(ModelError):
    """The server is there, but not the model or its version."""


class Transport(Protocol):
    """An empty version is whichever the server takes by default."""

    def versions(self, seconds: float) -> list[str]: ...
    def config(self, version: str, seconds: float) -> dict[str, Any]: ...
    def infer(self, version: str, batch: Pixels, seconds: float) -> tuple[Outputs, str]: ...
    def close(self) -> None: ...


def open_transport(address: Address, settings: Settings) -> Transport:
    if settings.ca_file:
        if not address.secure:
            raise InputError(f"a CA file has no use with {address.scheme}://; for TLS, write {address.scheme}s://")
        try:
            ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise InputError(
                f"cannot use the CA file {settings.ca_file} ({one_line(error)}); it must be PEM"
            ) from error
    return (_Grpc if address.scheme.startswith("grpc") else _Http)(address, settings)


class _Protocol:
    def __init__(self, address: Address, settings: Settings) -> None:
        self._address = address
        self._headers = {name.lower(): value for name, value in settings.headers.items()}

    def _error(self, status: str, message: str, seconds: float) -> LenetError:
        # A gateway may repeat the token in its answer, whole or without its "Bearer".
        for secret in (word for value in self._headers.values() for word in (value, *value.split()[1:]) if word):
            message = message.replace(secret, "***")
        address, cause = self._address, " ".join(message.split())[:300]
        if status in _TIMED_OUT:
            return DeadlineError(f"{address} did not answer within {seconds:.2g} s; check that it is not overloaded")
        if _NOT_SERVED.search(cause):
            return NotServedError(f"{address} is not served ({cause}); check the name and version in the URL")
        if _UNTRUSTED.search(cause):
            return RefusedError(f"{address} has a certificate that is not trusted ({cause}); give its CA file")
        if "queue size" in cause or "timeout expired" in cause:
            return UnavailableError(f"{address} has a full queue; send less at once, or add replicas")
        if status in _PASSING or _PASSING_TOO.search(cause):
            return UnavailableError(
                f"cannot reach {address} ({cause}); start it with `docker compose up` or `lenet serve`, "
                "and check the port: by default gRPC is 8001 and HTTP 8000"
            )
        advice = "; check the token in your headers" if status in _DENIED else ""
        return RefusedError(f"{address} refused the request ({status}: {cause}){advice}")


class _Grpc(_Protocol):
    """tritonclient's stubs. A blocking call outlasts its deadline for as long as a large request is stuck in the
    socket of a frozen server, and a future starts a thread. So a call blocks only while little is on its way.
    """

    def __init__(self, address: Address, settings: Settings) -> None:
        super().__init__(address, settings)
        import grpc
        import tritonclient.grpc

        self._grpc, self._api, self._messages = grpc, tritonclient.grpc, tritonclient.grpc.service_pb2
        options = [
            ("grpc.max_send_message_length", -1),
            ("grpc.max_receive_message_length", -1),
            # Otherwise a channel notices seconds late that its server is back, or inherits another's failure.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 500),
            ("grpc.use_local_subchannel_pool", 1),
            # These have the system drop a connection on which nothing could be sent for 20 s.
            ("grpc.keepalive_time_ms", 300_000),
            ("grpc.keepalive_timeout_ms", 20_000),
        ]
        if address.secure:
            authority = Path(settings.ca_file).read_bytes() if settings.ca_file else None
            self._channel = grpc.secure_channel(address.endpoint, grpc.ssl_channel_credentials(authority), options)
        else:
            self._channel = grpc.insecure_channel(address.endpoint, options)
        self._stub = tritonclient.grpc.service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self._metadata, self._counting = tuple(self._headers.items()), threading.Lock()
        self._unanswered, self._answers = 0, True  # bytes; and whether the last call was answered

    def _call(self, method: Any, request: Any, seconds: float, size: int = 0) -> Any:
        with self._counting:
            self._unanswered += size
        reply = None
        try:
            reply = self._reply(method, request, seconds, blocks=self._answers and self._unanswered <= _FITS_THE_SOCKET)
            return reply
        finally:
            with self._counting:
                self._unanswered, self._answers = self._unanswered - size, reply is not None

    def _reply(self, method: Any, request: Any, seconds: float, *, blocks: bool) -> Any:
        try:
            if blocks:
                return method(request, seconds, self._metadata)
            call = method.future(request, seconds, self._metadata)
            return call.result(seconds)
        except self._grpc.FutureTimeoutError:
            call.cancel()
            raise self._error("DEADLINE_EXCEEDED", "", seconds) from None
        except self._grpc.RpcError as error:
            raise self._error(error.code().name, str(error.details()), seconds) from None
        except (ValueError, self._grpc.FutureCancelledError) as error:  # the channel was closed by another thread
            raise self._error("", str(error), seconds) from None

    def versions(self, seconds: float) -> list[str]:
        request = self._messages.ModelMetadataRequest(name=self._address.name)
        return list(self._call(self._stub.ModelMetadata, request, seconds).versions)

    def config(self, version: str, seconds: float) -> dict[str, Any]:
        request = self._messages.ModelConfigRequest(name=self._address.name, version=version)
        config = self._call(self._stub.ModelConfig, request, seconds).config
        # As HTTP gives it, but only the parts in use: converting all of it takes longer than the call.
        return {
            "max_batch_size": config.max_batch_size,
            "instance_group": [{"kind": group.Kind.Name(group.kind)} for group in config.instance_group],
            "parameters": {key: {"string_value": value.string_value} for key, value in config.parameters.items()},
        }

    def infer(self, version: str, batch: Pixels, seconds: float) -> tuple[Outputs, str]:
        request = self._messages.ModelInferRequest(
            model_name=self._address.name,
            model_version=version,
            inputs=[{"name": INPUT, "datatype": "UINT8", "shape": batch.shape}],
            raw_input_contents=[batch.tobytes()],
        )
        reply = self._call(self._stub.ModelInfer, request, seconds, batch.nbytes)
        result = self._api.InferResult(reply)
        return {output.name: result.as_numpy(output.name) for output in reply.outputs}, reply.model_version

    def close(self) -> None:
        # Closing waits for stuck requests too.
        closing = threading.Thread(target=self._channel.close, daemon=True)
        closing.start()
        closing.join(1)


class _Http(_Protocol):
    """tritonclient makes and reads the bodies. Its own connections run on gevent, and threads cannot share them."""

    def __init__(self, address: Address, settings: Settings) -> None:
        super().__init__(address, settings)
        import tritonclient.http
        import urllib3

        self._api, self._urllib3 = tritonclient.http, urllib3
        tls: dict[str, Any] = {"ca_certs": settings.ca_file} if address.secure else {}
        self._pool = urllib3.connection_from_url(f"{address.scheme}://{address.endpoint}", maxsize=64, **tls)

    @contextmanager
    def _call(
        self, version: str, action: str, seconds: float, body: bytes | None = None, **headers: str
    ) -> Iterator[Any]:
        path = f"/v2/models/{self._address.name}{f'/versions/{version}' if version else ''}{action}"
        errors = self._urllib3.exceptions
        try:
            # With no retries there are no redirects either, which would take the token elsewhere.
            reply = self._pool.urlopen(
                "POST" if body else "GET",
                path,
                body,
                self._headers | headers,
                retries=False,
                redirect=False,
                timeout=self._urllib3.Timeout(total=seconds),
            )
        except (errors.HTTPError, OSError) as error:
            timed_out = isinstance(error, errors.TimeoutError) and not isinstance(error, errors.NewConnectionError)
            timed_out |= any(isinstance(reason, TimeoutError) for reason in error.args)  # while sending
            cause = re.sub(r"^(<.*?>|\w+\(host=.*?\)): ", "", str(error))
            raise self._error("408" if timed_out else "", cause, seconds) from None
        if reply.status != 200:
            raise self._error(
                str(reply.status), re.sub(r"<[^>]*>", " ", reply.data[:4096].decode(errors="replace")), seconds
            )
        try:
            yield reply
        except (ValueError, KeyError, TypeError, self._api.InferenceServerException):
            raise RefusedError(f"{self._address} does not answer as Triton does; check the port") from None

    def versions(self, seconds: float) -> list[str]:
        with self._call("", "", seconds) as reply:
            return list(json.loads(reply.data)["versions"])

    def config(self, version: str, seconds: float) -> dict[str, Any]:
        with self._call(version, "/config", seconds) as reply:
            config = json.loads(reply.data)
            return {key: config[key] for key in ("max_batch_size", "instance_group", "parameters")}

    def infer(self, version: str, batch: Pixels, seconds: float) -> tuple[Outputs, str]:
        client, length = self._api.InferenceServerClient, "Inference-Header-Content-Length"
        tensor = self._api.InferInput(INPUT, list(batch.shape), "UINT8")
        tensor.set_data_from_numpy(batch)
        body, json_size = client.generate_request_body([tensor])
        with self._call(version, "/infer", seconds, body, **{length: str(json_size)}) as reply:
            result = client.parse_response_body(reply.data, header_length=reply.headers.get(length))
            header = result.get_response()
            return {out["name"]: result.as_numpy(out["name"]) for out in header["outputs"]}, header["model_version"]

    def close(self) -> None:
        self._pool.close()
