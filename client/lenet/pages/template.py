"""A template: where a form's fields are, and what is known of them and of a table's columns."""

import difflib
import hashlib
import math
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from lenet.errors import InputError, one_line
from lenet.files.images import decode_with_zoom
from lenet.files.writing import StrPath
from lenet.pages.alignment import Original
from lenet.pages.amounts import amount_of
from lenet.readers.constraints import MOST_LENGTH, Pattern
from lenet.results import Reason
from lenet.vision.box import Box
from lenet.vision.thumbnails import to_grey

FORMAT = 1
CROSS, DASH = "X", "-"
MOST_FIELDS = 2000
_MOST_BYTES = 1 << 20
_SMALLEST_BOX = 6  # pixels each way
_LIMITS = ("pattern", "min", "max")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Limits:
    pattern: Pattern | None = None
    least: Decimal | None = None
    most: Decimal | None = None
    decimal_mark: str = ""

    @property
    def has_range(self) -> bool:
        return self.least is not None or self.most is not None

    def broken_by(self, text: str) -> Reason:
        if self.pattern and not self.pattern.fits(text):
            return Reason.PATTERN
        if not self.has_range:
            return Reason.NONE
        if (amount := amount_of(text, self.decimal_mark)) is None:
            return Reason.RANGE
        is_low, is_high = self.least is not None and amount < self.least, self.most is not None and amount > self.most
        return Reason.RANGE if is_low or is_high else Reason.NONE


@dataclass(frozen=True)
class Field:
    name: str
    box: Box
    limits: Limits
    boxes: int = 0  # of a comb; 0 for a number that is written freely
    filler: str | None = None  # the mark in an unused leading box; empty if such a box is left empty


@dataclass(frozen=True)
class Column:
    name: str
    number: int  # from 1
    limits: Limits
    total: bool = False  # its last row is the sum of the others


@dataclass(frozen=True)
class TableShape:
    """Which tables the columns' rules are for."""

    number: int | None = None  # on the page; None for all
    columns: int | None = None
    header_rows: int = 0
    footer_rows: int = 0


@dataclass(frozen=True)
class Check:
    """Among fields, or among columns in each row."""

    add: tuple[str, ...]
    equals: str

    @property
    def names(self) -> tuple[str, ...]:
        return *self.add, self.equals


@dataclass(frozen=True)
class Template:
    files: tuple[Path, ...]  # its own, and its page's
    digest: str  # of both
    original: Original | None  # None where there are only columns
    fields: tuple[Field, ...]
    table: TableShape
    columns: tuple[Column, ...]
    checks: tuple[Check, ...]
    decimal_mark: str

    def quantities(self) -> set[str]:
        """The fields and columns that are amounts and not codes, so that a leading zero means nothing."""
        return {
            *(name for check in self.checks for name in check.names),
            *(field.name for field in self.fields if field.limits.has_range or field.filler is not None),
            *(column.name for column in self.columns if column.limits.has_range or column.total),
        }


class _Section:
    """A table of the TOML file, which knows its own key for messages."""

    def __init__(self, path: Path, key: str, values: object, known: Collection[str] | None) -> None:
        self.path, self._key = path, key
        if not isinstance(values, dict):
            self.fail("", f"must be a section, [{key}], not {values!r}")
        self.values: dict[str, Any] = values
        for name in values if known is not None else ():
            if name not in (known or ()):
                self.fail(name, f"is not a key here; {_advice(name, known or ())}")

    def _key_of(self, name: str) -> str:
        return ".".join(filter(None, (self._key, name)))

    def fail(self, name: str, fault: str) -> NoReturn:
        raise InputError(f"{self.path}: {self._key_of(name)} {fault}")

    def get(self, name: str, kind: type[Value], wanted: str) -> Value | None:
        value = self.values.get(name)
        if value is not None and type(value) is not kind:
            self.fail(name, f"must be {wanted}, not {value!r}")
        return value

    def count(self, name: str, least: int, most: int = 100_000) -> int | None:
        wanted = f"a whole number from {least} to {most:,}"
        if (value := self.get(name, int, wanted)) is not None and not least <= value <= most:
            self.fail(name, f"must be {wanted}, not {value}")
        return value

    def amount(self, name: str) -> Decimal | None:
        if (value := self.values.get(name)) is not None and not _is_number(value):
            self.fail(name, f"must be a number, without quotes, not {value!r}")
        return None if value is None else Decimal(str(value))

    def section(self, name: str, known: Collection[str] | None) -> "_Section":
        return _Section(self.path, self._key_of(name), self.values.get(name, {}), known)

    def named(self, name: str, known: Collection[str]) -> dict[str, "_Section"]:
        if not isinstance(self.values.get(name, {}), dict):
            self.fail(name, f"must be a section for each, [{name}.NAME]")
        parent = self.section(name, None)
        if len(parent.values) > MOST_FIELDS:
            self.fail(name, f"has {len(parent.values):,} entries, and may have {MOST_FIELDS:,}")
        if not all(key.strip() for key in parent.values):
            self.fail(name, "has an entry without a name")
        return {key: parent.section(key, known) for key in parent.values}


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _advice(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, 1)
    return f"did you mean {close[0]}?" if close else f"there are {', '.join(list(known)[:12])}"


