"""Headers for a gateway. Their values are secrets, which a pickle must not carry into a file."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from multiprocessing.reduction import ForkingPickler
from typing import Any
from weakref import WeakValueDictionary

from lenet.errors import InputError

VARIABLE = "LENET_HEADERS"
_in_this_process: WeakValueDictionary[str, "Headers"] = WeakValueDictionary()  # a forked one inherits them


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    pairs = [line.split(":", 1) for line in lines if line.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("a header is written NAME: VALUE")
    return {name.strip(): value.strip() for name, value in pairs}


class Headers(Mapping[str, str]):
    """A pickle holds the names alone. Its values are those of the original, if that is in this process, or else those
    in `LENET_HEADERS`. Only through the pipes of `multiprocessing` do the values themselves travel.
    """

    def __init__(self, values: Mapping[str, str], lacking: Iterable[str] = ()) -> None:
        # Checked here because the libraries would quote a bad header in their errors.
        for name, value in values.items():
            if not (isinstance(value, str) and re.fullmatch(r"[\w.-]+\n[ -~]*", f"{name}\n{value}", re.ASCII)):
                raise InputError("a header is a name of letters, digits and dashes, and a value of printable ASCII")
        self._values, self._names = dict(values), (*values, *lacking)
        self._key = uuid.uuid4().hex if self._names else ""
        _in_this_process[self._key] = self

    def __getitem__(self, name: str) -> str:
        if name in self._names and name not in self._values:
            raise InputError(f"a pickled Client does not hold the value of its header {name}; give it in {VARIABLE}")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return _recalled, (self._key, self._names)

    def _with_values(self) -> tuple[Any, ...]:
        return Headers, (self._values, [name for name in self._names if name not in self._values])


def _recalled(key: str, names: tuple[str, ...]) -> Headers:
    if not names:
        return Headers({})
    if (original := _in_this_process.get(key)) is not None:
        return original
    given = {name.lower(): value for name, value in parse_headers(os.environ.get(VARIABLE, "").splitlines()).items()}
    values = {name: given[name.lower()] for name in names if name.lower() in given}
    return Headers(values, (name for name in names if name not in values))


ForkingPickler.register(Headers, Headers._with_values)
