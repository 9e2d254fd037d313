"""A model on a Triton server: riding out its faults, and following its changes of version."""

import logging
import random
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from lenet.arrays import Outputs, Pixels
from lenet.errors import DeadlineError, DeviceError, LenetError, ModelError, UnavailableError
from lenet.model.card import ModelCard, key_for
from lenet.runtime.address import Address
from lenet.runtime.base import Deadline, Model, Settings
from lenet.runtime.transports import NotServedError, open_transport

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_FIRST_CONTACT = 5.0  # seconds; an address that has never answered is more likely wrong than restarting
_FIRST_ATTEMPT = 10.0  # seconds; then another replica may be tried. It doubles, in case the server is only slow.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
_NOT_SERVED_GRACE = 2.0  # seconds; a server that is stopping drops its models before it drops its port
_parsed = lru_cache(maxsize=16)(ModelCard.from_json)  # every reply brings its card again


class _ChangedError(UnavailableError):
    """The model changed while a request was under way, so it is unknown which one answered."""


class TritonBackend:
    in_flight = 3  # one being run, one on its way there, and one on its way back

    def __init__(self, address: Address, settings: Settings) -> None:
        self._address, self._settings = address, settings
        self._transport = open_transport(address, settings)
        self._closed, self._asking, self._asked_at = threading.Event(), threading.Lock(), 0.0
        try:
            seconds = min(settings.timeout, _FIRST_CONTACT)
            version = address.version or max(self._transport.versions(seconds), key=int)
            self._config = self._transport.config(address.version, seconds)
            self.model = self._describe(self._config, version)
        except BaseException:
            self.close()
            raise

    def _describe(self, config: dict[str, Any], version: str) -> Model:
        address = replace(self._address, version=version)
        # Triton has by now replaced an open choice of device with the one that it took.
        device = "+".join(
            sorted({"cuda" if group["kind"] == "KIND_GPU" else "cpu" for group in config["instance_group"]})
        )
        card = _parsed(_card_in(config, version), address)
        if self._settings.device not in ("auto", device):
            raise DeviceError(
                f"{address} runs on {device}, not {self._settings.device}; a server chooses its own device"
            )
        outputs = tuple(output["name"] for output in config["output"])
        return Model(card, device, str(address), version, outputs, int(config["max_batch_size"]))

    def run(self, batch: Pixels, deadline: Deadline, only: Model | None) -> tuple[Outputs, Model]:
        wanted = only.version if only else self._address.version
        outputs, model = self._retrying(lambda seconds: self._attempt(batch, wanted, seconds), deadline)
        if only and model.card != only.card:
            raise ModelError(f"{only.target} is now model {model.card.fingerprint}, no longer {only.card.fingerprint}")
        if any(name not in outputs or outputs[name].shape != model.output_shape(batch) for name in model.outputs):
            raise ModelError(f"{model.target} gave outputs that do not fit its card; export it again")
        return {name: outputs[name] for name in model.outputs}, model

    def _attempt(self, batch: Pixels, wanted: str, seconds: float) -> tuple[Outputs, Model]:
        """A reply names its version, but a server restarted on another repository uses the same numbers. So the
        reply counts only if that version's card was the same before the request and after it.
        """
        before, end = self._config, time.monotonic() + seconds
        outputs, version = self._transport.infer(wanted, batch, seconds)
        after = self._fresh_config(max(end - time.monotonic(), 0.1))
        if _card_in(before, version) != _card_in(after, version):
            raise _ChangedError(f"{self._address} changed its model")
        model = self._describe(after, version)
        if wanted == self._address.version:
            self.model = model
        return outputs, model

    def _fresh_config(self, seconds: float) -> dict[str, Any]:
        """A config that was asked for after this call began. Callers that arrive together share one request."""
        began = time.monotonic()
        if not self._asking.acquire(timeout=seconds):
            raise DeadlineError(f"{self._address} did not answer within {seconds:.2g} s")
        try:
            if self._asked_at <= began:
                asked_at = time.monotonic()
                self._config = self._transport.config(self._address.version, max(began + seconds - asked_at, 0.1))
                self._asked_at = asked_at
            return self._config
        finally:
            self._asking.release()

    def _retrying(self, attempt: Callable[[float], Result], deadline: Deadline) -> Result:
        """Inference changes nothing on the server, so asking twice is safe."""
        pause, patience, missing_since, warned = _FIRST_PAUSE, _FIRST_ATTEMPT, None, False
        started = time.monotonic()
        while not self._closed.is_set():
            try:
                result = attempt(max(min(deadline.left(), patience), 0.1))
            except (UnavailableError, NotServedError) as error:
                now = time.monotonic()
                missing_since = (missing_since or now) if isinstance(error, NotServedError) else None
                if missing_since and (now - missing_since > _NOT_SERVED_GRACE or deadline.left() <= pause):
                    raise
                if deadline.left() <= pause:
                    raise DeadlineError(f"gave up after {self._settings.timeout:g} s: {error}") from None
                # One line tells a user why a job has stalled.
                level = logging.INFO if now - started > 2 and not warned else logging.DEBUG
                warned |= level == logging.INFO
                log.log(level, "trying again for up to %.0f s: %s", deadline.left(), str(error).partition(";")[0])
                patience *= 2 if isinstance(error, DeadlineError) else 1
                self._closed.wait(pause * random.uniform(0.5, 1))  # callers that failed together must not return so
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                deadline.renew()
                return result
        raise LenetError("this Client was closed during the call")

    def close(self) -> None:
        self._closed.set()
        self._transport.close()


def _card_in(config: dict[str, Any], version: str) -> str:
    return str(config.get("parameters", {}).get(key_for(version), {}).get("string_value", ""))
