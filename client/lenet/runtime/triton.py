"""A model on a Triton server: pairing each reply with its card, and following its changes of version.

A reply names its version, but a server restarted on another repository, or another replica, uses the same numbers. So
the graph itself gives its card's fingerprint with every reply. Where it does not, as in a repository of format 1, the
config is read after every request, and the reply counts only if that version's card was the same before it.
"""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from lenet.arrays import Outputs, Pixels
from lenet.errors import DeadlineError, DeviceError, UnavailableError
from lenet.model import probe
from lenet.model.card import ModelCard, key_for
from lenet.model.repository import fingerprint_in
from lenet.runtime.address import Address
from lenet.runtime.base import Deadline, Model, Settings
from lenet.runtime.retries import Retries
from lenet.runtime.transports import NotServedError, open_transport

Reply = TypeVar("Reply")

_FIRST_CONTACT = 5.0  # seconds; an address that has never answered is more likely wrong than restarting
_KEPT = 10.0  # seconds for which a model's device and limits, which no reply shows, are taken to stay the same
_REPLICAS = 4  # that are asked in turn for the one that has a certain model
_MOST_COLUMNS = 2048 * 32  # in one request; gRPC takes fresh memory from the system for each copy of a larger one
_parsed = lru_cache(maxsize=16)(ModelCard.from_json)


class _ChangedError(UnavailableError):
    """The model changed while a request was under way, so it is unknown which one answered."""


class TritonBackend:
    in_flight = 3  # one being run, one on its way there, and one on its way back

    def __init__(self, address: Address, settings: Settings) -> None:
        self._address, self._settings = address, settings
        self._transport = open_transport(address, settings)
        self._closed, self._asking, self._asked_at = threading.Event(), threading.Lock(), 0.0
        self._intact: dict[tuple[str, str, str], bool] = {}  # by version, fingerprint and stored response
        self._known: dict[tuple[str, str], tuple[Model, float]] = {}  # by version and fingerprint, and until when
        try:
            self.refresh()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> None:
        """Ask which version is live, where otherwise only the next reply would tell."""
        seconds = min(self._settings.timeout, _FIRST_CONTACT)
        version = self._address.version or max(self._transport.versions(seconds), key=int)
        self._config = config = self._transport.config(self._address.version, seconds)
        retries = Retries(Deadline(self._settings.timeout), self._closed)
        self.model = retries.call(lambda seconds: self._describe(config, version, Deadline(seconds)))

    def run(self, batch: Pixels, deadline: Deadline, only: Model | None) -> tuple[Outputs, Model]:
        wanted = only.version if only else self._address.version
        retries = Retries(deadline, self._closed)
        return retries.call(lambda seconds: self._attempt(batch, wanted, Deadline(seconds)))

    def _attempt(self, batch: Pixels, wanted: str, deadline: Deadline) -> tuple[Outputs, Model]:
        before = self._config
        outputs, version = self._transport.infer(wanted, batch, deadline.seconds)
        if fingerprint := fingerprint_in(outputs):
            model = self._model_of(version, fingerprint, deadline)
        else:
            after = self._fresh_config(deadline)
            if _card_in(before, version) != _card_in(after, version):
                raise _ChangedError(f"{self._address} changed its model")
            model = self._describe(after, version, deadline)
        if wanted == self._address.version:
            self.model = model
        return outputs, model

    def _model_of(self, version: str, fingerprint: str, deadline: Deadline) -> Model:
        if (known := self._known.get((version, fingerprint))) and time.monotonic() < known[1]:
            return known[0]

        def has_it(config: dict[str, Any]) -> bool:
            card = _card_in(config, version)
            return bool(card) and _parsed(card, self._address).fingerprint == fingerprint

        return self._describe(self._first(lambda: self._fresh_config(deadline), has_it), version, deadline)

    def _describe(self, config: dict[str, Any], version: str, deadline: Deadline) -> Model:
        address = replace(self._address, version=version)
        # Triton has by now replaced an open choice of device with the one that it took.
        device = "+".join(
            sorted({"cuda" if group["kind"] == "KIND_GPU" else "cpu" for group in config["instance_group"]})
        )
        card = exported = _parsed(_card_in(config, version), address)
        if self._settings.device not in ("auto", device):
            raise DeviceError(
                f"{address} runs on {device}, not {self._settings.device}; a server chooses its own device"
            )
        if not self._is_intact(card, version, _parameter(config, probe.key_for(version)), deadline):
            card = replace(card, fingerprint=probe.changed(card.fingerprint))
        model = Model(card, device, str(address), version, int(config["max_batch_size"]), _MOST_COLUMNS)
        self._known[version, exported.fingerprint] = model, time.monotonic() + _KEPT
        return model

    def _is_intact(self, card: ModelCard, version: str, stored: str, deadline: Deadline) -> bool:
        """The card is in the config, and stays when the graph is changed. So each version is probed once."""
        if stored and (key := (version, card.fingerprint, stored)) not in self._intact:
            outputs = self._first(
                lambda: self._transport.infer(version, probe.probe(card), _left(deadline))[0],
                lambda outputs: fingerprint_in(outputs) in ("", card.fingerprint),
            )
            self._intact[key] = probe.agree(probe.response(outputs), json.loads(stored))
        return not stored or self._intact[key]

    def _first(self, ask: Callable[[], Reply], is_of_the_model: Callable[[Reply], bool]) -> Reply:
        """Behind a gateway, a question may reach another replica than the one before it."""
        for _ in range(_REPLICAS):
            if is_of_the_model(reply := ask()):
                return reply
        raise NotServedError(
            f"{self._address} answers with another model than its config describes; give all replicas one repository, "
            "and add versions to it only with `lenet export`"
        )

    def _fresh_config(self, deadline: Deadline) -> dict[str, Any]:
        """A config that was asked for after this call began. Callers that arrive together share one request."""
        began = time.monotonic()
        if not self._asking.acquire(timeout=_left(deadline)):
            raise DeadlineError(f"{self._address} did not answer within {deadline.seconds:.2g} s")
        try:
            if self._asked_at <= began:
                asked_at = time.monotonic()
                self._config = self._transport.config(self._address.version, _left(deadline))
                self._asked_at = asked_at
            return self._config
        finally:
            self._asking.release()

    def close(self) -> None:
        self._closed.set()
        self._transport.close()


def _left(deadline: Deadline) -> float:
    return max(deadline.left(), 0.1)


def _parameter(config: dict[str, Any], key: str) -> str:
    return str(config.get("parameters", {}).get(key, {}).get("string_value", ""))


def _card_in(config: dict[str, Any], version: str) -> str:
    return _parameter(config, key_for(version))
