"""The URL of a model on a Triton server."""

import re
from dataclasses import dataclass
from typing import Self

from lenet.errors import InputError
from lenet.model import shipped

_DEFAULT_PORTS = {"grpc": 8001, "grpcs": 443, "http": 8000, "https": 443}
NAME = r"\w[\w.-]*"
_URL = re.compile(
    rf"(?P<scheme>(?i:grpcs?|https?))://(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>\d{{1,5}}))?"
    rf"(/(?P<name>{NAME})(/(?P<version>[1-9]\d*))?)?/?",
    re.ASCII,
)


def is_url(model: str) -> bool:
    return "://" in model


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    name: str
    version: str  # empty for the newest

    @classmethod
    def parse(cls, url: str, usual_name: str = shipped.MODEL_NAME) -> Self:
        match = _URL.fullmatch(url.strip())
        if not match or int(match["port"] or 0) > 65535:
            # The URL is not repeated, since one that does not fit may hold a password.
            raise InputError("a model's URL is grpc://host[:port][/name[/version]], or so with grpcs, http or https")
        scheme = match["scheme"].lower()
        port = int(match["port"] or _DEFAULT_PORTS[scheme])
        return cls(scheme, match["host"], port, match["name"] or usual_name, match["version"] or "")

    @property
    def endpoint(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def secure(self) -> bool:
        return self.scheme.endswith("s")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.endpoint}/{self.name}/{self.version}".rstrip("/")
