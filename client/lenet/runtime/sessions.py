"""The sessions of one client."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any

from lenet.errors import LenetError
from lenet.model import shipped
from lenet.runtime.address import Address, is_url
from lenet.runtime.base import Backend, Settings
from lenet.runtime.session import CLOSED, Session, open_backend

Opener = Callable[[str | os.PathLike[str] | None, str, Settings], Backend]  # as `open_backend`


class Role(Enum):
    CHARACTERS = "characters"
    FIELDS = "fields"
    # A form may need both kinds, and a target names at most one. The other is the usual one, in the same place.
    USUAL_CHARACTERS = "usual characters"
    USUAL_FIELDS = "usual fields"


_USUAL = {Role.USUAL_CHARACTERS: Role.CHARACTERS, Role.USUAL_FIELDS: Role.FIELDS}


class Sessions:
    """Each is opened when it is first needed. A target that names a model has one session for both of its roles.

    A pickle holds only what opens them again.
    """

    def __init__(
        self, target: str | os.PathLike[str] | None, settings: Settings, opener: Opener = open_backend
    ) -> None:
        if target is None or (isinstance(target, str) and is_url(target)):
            self.is_named = target is not None and bool(Address.parse(target, "").name)
        else:
            target, self.is_named = Path(target).expanduser().absolute(), True
        self.settings, self.target, self._opener = settings, target, opener
        self._open: dict[Role, Session] = {}
        self._opening, self._closed = threading.Lock(), False

    def __reduce__(self) -> tuple[Any, ...]:
        return Sessions, (self.target, self.settings, self._opener)

    def serving(self, role: Role) -> Role:
        """The role whose session serves for this one."""
        if self.is_named:
            return Role.CHARACTERS if role is Role.FIELDS else role
        return _USUAL.get(role, role)

    def opened(self) -> dict[Role, Session]:
        return dict(self._open)

    def __getitem__(self, role: Role) -> Session:
        role = self.serving(role)
        if role not in self._open:
            with self._opening:
                if self._closed:
                    raise LenetError(CLOSED)
                if role not in self._open:
                    self._open[role] = self._opened(role)
        return self._open[role]

    def _opened(self, role: Role) -> Session:
        name = shipped.FIELD_MODEL_NAME if _USUAL.get(role, role) is Role.FIELDS else shipped.MODEL_NAME
        target = self.target
        if role in _USUAL:
            target = str(replace(Address.parse(target), name=name, version="")) if isinstance(target, str) else None
        return Session(self._opener(target, name, self.settings), self.settings.timeout)

    def close(self) -> None:
        with self._opening:
            self._closed = True
        for session in self._open.values():
            session.close()
