"""A review as the page gets it, in JSON's types and a person's words."""

from dataclasses import asdict
from typing import Any

from lenet.errors import InputError
from lenet.pages.rows import Row
from lenet.results import Reason
from lenet.review.pictures import Pictures
from lenet.review.review import Review
from lenet.scoring.pages.rows import title_of
from lenet.scoring.workbook import ANSWERED_BY, PERSON

View = dict[str, Any]

_IMAGES_A_SHEET = 48  # for the results of `score`, which have no pages
_AHEAD = 4  # items that the page fetches before they are due
WORDS = {
    Reason.NONE: "The model accepted this. Is it right?",
    Reason.UNSURE: "The model is not sure enough of its guess.",
    Reason.NOT_A_DIGIT: "This looks more like letters or a scribble than a number.",
    Reason.EMPTY: "The model found nothing written here.",
    Reason.UNREADABLE: "The file could not be read.",
    Reason.SEVERAL_CHARACTERS: "There seems to be more than one character.",
    Reason.SEVERAL_LINES: "There seems to be a second line of writing.",
    Reason.SEVERAL_NUMBERS: "There seem to be two numbers, side by side.",
    Reason.UNKNOWN_CHARACTER: "It holds a letter or sign that the model does not know, shown as ?.",
    Reason.STRUCK_OUT: "Something seems to be struck out.",
    Reason.CUT_OFF: "The writing runs out of the picture.",
    Reason.RAISED_DIGITS: "Some digits are raised, as cents are on a cheque.",
    Reason.PAGE: "This is a whole page, and not one number.",
    Reason.LENGTH: "It does not have as many digits as it should.",
    Reason.PATTERN: "It does not match the pattern.",
    Reason.GRID: "The table's lines are unclear, so this may be in the wrong row or column.",
    Reason.RANGE: "It is outside the range that the template allows.",
    Reason.CHECK: "It is part of a sum that does not hold.",
    Reason.NO_FIT: "The page differs from the template here, so this may be another field.",
    Reason.NO_TABLE: "No ruled table was found on this page.",
    Reason.ILLEGIBLE: "A person could not read this.",
}


class Views:
    """Each takes the review's lock, but never while it decodes a picture."""

    def __init__(self, review: Review) -> None:
        self._review, self._results, self.pictures = review, review.results, Pictures(review.results)
        self.sheets = (
            len(self._results.images) if self._results.is_of_pages else -(-len(self._results) // _IMAGES_A_SHEET)
        )

    def state(self, after: int = -1) -> View:
        review, results = self._review, self._results
        with review.lock:
            review.refresh()
            return {
                "name": results.path.name,
                "notes": review.notes,
                "rows": len(results),
                "isOfPages": results.is_of_pages,
                "sheets": self.sheets,
                "left": review.left,
                "answered": len(review.answers),
                "open": review.open_after(after, _AHEAD),
                "drawn": review.to_spot_check(_AHEAD),
                "estimate": asdict(review.estimate()),
                "learned": results.learned.get("outcome"),
            }

    def _sheet_of(self, number: int) -> int:
        return self._results.image_of(number) if self._results.is_of_pages else number // _IMAGES_A_SHEET

    def _cell(self, number: int, row: Row) -> View:
        now = self._review.as_it_stands(number, row)
        is_theirs = now[ANSWERED_BY] == PERSON
        return {
            "number": number,
            "title": _name_of(row),
            "status": now["status"],
            "isTheirs": is_theirs,
            "isOpen": self._review.is_open(number),
            "isAnswerable": bool(self._results.answerable[number]),
            "text": now["label"] if is_theirs else now["guess"],
            "guess": now["guess"],
            "confidence": row["confidence"],
            "why": "You have answered this." if is_theirs else row["error"] or WORDS[Reason(now["reason"])],
            "revision": self._review.revisions[number],
        }

    def item(self, number: int) -> View:
        with self._review.lock:
            cell = self._cell(number, self._results.row(number))
        image = self._results.image_of(number)
        whole = self._whole(image)
        outline = whole.pop("outlines", {}).get(number)
        return cell | whole | {"outline": outline, "sheet": self._sheet_of(number)}

    def _whole(self, image: int) -> View:
        try:
            whole = self.pictures.whole(image)
        except InputError as error:
            return {"problem": str(error)}
        return {"image": image, "size": whole.size, "outlines": whole.outlines}

    def sheet(self, sheet: int) -> View:
        results, first = self._results, sheet * _IMAGES_A_SHEET
        numbers = results.rows_on(sheet) if results.is_of_pages else range(len(results))[first:][:_IMAGES_A_SHEET]
        with self._review.lock:
            rows = results.rows(numbers)
            cells = [
                self._cell(number, row) | {key: row.get(key) for key in ("table", "row", "column", "field")}
                for number, row in rows.items()
                if row.get("box", True)
            ]
        if not results.is_of_pages:
            return {"title": f"Images {numbers[0] + 1:,} to {numbers[-1] + 1:,}", "cells": cells}
        top = rows[numbers[0]]
        trouble = {} if top["box"] else {"trouble": top["error"]}
        return {"title": title_of(top), "cells": cells} | trouble | self._whole(sheet)


def _name_of(row: Row) -> str:
    if "outline" not in row:
        return str(row["id"])
    place = [f"table {row['table']}, row {row['row']}, column {row['column']}"] if row["table"] else []
    return " \N{MIDDLE DOT} ".join([title_of(row), *place, *filter(None, [row["field"]])])
