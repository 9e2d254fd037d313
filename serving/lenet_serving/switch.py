"""Making another version of a model the live one, in a roll-out or a roll-back, and waiting until servers have it."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from lenet import Client, DeadlineError, InputError, ModelError, UnavailableError
from lenet.client import TIMEOUT
from lenet.files.writing import StrPath, locked, replacing
from lenet.model import probe, repository
from lenet.runtime.address import Address

_PAUSE = 0.2  # seconds between questions; a server reads its repository once a second
_LEAST_PATIENCE, _MOST_PATIENCE = 1.0, 5.0  # seconds for one question


def switch(root: StrPath, name: str, version: int) -> str:
    """Name the version in the repository's config, and return its fingerprint. Servers follow later: see `wait_for`.

    The version is opened first, since Triton will not start over a damaged one.
    """
    root = Path(root).expanduser()
    model = root / name
    repository.read_config(model)
    with locked(root / repository.LOCK):
        config = repository.with_live(repository.read_config(model), model, version)
        with Client(model / str(version) / repository.GRAPH, device="cpu") as client:
            exported = repository.cards_in(config, model)[version].fingerprint
            fingerprint = exported if client.card.fingerprint == exported else probe.changed(exported)
        with replacing(model / repository.CONFIG, drafts=root) as draft:
            draft.write_text(config, encoding="utf-8")
    return fingerprint


def addresses_of(servers: Iterable[str], name: str) -> list[Address]:
    """Where each server answers with whichever version of the model is live."""
    addresses = [Address.parse(server, name) for server in servers]
    for address in addresses:
        if address.name != name or address.version:
            raise InputError(f"to wait for {name}, give the server alone: {address.scheme}://{address.endpoint}")
    return addresses


def wait_for(
    servers: Iterable[str], name: str, version: int, fingerprint: str, *, timeout: float = TIMEOUT, **options: Any
) -> None:
    """Return once each server has answered a request that names no version with this one.

    After `timeout` seconds in all, raise `DeadlineError`. `options` are passed to `Client`.
    """
    end = time.monotonic() + timeout
    for address in addresses_of(servers, name):
        while hindrance := _hindrance(address, (str(version), fingerprint), end - time.monotonic(), options):
            if time.monotonic() >= end:
                raise DeadlineError(f"version {version} is not live after {timeout:g} s: {hindrance}")
            time.sleep(_PAUSE)


def _hindrance(address: Address, wanted: tuple[str, str], seconds: float, options: dict[str, Any]) -> str:
    """Why the server does not yet count as having the wanted version and fingerprint, or nothing."""
    try:
        with Client(str(address), timeout=min(max(seconds, _LEAST_PATIENCE), _MOST_PATIENCE), **options) as client:
            channels, height, width = client.card.input_shape
            client.infer(np.zeros((1, channels, height, width if width > 0 else height), np.uint8))
            version, fingerprint = client.model.version, client.card.fingerprint
    except (UnavailableError, ModelError) as error:  # it may be starting, or still loading a new model
        return str(error)
    if wanted in ((version, fingerprint), (version, probe.changed(fingerprint))):  # a probe can miss a small change
        return ""
    return (
        f"{address} answers with version {version}, model {fingerprint}; "
        "check that it serves this repository, and look in its log"
    )
