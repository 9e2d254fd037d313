"""A review under way: what a person has answered, what is still open, and the results with both."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa

from lenet.errors import InputError, LenetError
from lenet.files.pages import split_page
from lenet.pages.rows import Row
from lenet.pages.template import Limits
from lenet.readers.alphabet import canonical
from lenet.readers.constraints import Length
from lenet.results import Reason, Status
from lenet.review import log, spot_check
from lenet.review.log import LOG, Correction, Kind
from lenet.review.results import Results
from lenet.review.rules import PageRules, faults_of, rules_of
from lenet.review.table import patched
from lenet.scoring.origin import made_folder
from lenet.scoring.workbook import ANSWERED_BY, MODEL, PERSON

_REASONS = {Kind.TEXT: Reason.NONE, Kind.BLANK: Reason.EMPTY, Kind.ILLEGIBLE: Reason.ILLEGIBLE}
_CHANGED = pa.schema(dict.fromkeys(("status", "label", "guess", "reason", ANSWERED_BY), pa.string()))


class AnsweredMeanwhileError(InputError):
    """In another tab."""


@dataclass(frozen=True)
class Fault:
    words: str
    is_firm: bool = True  # false for a sum whose other parts are still open, and may be what is wrong


class Review:
    """Threads may share one, by holding its `lock`."""

    def __init__(self, results: Results) -> None:
        self.results, self.lock, self.notes = results, threading.RLock(), list(results.notes)
        self._stacks, self._history = defaultdict[int, list[Correction]](list), list[int]()
        self.answers: dict[int, Correction] = {}  # by row
        self.revisions = Counter[int]()
        self._rules = lru_cache(16)(self._rules_on)
        self._replay()
        self._work_out()

    def _replay(self) -> None:
        path, elsewhere, damaged = self.results.folder / LOG, Counter[tuple[str, str]](), []
        for line, correction in log.read_log(path):
            if correction is None:
                damaged.append(line)
            elif (number := self._row_for(correction)) is not None:
                self._apply(number, correction)
            else:
                place = correction.image, f"{correction.sha256}{correction.box}"
                elsewhere[place] += -1 if correction.kind is Kind.UNDO else 1
        if kept := +elsewhere:
            self.notes.append(
                f"Corrections of pictures that these results do not hold: {len(kept):,}, such as one of "
                f"{next(iter(kept))[0]}. They stay in {path}, and count again when their pictures are read."
            )
        if damaged:
            self.notes.append(f"Damaged lines of {path} were passed over: {len(damaged):,}, from line {damaged[0]}.")

    def _row_for(self, correction: Correction) -> int | None:
        results = self.results
        if correction.results == results.token and 0 <= correction.row < len(results):
            return correction.row
        image, wanted = results.by_name.get(correction.image), (correction.sha256, split_page(correction.image)[1])
        if image is None or self._content_of(image) != wanted:
            image = self._by_content.get(wanted)
        return None if image is None else results.row_at(image, correction.box)

    def _content_of(self, image: int) -> tuple[str, int] | None:
        name = self.results.images[image]
        try:
            return self.results.source.digest(name), split_page(name)[1]
        except LenetError:
            return None

    @cached_property
    def _by_content(self) -> dict[tuple[str, int] | None, int]:
        """For files that were renamed. It reads them all."""
        return {self._content_of(image): image for image in reversed(range(len(self.results.images)))}

    def _apply(self, number: int, correction: Correction) -> None:
        stack = self._stacks[number]
        if correction.kind is not Kind.UNDO:
            stack.append(correction)
            self._history.append(number)
        elif stack:
            stack.pop()
            del self._history[-1 - self._history[::-1].index(number)]
        if stack:
            self.answers[number] = stack[-1]
        else:
            self.answers.pop(number, None)
        self.revisions[number] += 1

    def refresh(self) -> None:
        if self.results.refresh():
            self._work_out()

    def _work_out(self) -> None:
        self._doubtful, self._accepted = self.results.doubtful(), self.results.accepted()
        self._open, self.against_sums = self._doubtful.copy(), set[int]()
        self._open[list(self.answers)] = False
        for image in set(map(self.results.image_of, self.answers)) if self.results.plan.template else ():
            self._check_sums(image)
        order = spot_check.drawn(len(self.results), self.results.token)
        self._drawn = order[self._accepted[order]]

    def _rules_on(self, image: int) -> PageRules:
        if not self.results.is_of_pages:
            return PageRules({image: Limits(self.results.plan.pattern)}, [])
        return rules_of(self.results.rows(self.results.rows_on(image)), self.results.plan)

    def _text_of(self, number: int) -> str | None:
        """None for what is no number."""
        if answer := self.answers.get(number):
            return None if answer.kind is Kind.ILLEGIBLE else answer.text
        guess: str = self.results.table["guess"][number].as_py()
        return guess or ("" if self.results.statuses[number] == Status.BLANK else None)

    def _check_sums(self, image: int) -> None:
        """Where a person's answer breaks a sum, the model's other answers in it can no longer be trusted."""
        sums = [one for one in self._rules(image).sums if not self.answers.keys().isdisjoint(one.rows)]
        broken = [one for one in sums if one.fault({number: self._text_of(number) for number in one.rows})]
        rows = self.results.rows_on(image)

        def is_trusted(number: int) -> bool:
            return bool(self._accepted[number]) or self.results.statuses[number] == Status.BLANK

        self.against_sums.difference_update(rows)
        self.against_sums |= {n for one in broken for n in one.rows if n not in self.answers and is_trusted(n)}
        for number in rows:
            is_doubted = self._doubtful[number] or (number in self.against_sums and self.results.answerable[number])
            self._open[number] = is_doubted and number not in self.answers

    @property
    def left(self) -> int:
        return int(np.count_nonzero(self._open))

    def is_open(self, number: int) -> bool:
        return bool(self._open[number])

    def open_after(self, number: int, count: int) -> list[int]:
        return list((np.flatnonzero(self._open[number + 1 :])[:count] + number + 1).tolist())

    def faults(self, number: int, kind: Kind, text: str) -> list[Fault]:
        """What speaks against that answer."""
        results, origin, row = self.results, self.results.origin, self.results.row(number)
        rules, faults = self._rules(results.image_of(number)), list[Fault]()
        if kind is Kind.TEXT:
            length = Length.of(origin.length) if origin.length else None
            classes = () if "characters" in row else origin.classes
            faults += map(Fault, faults_of(text, rules.limits.get(number, Limits()), length, classes))
        for one in rules.sums if kind is not Kind.ILLEGIBLE else ():
            if number in one.rows and (words := one.fault({n: self._text_of(n) for n in one.rows} | {number: text})):
                faults.append(Fault(words, not any(self._open[other] for other in one.rows if other != number)))
        return faults

    def answer(self, number: int, kind: Kind, text: str, revision: int) -> None:
        """`revision` is the row's, as the person saw it. Raises `OSError` if the answer could not be stored."""
        results, row = self.results, self.results.row(number)
        if not results.answerable[number]:
            raise InputError(f"{row['id']} has no picture to answer for")
        if revision != self.revisions[number]:
            raise AnsweredMeanwhileError(f"{row['id']} was answered in another tab; its answer is now shown")
        image, time = results.images[results.image_of(number)], datetime.now(UTC).isoformat(timespec="seconds")
        place = image, results.source.digest(image), row.get("box"), results.token, number
        self._store(number, Correction(kind, text, *place, row["guess"], row["status"], time))

    def undo(self, number: int | None = None) -> tuple[int, Correction]:
        """The latest answer for that row, or the latest of all. Returns what was taken back."""
        if (number := self._history[-1] if number is None and self._history else number) not in self.answers:
            raise InputError("there is nothing to undo")
        assert number is not None
        undone = self.answers[number]
        self._store(number, replace(undone, kind=Kind.UNDO, time=datetime.now(UTC).isoformat(timespec="seconds")))
        return number, undone

    def _store(self, number: int, correction: Correction) -> None:
        log.append(made_folder(self.results.path) / LOG, correction)
        self._apply(number, correction)
        self._check_sums(self.results.image_of(number))

    def _is_for_spot_check(self, number: int) -> bool:
        """Not what a person was asked about for being doubtful, and a later model accepts."""
        stack = self._stacks.get(number)
        return not stack or stack[0].status == Status.OK

    def to_spot_check(self, count: int) -> list[int]:
        return list(islice((n for n in map(int, self._drawn) if n not in self.answers), count))

    def estimate(self) -> spot_check.Estimate:
        """From the sample up to its first gap: what was corrected beyond that was picked by eye, and not by chance."""
        sample = filter(self._is_for_spot_check, takewhile(self.answers.__contains__, map(int, self._drawn)))
        labels = self.results.table["label"]
        wrong = [canonical(self.answers[number].text) != canonical(labels[number].as_py()) for number in sample]
        return spot_check.Estimate.of(wrong, len(self._drawn) - int(self._accepted[list(self.answers)].sum()))

    def as_it_stands(self, number: int, row: Row) -> Row:
        """The row, with a person's answer or a broken sum."""
        if answer := self.answers.get(number):
            reason = _REASONS[answer.kind]
            own = {"label": answer.text, "guess": answer.guess, ANSWERED_BY: PERSON}
        elif number in self.against_sums:
            reason, own = Reason.CHECK, {"label": ""}
        else:
            return {ANSWERED_BY: MODEL} | row
        return row | {ANSWERED_BY: MODEL, "status": reason.status.value, "reason": reason.value} | own

    def corrected(self) -> pa.Table:
        table, numbers = self.results.table, [*self.answers, *self.against_sums]
        if ANSWERED_BY not in table.column_names:
            table = table.append_column(ANSWERED_BY, pa.repeat(MODEL, len(table)))
        rows = map(self.as_it_stands, numbers, table.select(_CHANGED.names).take(np.array(numbers, int)).to_pylist())
        return patched(table, numbers, pa.Table.from_pylist(list(rows), _CHANGED))
