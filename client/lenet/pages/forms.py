"""A form's fields: cut from a page by the template, which needs no model, and then read."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from lenet.arrays import Pixels
from lenet.model.card import PROBABILITIES
from lenet.pages.alignment import align, corners
from lenet.pages.checks import Entry, Option, checked
from lenet.pages.combs import MARGINS, Mark, View, darkness_of, read_comb
from lenet.pages.network import Network, answer
from lenet.pages.outlines import Outline, box_around, cut_out, located
from lenet.pages.results import Located
from lenet.pages.template import Field, Template
from lenet.readers import Prepared, Reader
from lenet.readers.answers import REASONS
from lenet.readers.constraints import Pattern
from lenet.results import Reading, Reason
from lenet.vision.box import Box
from lenet.vision.found import Matrix

LINE_MARGIN = 0.12  # in lengths of a field's shorter side, for writing that crosses its rules
_OFF_THE_PAGE = 0.02  # of a field's height or width


@dataclass(frozen=True)
class Place:
    """Of a field, in the page's own pixels."""

    outline: Outline
    boxes: tuple[Outline, ...]  # of a comb
    doubt: Reason


@dataclass(frozen=True)
class PreparedForm:
    size: tuple[int, int]
    zoom: float  # how many times larger the page is than the picture that the fields were cut from
    places: dict[str, Place]
    lines: list[tuple[list[Field], Prepared]]  # those with one pattern together
    boxes: Prepared | None  # of all combs, in order, each with every margin
    darkness: list[float]  # of each box


def prepare_form(
    template: Template, grey: Pixels, zoom: float, lines: Reader | None, characters: Reader | None
) -> PreparedForm | None:
    """Nothing, if the page does not fit the template."""
    assert template.original is not None
    if (alignment := align(template.original, grey, zoom)) is None:
        return None
    size = round(zoom * grey.shape[1]), round(zoom * len(grey))
    places = {field.name: _place(field, *alignment.place(field.box), size) for field in template.fields}
    if sum(place.doubt is Reason.NO_FIT for place in places.values()) > len(places) / 2:
        return None
    by_pattern = defaultdict[Pattern | None, list[Field]](list)
    for field in template.fields:
        if not field.boxes:
            by_pattern[field.limits.pattern].append(field)
    prepared = [
        (fields, lines.prepare(cut_out(grey, places[field.name].outline, zoom, LINE_MARGIN) for field in fields))
        for fields in by_pattern.values()
        if lines
    ]
    boxes = [outline for place in places.values() for outline in place.boxes]
    cuts = (cut_out(grey, outline, zoom, margin) for outline in boxes for margin in MARGINS)
    darkness = [darkness_of(cut_out(grey, outline, zoom)) for outline in boxes]
    return PreparedForm(size, zoom, places, prepared, characters.prepare(cuts) if characters else None, darkness)


def _place(field: Field, matrix: Matrix, is_there: bool, size: tuple[int, int]) -> Place:
    def outline(box: Box) -> Outline:
        return tuple((x, y) for x, y in corners(box, matrix).round(1).tolist())

    edges = np.linspace(field.box.left, field.box.right, field.boxes + 1).round().astype(int).tolist()
    boxes = tuple(outline(field.box._replace(left=left, right=right)) for left, right in pairwise(edges))
    points = corners(field.box, matrix)
    is_cut_off = (np.maximum(-points, points - size) > _OFF_THE_PAGE * np.ptp(points, axis=0) + 1).any()
    return Place(
        outline(field.box), boxes, Reason.CUT_OFF if is_cut_off else Reason.NONE if is_there else Reason.NO_FIT
    )


def read_form(
    form: PreparedForm, template: Template, lines: Network | None, characters: Network | None
) -> dict[str, Located]:
    entries, errors = dict[str, Entry](), dict[str, str]()
    for fields, prepared in form.lines:
        assert lines is not None
        readings = answer(lines, fields[0].limits.pattern, prepared).predictions([field.name for field in fields])
        for field, reading in zip(fields, readings, strict=True):
            assert isinstance(reading, Reading)
            found = located(reading.characters, form.places[field.name].outline, form.zoom, LINE_MARGIN, form.size)
            entries[field.name] = Entry.of(replace(reading, characters=found)).within(field.limits)
            errors[field.name] = reading.error
    if characters and form.boxes is not None:
        marks = iter(_marks(form, form.boxes, characters))
        for field in (field for field in template.fields if field.boxes):
            own = list(islice(marks, field.boxes))
            entries[field.name] = read_comb(field, own, characters.rules.threshold(characters.card))
            errors[field.name] = next((view.error for mark in own for view in mark.views if view.error), "")

    for name, place in form.places.items():
        if place.doubt:  # whatever was read may be something else
            entries[name] = Entry(place.doubt, Option("", 0.0))
    sums = [check.names for check in template.checks if check.equals in entries]
    least = next(network.rules.min_confidence for network in (lines, characters) if network)
    entries = checked(entries, sums, template.decimal_mark, least)
    return {
        name: entries[name].told(
            Located(
                name,
                place.doubt.status,
                error=errors[name],
                box=box_around(place.outline, form.size),
                outline=place.outline,
            )
        )
        for name, place in form.places.items()
    }


def _marks(form: PreparedForm, prepared: Prepared, network: Network) -> list[Mark]:
    outputs, card = network.outputs(prepared)
    answers, seen = network.reader.decide(prepared, outputs, card, network.rules), prepared.seen()
    shares = dict(zip(prepared.rows.tolist(), outputs[0][PROBABILITIES] if outputs else (), strict=True))
    views = []
    for row in range(len(prepared)):
        probabilities = {}
        if row in shares:  # the confidence, unlike these, allows for the chance that it is no digit
            scaled = shares[row].astype(float) * max(answers.confidences[row], 1e-6) / float(shares[row].max())
            probabilities = dict(zip(card.labels, scaled.tolist(), strict=True))
        views.append(View(REASONS[answers.reasons[row]], probabilities, seen.get(row), answers.errors.get(row, "")))
    outlines = [outline for place in form.places.values() for outline in place.boxes]
    marks = [
        Mark(views[number * len(MARGINS) : (number + 1) * len(MARGINS)], box_around(outline, form.size), None)
        for number, outline in enumerate(outlines)
    ]
    digits = [darkness for mark, darkness in zip(marks, form.darkness, strict=True) if mark.reason is Reason.NONE]
    if not digits or not (usual := float(np.median(digits))):
        return marks
    return [mark._replace(darkness=darkness / usual) for mark, darkness in zip(marks, form.darkness, strict=True)]
