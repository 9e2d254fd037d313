"""What an answer is held to as it is typed: the job's pattern and length, and a template's limits and sums."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby

from lenet.pages import columns
from lenet.pages.amounts import amount_of
from lenet.pages.extraction import Plan
from lenet.pages.rows import Row
from lenet.pages.template import Limits
from lenet.readers.alphabet import without_layout, without_marks
from lenet.readers.constraints import Length
from lenet.results import Reason

_NUMBER = re.compile(r"[-.,/:\d]*\d[-.,/:\d]*")


@dataclass(frozen=True)
class Sum:
    rows: tuple[int, ...]  # of the results; the last is the total
    decimal_mark: str

    def fault(self, texts: Mapping[int, str | None]) -> str:
        """Empty if it holds. A blank counts as 0, and None stands for what is illegible."""
        amounts = [self._amount(texts[row]) for row in self.rows]
        known = [amount for amount in amounts if amount is not None]
        if len(known) < len(amounts):
            return "A sum cannot be worked out, since a part of it is no number."
        if (total := sum(known[:-1])) == known[-1]:
            return ""
        return f"{' + '.join(map(str, known[:-1]))} makes {total}, but the total is {known[-1]}."

    def _amount(self, text: str | None) -> Decimal | None:
        return None if text is None else amount_of(text or "0", self.decimal_mark)


@dataclass(frozen=True)
class PageRules:
    limits: dict[int, Limits]  # by row of the results
    sums: list[Sum]


def rules_of(page: Mapping[int, Row], plan: Plan) -> PageRules:
    cells = {number: row for number, row in page.items() if row["box"]}
    limits = dict.fromkeys(cells, Limits(plan.pattern))
    if not (template := plan.template):
        return PageRules(limits, [])
    named = {row["field"]: number for number, row in cells.items() if row["table"] is None}
    limits |= {named[field.name]: field.limits for field in template.fields if field.name in named}
    sums = [[named[name] for name in check.names] for check in template.checks if set(check.names) <= set(named)]
    for table, numbers in groupby(cells, lambda number: cells[number]["table"]):
        places = {(cells[number]["row"], cells[number]["column"]): number for number in numbers}
        # Only the cells that the rules were applied to have their column's name.
        if table and (rows := sorted({row for (row, _), number in places.items() if cells[number]["field"]})):
            limits |= dict.fromkeys((n for (row, _), n in places.items() if row not in rows), Limits())
            ruled = columns.limits_in(template, rows)
            limits |= {places[place]: own or Limits() for place, own in ruled.items() if place in places}
            sums += [[places[at] for at in one] for one in columns.sums_in(template, rows) if set(one) <= set(places)]
    return PageRules(limits, [Sum(tuple(rows), template.decimal_mark) for rows in sums])


def faults_of(text: str, limits: Limits, length: Length | None, classes: Sequence[str]) -> Iterator[str]:
    """`classes` are those of a model of characters. A person may overrule any of these."""
    broken = limits.broken_by(text)
    if broken is Reason.PATTERN:
        yield f"It does not match the pattern {limits.pattern}"
    elif broken:
        bounds = [
            f"at {word} {bound}"
            for word, bound in (("least", limits.least), ("most", limits.most))
            if bound is not None
        ]
        yield f"It should be a number, {' and '.join(bounds)}."
    elif classes and text not in classes:
        yield f"It is none of the model's classes: {' '.join(classes[:20])}{' ...' * (len(classes) > 20)}"
    # Words pass. But `11 5` or `1?`, as a guess or a slip, is too easily accepted.
    elif not classes and re.search(r"[\d?]", text) and not _NUMBER.fullmatch(text) and not _is_foreseen(text, limits):
        yield "It is not one plain number."
    if length and len(without_marks(text)) not in length:
        wanted = str(length.least) if length.least == length.most else f"{length.least} to {length.most}"
        yield f"It should have {wanted} digits."


def _is_foreseen(text: str, limits: Limits) -> bool:
    """By a pattern, which lets any text with a space pass that would without it."""
    return bool(limits.pattern and (text == without_layout(text) or re.search(r" |\\s", limits.pattern.source)))
