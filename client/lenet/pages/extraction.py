"""From a page's image to its `Page`: a half that needs no model and runs in any process, and a half that reads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from lenet.arrays import Pixels
from lenet.errors import InputError, LenetError
from lenet.files.images import ImageLike, decode_with_zoom
from lenet.files.pages import split_page
from lenet.files.writing import StrPath
from lenet.pages import columns
from lenet.pages.forms import PreparedForm, prepare_form, read_form
from lenet.pages.network import Network, answer
from lenet.pages.results import Page, Table
from lenet.pages.tables import Answer, PreparedTables, prepare_tables, read_variants
from lenet.pages.template import Template, read_template
from lenet.readers import Reader
from lenet.readers.constraints import Pattern
from lenet.readers.prepared import cause_of
from lenet.results import Reason
from lenet.vision.thumbnails import to_grey

VERSION = 2  # of how pages are cut and their answers put together; a job of another is begun again

_NO_TABLE = "no ruled table was found on this page"
_NO_FIT = "this page does not fit the template's page"


@dataclass(frozen=True)
class Plan:
    """What is asked of each page."""

    template: Template | None
    pattern: Pattern | None

    @classmethod
    def of(cls, template: StrPath | None, pattern: str | None) -> Self:
        usual = None if pattern is None else Pattern(pattern)
        return cls(None if template is None else read_template(template, usual), usual)

    @property
    def has_tables(self) -> bool:
        return not self.template or bool(self.template.columns)

    @property
    def kinds(self) -> list[bool]:
        """For each model that is needed, whether it is one of fields, as opposed to characters."""
        fields = self.template.fields if self.template else ()
        return sorted({not field.boxes for field in fields} | ({True} if self.has_tables else set()))


@dataclass(frozen=True)
class PreparedPage:
    form: PreparedForm | None = None
    tables: PreparedTables | None = None
    picture: tuple[Pixels, float] | None = None  # in grey, with its zoom
    reason: Reason = Reason.NONE
    error: str = ""


@dataclass(frozen=True)
class Preparer:
    plan: Plan
    lines: Reader | None
    characters: Reader | None
    keeps_pictures: bool = False

    def prepare(self, images: Iterable[ImageLike | InputError]) -> list[PreparedPage]:
        pages = []
        for image in images:
            try:
                pages.append(self._prepared(image))
            except Exception as error:
                pages.append(PreparedPage(reason=Reason.UNREADABLE, error=_cause_of(error)))
        return pages

    def prepare_at_once(self, images: object) -> None:
        """Every page is worth another process."""

    def _prepared(self, image: ImageLike | InputError) -> PreparedPage:
        picture, zoom = decode_with_zoom(image)
        grey, template, form = to_grey(picture), self.plan.template, None
        if template and template.original:
            form = prepare_form(template, grey, zoom, self.lines, self.characters)
            if form is None:
                return PreparedPage(reason=Reason.NO_FIT, error=_NO_FIT)
        tables = prepare_tables(self.lines, grey, zoom) if self.lines and self.plan.has_tables else None
        return PreparedPage(form, tables, (grey, zoom) if self.keeps_pictures else None)


@dataclass(frozen=True)
class Extractor:
    plan: Plan
    lines: Network | None
    characters: Network | None

    @classmethod
    def of(cls, plan: Plan, networks: Sequence[Network]) -> Self:
        by_kind = {network.reads_fields: network for network in networks}
        return cls(plan, by_kind.get(True), by_kind.get(False))

    @property
    def preparer(self) -> Preparer:
        """Raises `InputError` for a pattern that the model can never match."""
        template = self.plan.template
        limits = (
            [*(one.limits for one in template.fields), *(one.limits for one in template.columns)] if template else []
        )
        for pattern in filter(None, {self.plan.pattern, *(one.pattern for one in limits)}):
            pattern.check(next(network.card.labels for network in (self.lines, self.characters) if network))
        lines, characters = (
            network.reader.thorough() if network else None for network in (self.lines, self.characters)
        )
        return Preparer(self.plan, lines, characters)

    def read(self, name: str, prepared: PreparedPage) -> Page:
        """`name` is the page's id in its dataset."""
        file, number = split_page(name)
        try:
            return self._filled(Page(file, number, error=prepared.error, reason=prepared.reason), prepared)
        except Exception as error:
            return Page(file, number, error=_cause_of(error), reason=Reason.UNREADABLE)

    def _filled(self, page: Page, prepared: PreparedPage) -> Page:
        if prepared.form and self.plan.template:
            page = replace(page, fields=read_form(prepared.form, self.plan.template, self.lines, self.characters))
        if prepared.tables is not None and self.lines:
            page = replace(page, tables=self._tables(prepared.tables, self.lines))
            wanted = (self.plan.template and self.plan.template.table.number) or 1
            if len(page.tables) < wanted:
                error = (
                    f"the template is for table {wanted}, and this page has {len(page.tables)}"
                    if page.tables
                    else _NO_TABLE
                )
                page = replace(page, reason=Reason.NO_TABLE, error=error)
        return page

    def _tables(self, prepared: PreparedTables, lines: Network) -> tuple[Table, ...]:
        """Which way is up is judged without any pattern."""
        by, template = cache(lambda pattern: partial(answer, lines, pattern)), self.plan.template
        variants: list[Callable[[int], Answer]] = [lambda column: by(self.plan.pattern)]
        own = {one.number: one.limits.pattern for one in template.columns} if template else {}
        if any(pattern != self.plan.pattern for pattern in own.values()):
            variants.append(lambda column: by(own.get(column, self.plan.pattern)))
        return tuple(
            columns.ruled(template, table[0], table[-1], lines.rules.min_confidence)
            if template and columns.is_meant(template, number)
            else table[0]
            for number, table in enumerate(read_variants(prepared, by(None), variants), 1)
        )


def _cause_of(error: Exception) -> str:
    """What goes wrong with a page is its error, and costs no other. A fault of the model or the server is raised."""
    if isinstance(error, LenetError) and not isinstance(error, InputError):
        raise error
    return cause_of(error)
