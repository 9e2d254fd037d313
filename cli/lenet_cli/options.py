"""Options that several commands share."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lenet import Client, InputError
from lenet.client import TIMEOUT
from lenet.readers.constraints import Length, Pattern
from lenet.runtime.base import DEVICES
from lenet.runtime.headers import VARIABLE, parse_headers

Number = TypeVar("Number", int, float)


def number(kind: Callable[[str], Number], least: float, most: float = math.inf) -> Callable[[str], Number]:
    def within(text: str) -> Number:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(
                f"{text} is not {f'from {least} to {most}' if most < math.inf else f'at least {least}'}"
            )
        return value

    within.__name__ = kind.__name__  # for argparse's own message
    return within


def _checked_by(parse: Callable[[str], object]) -> Callable[[str], str]:
    def checked(text: str) -> str:
        try:
            return str(parse(text))
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return checked


class Parser(argparse.ArgumentParser):
    """For one command, which its docstring describes."""

    def __init__(self, command: Callable[[list[str]], int]) -> None:
        super().__init__(f"lenet {command.__name__}", description=command.__doc__, allow_abbrev=False)

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        # Options may stand between the images, which argparse allows only without `--`.
        return self.parse_args(arguments) if "--" in arguments else self.parse_intermixed_args(arguments)

    def add_run(self) -> None:
        self.add_argument(
            "run",
            nargs="?",
            type=Path,
            metavar="RUN",
            help="a run folder, or the shipped `digits` (the default) or `field`",
        )

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print one JSON object a line")

    def add_overwrite(self) -> None:
        self.add_argument("--overwrite", action="store_true", help="replace outputs that exist; never an input")

    def add_wait(self) -> None:
        self.add_argument(
            "--wait",
            action="append",
            default=[],
            metavar="URL",
            help="return only once this server answers with the version, or fail after --timeout; may be repeated",
        )
        self.add_connection()

    def add_device(self) -> None:
        self.add_argument(
            "--device",
            choices=DEVICES,
            default="auto",
            help="auto takes CUDA where it works; cuda fails where it does not",
        )

    def add_constraints(self) -> None:
        self.add_argument(
            "--length",
            type=_checked_by(Length.of),
            metavar="N|N-M",
            help="how many digits a field has, marks not counted",
        )
        self.add_pattern("that all of a field matches")

    def add_pattern(self, meaning: str) -> None:
        self.add_argument("--pattern", type=_checked_by(Pattern), metavar="REGEX", help=meaning)

    def add_job(self, report: str) -> None:
        add = self.add_argument
        add("--out", type=Path, required=True, metavar="FILE", help="the results: .csv, .xlsx, .jsonl or .parquet")
        add("--summary", type=Path, metavar="FILE.json", help="also write the figures")
        add("--report", type=Path, metavar="FILE.html", help=report)
        self.add_overwrite()
        add("--restart", action="store_true", help="discard an unfinished job for this --out")
        add("--engine", choices=("local", "ray"), default="local", help="ray uses RAY_ADDRESS, or starts a Ray here")

    def add_split(self, group: "argparse._ActionsContainer | None" = None) -> None:
        (group or self).add_argument("--split", metavar="NAME", help="which part, as train, val or test; or `all`")

    def add_labels(self) -> None:
        self.add_argument(
            "--labels",
            metavar="FILE",
            help="a table or workbook of file,label; an array of labels; `folders`; or `none`",
        )
        self.add_opening(self)

    def add_opening(self, group: "argparse._ActionsContainer") -> None:
        group.add_argument("--label-column", metavar="NAME|first|last", help="where it is unclear")
        self.add_split(group)
        group.add_argument(
            "--transposed",
            action=argparse.BooleanOptionalAction,
            help="the images are stored with rows for columns; by default only for files named as EMNIST's are",
        )

    def add_connection(self) -> None:
        group = self.add_argument_group("for a server")
        group.add_argument(
            "--timeout",
            type=number(float, 0.1),
            default=TIMEOUT,
            metavar="SECONDS",
            help="how long to wait for it, through any faults",
        )
        group.add_argument(
            "--ca-file",
            type=Path,
            default=os.environ.get("LENET_CA_FILE") or None,
            metavar="FILE",
            help="the authority to trust for TLS; or LENET_CA_FILE",
        )
        group.add_argument(
            "--header",
            action="append",
            default=[],
            metavar="'NAME: VALUE'",
            help="for a gateway; keep tokens in LENET_HEADERS, one a line",
        )

    def add_model(self, *, threshold: bool = True) -> None:
        self.add_argument(
            "--model",
            default=os.environ.get("LENET_MODEL") or None,
            metavar="TARGET",
            help="an .onnx file, a run folder, or grpc://host:8001[/name[/version]] (also grpcs, http, https); "
            "or LENET_MODEL. Default: the shipped one",
        )
        self.add_device()
        if threshold:
            self.add_argument(
                "--min-confidence",
                type=number(float, 0, 1),
                metavar="P",
                help="less sure answers go to review; higher gives fewer errors and fewer answers",
            )
        self.add_connection()

    def connection(self, given: argparse.Namespace) -> dict[str, Any]:
        """The options of `add_connection` as arguments of `Client`."""
        try:
            headers = parse_headers([*os.environ.get(VARIABLE, "").splitlines(), *given.header])
        except InputError as error:
            self.error(str(error))
        return {"timeout": given.timeout, "ca_file": given.ca_file, "headers": headers}

    def client(self, given: argparse.Namespace, *, fields: bool = False) -> Client:
        """From the options of `add_model`."""
        threshold = getattr(given, "min_confidence", None)
        return Client(
            given.model, device=given.device, min_confidence=threshold, fields=fields, **self.connection(given)
        )