def read_template(path: StrPath, pattern: Pattern | None = None) -> Template:
    """`pattern` is for all that has none of its own. Raises `InputError`, with the key at fault."""
    path = Path(path).expanduser()
    content = _content(path)
    try:
        values = tomllib.loads(text := content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; a template is a TOML file, saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        advice = "; put a pattern or a Windows path in single quotes" if "\\" in str(error) else ""
        raise InputError(f"{path} is not TOML: {one_line(error)}{_line_at(error, text)}{advice}") from None
    if (_Section(path, "", values, None).count("format", 1) or 1) > FORMAT:
        raise InputError(f"{path} has a newer format than {FORMAT}; upgrade lenet-triton")
    top = _Section(path, "", values, ("format", "page", "decimal_mark", "fields", "table", "columns", "checks"))
    if (mark := top.get("decimal_mark", str, '"." or ","') or "") not in ("", ".", ","):
        top.fail("decimal_mark", f'must be "." or ",", not {mark!r}')

    usual = Limits(pattern, decimal_mark=mark)
    sections = top.named("fields", ("box", "boxes", "filler", *_LIMITS))
    columns = _columns(top.named("columns", ("number", "total", *_LIMITS)), sections, usual)
    if not sections and not columns:
        top.fail("fields", "is missing; a template has at least one [fields.NAME] or [columns.NAME]")
    files, digest, original, fields = [path], hashlib.sha256(content), None, list[Field]()
    if sections or "page" in values:
        page, original, size = _page(top)
        files.append(page)
        digest.update(page.read_bytes())
        fields = [_field(name, section, size, usual) for name, section in sections.items()]
        original = original.with_fields(field.box for field in fields)
    checks = _checks(top, list(sections), [column.name for column in columns])
    shape = _shape(top, columns)
    return Template(tuple(files), digest.hexdigest(), original, tuple(fields), shape, columns, checks, mark)


def _line_at(error: Exception, text: str) -> str:
    """With escapes, which show a word processor's quotes and spaces for what they are."""
    found = re.search(r"at line (\d+)", str(error))
    return ": " + ascii(text.split("\n")[int(found[1]) - 1].removesuffix("\r")[:80]) if found else ""


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the template {path}: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise InputError(
            f"{path} is over {_MOST_BYTES >> 20} MiB; a template is a TOML file, as `lenet template` drafts"
        )
    return content


def _page(top: _Section) -> tuple[Path, Original, tuple[int, int]]:
    if not (name := top.get("page", str, "a file's name in quotes")):
        top.fail("page", "is missing; it names a clean copy of the form, and stands above the first [section]")
    page = top.path.parent / Path(name).expanduser()
    try:
        picture, zoom = decode_with_zoom(page)
    except InputError as error:
        top.fail("page", f"cannot be used: {error}")
    original = Original.of(to_grey(picture), zoom)
    if not original.has_print:
        top.fail("page", f"cannot be used: {page} has too little print for other pages to be laid on it")
    return page, original, (round(zoom * picture.shape[1]), round(zoom * len(picture)))


def _limits(section: _Section, usual: Limits) -> Limits:
    source = section.get("pattern", str, r"a regular expression in single quotes, such as '\d{1,3}'")
    try:
        pattern = usual.pattern if source is None else Pattern(source)
    except InputError as error:
        section.fail("pattern", f"cannot be used: {error}")
    least, most = section.amount("min"), section.amount("max")
    if least is not None and most is not None and least > most:
        section.fail("min", f"is {least}, which is above max, {most}")
    return Limits(pattern, least, most, usual.decimal_mark)


def _field(name: str, section: _Section, size: tuple[int, int], usual: Limits) -> Field:
    wanted = "[left, top, right, bottom], in pixels"
    if (sides := section.get("box", list, wanted)) is None:
        section.fail("box", f"is missing; it is {wanted}")
    if len(sides) != 4 or not all(map(_is_number, sides)):
        section.fail("box", f"must be {wanted}, not {sides}")
    box, boxes = Box(*map(round, sides)), section.count("boxes", 1, MOST_LENGTH) or 0
    if min(box.width, box.height) < _SMALLEST_BOX:
        section.fail("box", f"must be {wanted}, and at least {_SMALLEST_BOX} wide and high; not {sides}")
    if min(box) < 0 or box.right > size[0] or box.bottom > size[1]:
        section.fail("box", f"reaches beyond the page, which is {size[0]} by {size[1]} pixels")
    if box.width < _SMALLEST_BOX * boxes:
        section.fail("boxes", f"is {boxes}, too many for a box {box.width} pixels wide")
    wanted = f'"{CROSS}", "{DASH}", or "" for a box that is left empty'
    if (filler := section.get("filler", str, wanted)) is not None:
        if (filler := filler.upper()) not in (CROSS, DASH, ""):
            section.fail("filler", f"must be {wanted}; not {filler!r}")
        if not boxes:
            section.fail("filler", "is for a comb; say how many `boxes` it has")
    return Field(name, box, _limits(section, usual), boxes, filler)


def _columns(sections: dict[str, _Section], fields: Collection[str], usual: Limits) -> tuple[Column, ...]:
    columns: dict[int, Column] = {}
    for name, section in sections.items():
        if name in fields:
            section.fail("", "has the name of a field; give it another")
        if (number := section.count("number", 1)) is None:
            section.fail("number", "is missing; it says which column this is, counted from 1")
        if number in columns:
            section.fail("number", f"is {number}, as is that of {columns[number].name}")
        columns[number] = Column(
            name, number, _limits(section, usual), bool(section.get("total", bool, "true or false"))
        )
    return tuple(columns.values())


def _shape(top: _Section, columns: tuple[Column, ...]) -> TableShape:
    section = top.section("table", ("number", "columns", "header_rows", "footer_rows"))
    if section.values and not columns:
        section.fail("", "is for rules on columns, and there is no [columns.NAME]")
    count = section.count("columns", max((column.number for column in columns), default=1))
    header, footer = (section.count(name, 0) or 0 for name in ("header_rows", "footer_rows"))
    return TableShape(section.count("number", 1), count, header, footer)


def _checks(top: _Section, fields: list[str], columns: list[str]) -> tuple[Check, ...]:
    checks = []
    for number, values in enumerate(top.get("checks", list, "written [[checks]], with two brackets") or (), 1):
        section = _Section(top.path, f"checks[{number}]", values, ("add", "equals"))
        add = section.get("add", list, 'a list of names, such as ["first", "second"]')
        equals = section.get("equals", str, "a name in quotes")
        if not add or not equals:
            section.fail("equals" if add else "add", "is missing; a check has names to `add`, and one that it `equals`")
        for key, name in [*(("add", name) for name in add), ("equals", equals)]:
            if name not in fields + columns:
                section.fail(
                    key, f"names {name!r}, which is no field or column; {_advice(str(name), fields + columns)}"
                )
        check = Check(tuple(add), equals)
        if len(set(check.names)) < len(check.names):
            section.fail("", "has one name twice")
        if len({name in fields for name in check.names}) > 1:
            section.fail("", "mixes fields and columns; a check is among fields, or among the columns of each row")
        checks.append(check)
    return tuple(checks)
