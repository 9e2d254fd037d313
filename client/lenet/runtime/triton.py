"""A model on a Triton server: pairing each reply with its card, and following its changes of version."""

import json
import threading
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

from lenet.arrays import Outputs, Pixels
from lenet.errors import DeadlineError, DeviceError, UnavailableError
from lenet.model import probe
from lenet.model.card import ModelCard, key_for
from lenet.runtime.address import Address
from lenet.runtime.base import Deadline, Model, Settings
from lenet.runtime.retries import Retries
from lenet.runtime.transports import open_transport

_FIRST_CONTACT = 5.0  # seconds; an address that has never answered is more likely wrong than restarting
_MOST_COLUMNS = 4096 * 32  # in one request
_parsed = lru_cache(maxsize=16)(ModelCard.from_json)  # every reply brings its card again


class _ChangedError(UnavailableError):
    """The model changed while a request was under way, so it is unknown which one answered."""


class TritonBackend:
    in_flight = 3  # one being run, one on its way there, and one on its way back

    def __init__(self, address: Address, settings: Settings) -> None:
        self._address, self._settings = address, settings
        self._transport = open_transport(address, settings)
        self._closed, self._asking, self._asked_at = threading.Event(), threading.Lock(), 0.0
        self._intact: dict[tuple[str, str, str], bool] = {}  # by version, fingerprint and stored response
        try:
            seconds = min(settings.timeout, _FIRST_CONTACT)
            version = address.version or max(self._transport.versions(seconds), key=int)
            self._config = self._transport.config(address.version, seconds)
            retries = Retries(Deadline(settings.timeout), self._closed)
            self.model = retries.call(lambda seconds: self._describe(self._config, version, seconds))
        except BaseException:
            self.close()
            raise

    def _describe(self, config: dict[str, Any], version: str, seconds: float) -> Model:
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
        if not self._is_intact(card, version, _parameter(config, probe.key_for(version)), seconds):
            card = replace(card, fingerprint=probe.changed(card.fingerprint))
        return Model(card, device, str(address), version, int(config["max_batch_size"]), _MOST_COLUMNS)

    def _is_intact(self, card: ModelCard, version: str, stored: str, seconds: float) -> bool:
        """The card is in the config, and stays when the graph is replaced. So each version is probed once."""
        if stored and (key := (version, card.fingerprint, stored)) not in self._intact:
            outputs, _ = self._transport.infer(version, probe.probe(card), seconds)
            self._intact[key] = probe.agree(probe.response(outputs), json.loads(stored))
        return not stored or self._intact[key]

    def run(self, batch: Pixels, deadline: Deadline, only: Model | None) -> tuple[Outputs, Model]:
        wanted = only.version if only else self._address.version
        retries = Retries(deadline, self._closed)
        return retries.call(lambda seconds: self._attempt(batch, wanted, seconds))

    def _attempt(self, batch: Pixels, wanted: str, seconds: float) -> tuple[Outputs, Model]:
        """A reply names its version, but a server restarted on another repository uses the same numbers. So the
        reply counts only if that version's card was the same before the request and after it.
        """
        before, end = self._config, time.monotonic() + seconds
        outputs, version = self._transport.infer(wanted, batch, seconds)
        after = self._fresh_config(max(end - time.monotonic(), 0.1))
        if _card_in(before, version) != _card_in(after, version):
            raise _ChangedError(f"{self._address} changed its model")
        model = self._describe(after, version, max(end - time.monotonic(), 0.1))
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

    def close(self) -> None:
        self._closed.set()
        self._transport.close()


def _parameter(config: dict[str, Any], key: str) -> str:
    return str(config.get("parameters", {}).get(key, {}).get("string_value", ""))


def _card_in(config: dict[str, Any], version: str) -> str:
    return _parameter(config, key_for(version))
