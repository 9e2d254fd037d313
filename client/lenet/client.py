"""The one entry point for inference, whichever backend runs the model."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np

from lenet.arrays import Outputs, Pixels
from lenet.errors import InputError, LenetError, ModelError
from lenet.files.images import ImageLike, as_array
from lenet.files.writing import StrPath
from lenet.model.card import ModelCard
from lenet.pages.results import Page
from lenet.readers import READERS, Answers, LineReader, Prepared, Reader, Rules
from lenet.readers.constraints import Length, LengthLike, Pattern
from lenet.readers.many import name_or_row, prepared_many
from lenet.results import Prediction, Reading, Status
from lenet.runtime.base import Model, Settings
from lenet.runtime.headers import Headers
from lenet.runtime.session import CLOSED, Session, check_batch
from lenet.runtime.sessions import Role, Sessions
from lenet.workers import held_to

if TYPE_CHECKING:
    from lenet.datasets.stack import Sources
    from lenet.pages.extraction import Plan

Tag = TypeVar("Tag")
Result = TypeVar("Result")
Folder = str | os.PathLike[str]

TIMEOUT = 60.0  # seconds: enough for a restart of 30, and for noticing it


class Client:
    """Reads characters and whole numbers with a model in this process or on a Triton server. Threads may share one.

    `model` is an `.onnx` file, a run folder or a URL, `grpc://host:8001[/name[/version]]` or the same with `grpcs`,
    `http` or `https`; by default the shipped model runs in process. `device` is `auto`, `cpu` or `cuda`; one that
    cannot be had is an error. `min_confidence` replaces the model's own line between `ok` and `review`. `threads`
    limits the cores that a call uses.

    Where `model` names no file and no model, `predict` uses `lenet5`, and `read` opens `lenet5_field` when it is first
    called. With `fields`, the client opens that one alone.

    For a server, `timeout` is how many seconds a call may go on, retries included, without any part of it
    succeeding. `ca_file` is the authority to trust for TLS, and `headers` go with every request.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        min_confidence: float | None = None,
        threads: int | None = None,
        timeout: float = TIMEOUT,
        ca_file: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        fields: bool = False,
    ) -> None:
        authority = str(Path(ca_file).absolute()) if ca_file else None
        sessions = Sessions(model, Settings(device, threads, timeout, authority, Headers(headers or {})))
        self._begin(sessions, Role.FIELDS if fields else Role.CHARACTERS, Rules(min_confidence), None, None)
        try:
            self._check_reads(fields=fields or self.reads_fields)
        except BaseException:
            self.close()
            raise

    @classmethod
    def of(cls, sessions: Sessions, readers: Mapping[str, Reader]) -> Self:
        """A client from its parts, for code inside Triton, whose networks and finders are the server's own."""
        client = object.__new__(cls)._begin(sessions, Role.CHARACTERS, Rules(), None, None)
        client._readers = readers
        return client

    def _begin(
        self, sessions: Sessions, role: Role, rules: Rules, pins: dict[Role, Model] | None, lender: "Client | None"
    ) -> Self:
        """`pins` is None where a server's switches are followed. With a `lender`, the sessions are only borrowed."""
        self._sessions, self._role, self.rules, self._pins = sessions, sessions.serving(role), rules, pins
        self._lender, self._closed = lender, False
        self._readers: Mapping[str, Reader] = lender._readers if lender else READERS
        return self

    def _borrower(self, role: Role, rules: Rules, pins: dict[Role, Model] | None) -> Self:
        self._check_open()
        return object.__new__(type(self))._begin(self._sessions, role, rules, pins, self)

    def __getstate__(self) -> tuple[Any, ...]:
        # The fingerprint is there for caches that hash a pickle, as that of `datasets.Dataset.map` does.
        return self._sessions, self._role, self.rules, self._pins, self.card.fingerprint

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        """Nothing is opened yet: an error here would break a process pool, and not reach the caller."""
        sessions, role, rules, pins, _ = state
        self._begin(sessions, role, rules, pins, None)

    @property
    def _session(self) -> Session:
        return self._sessions[self._role]

    @property
    def _pinned(self) -> Model | None:
        return None if self._pins is None else self._pins.setdefault(self._role, self._session.model)

    @property
    def model(self) -> Model:
        """The version that answered last. Without a version in its URL, a client follows the server's switches."""
        return self._pinned or self._session.model

    @property
    def card(self) -> ModelCard:
        """The model's labels, thresholds and fingerprint."""
        return self.model.card

    @property
    def device(self) -> str:
        """Where the model really runs: `cpu` or `cuda`."""
        return self.model.device

    @property
    def settings(self) -> Settings:
        return self._sessions.settings

    @property
    def target(self) -> Path | str | None:
        """What it was opened on: the absolute path of a file or run folder, a URL, or None for the shipped models."""
        return self._sessions.target

    @property
    def reader(self) -> Reader:
        if self.card.preprocessing not in self._readers:
            raise ModelError(f"{self.model.target} is a finder, which gives no answers; name a model that reads")
        return self._readers[self.card.preprocessing]

    @property
    def reads_fields(self) -> bool:
        return isinstance(self.reader, LineReader)

    @property
    def min_confidence(self) -> float:
        return self.rules.threshold(self.card)

    def pinned(self) -> Self:
        """A client that keeps to the present models: its calls fail rather than take another's answers. A model that
        is not open yet is pinned when it is first used. Closing this client closes that one, but not the reverse.
        """
        present = {role: session.model for role, session in self._sessions.opened().items()}
        return self._borrower(self._role, self.rules, present if self._pins is None else self._pins)

    def for_fields(self, length: LengthLike | None = None, pattern: str | None = None) -> Self:
        """The client that `read` uses, which also serves for `lenet.scoring.score`. It closes as `pinned` does."""
        rules = self.rules if length is None else replace(self.rules, length=Length.of(length))
        rules = rules if pattern is None else replace(rules, pattern=Pattern(pattern))
        client = self._borrower(Role.FIELDS, rules, self._pins)
        client._check_reads(fields=True)
        if rules.pattern:
            rules.pattern.check(client.card.labels)
        return client

    def predict(self, image: ImageLike) -> Prediction:
        """Read one character from a path, bytes, file object, PIL image or array. Raises `InputError` if unreadable."""
        self._check_reads(fields=False)
        return self._answer_one(image)

    def predict_many(self, images: Iterable[ImageLike], *, debug: Folder | None = None) -> Iterator[Prediction]:
        """Read any number of images, in order and in bounded memory. An unreadable one gives an `error` row.

        A long call goes on with a process on each core. With `debug`, the network's input for each image is saved in
        that folder.
        """
        self._check_reads(fields=False)
        return self.answer_many(images, debug=debug)

    def read(self, image: ImageLike, *, length: LengthLike | None = None, pattern: str | None = None) -> Reading:
        """Read a whole number, as `predict` does a character. `length`, as 5 or (4, 6), is how many digits it has,
        and `pattern` a regular expression that all of it matches.
        """
        return cast(Reading, self.for_fields(length, pattern)._answer_one(image))

    def read_many(
        self,
        images: Iterable[ImageLike],
        *,
        length: LengthLike | None = None,
        pattern: str | None = None,
        debug: Folder | None = None,
    ) -> Iterator[Reading]:
        """`read` for each image, in the manner of `predict_many`."""
        return cast(Iterator[Reading], self.for_fields(length, pattern).answer_many(images, debug=debug))

    def extract(
        self, source: "Sources", *, template: StrPath | None = None, pattern: str | None = None
    ) -> Iterator[Page]:
        """Read the tables of each page, or with a `template` its fields, in order and in bounded memory.

        `source` is an image as for `read`, a PDF or TIFF file, a folder, glob or archive, or a list of those. A page
        that cannot be read has an `error`. `pattern` is for all cells and fields that have none of their own.
        """
        from lenet.datasets.stack import prepared_pages  # slow to import, as is the next
        from lenet.pages.extraction import Extractor, Plan

        plan = Plan.of(template, pattern)
        extractor = Extractor.of(plan, self.for_pages(plan))
        pages = prepared_pages(source, extractor.preparer, self.settings.threads)
        return self.overlapped(lambda page: extractor.read(page[0], *page[1]), pages)

    def for_pages(self, plan: "Plan") -> list[Self]:
        """A client for each kind of model that the plan needs. One that was named comes first, and must be needed."""
        if self._sessions.is_named and self.reads_fields not in plan.kinds:
            self._check_reads(fields=plan.kinds[0], advice="for combs, name a model of characters, or no model")
        clients = [self] * (self.reads_fields in plan.kinds)
        for fields in set(plan.kinds) - {self.reads_fields}:
            role = Role.USUAL_FIELDS if fields else Role.USUAL_CHARACTERS
            clients.append(self._borrower(role, Rules(self.rules.min_confidence), self._pins))
            clients[-1]._check_reads(fields=fields)
        return clients

    def infer(self, batch: Pixels) -> Outputs:
        """Run the bare model on uint8 [N, C, 32, 32], for any N: `probabilities` and, from an RBF, `distances`, each
        [N, classes]. A model of fields takes [N, 1, 32, W] and gives [N, time steps, classes].
        """
        self._check_open()
        batch = as_array(batch) if hasattr(batch, "detach") else batch  # a tensor
        check_batch(batch, self.card)
        return self._session.run([batch], self._pinned)[0][0]

    def _answer_one(self, image: ImageLike) -> Prediction:
        with held_to(self.settings.threads):
            prepared = self.reader.prepare([image])
        (prediction,) = self.answer(prepared).predictions([name_or_row(image, 0)])
        if prediction.status is Status.ERROR:
            raise InputError(prediction.error)
        return prediction

    def answer_many(self, images: Iterable[ImageLike], *, debug: Folder | None = None) -> Iterator[Prediction]:
        """`predict_many` or `read_many`, whichever the model is for."""
        check_is_many(images)
        chunks = prepared_many(images, self.reader, self.settings.threads, Path(debug) if debug else None)
        return (row for ids, answers in self.answer_all(chunks) for row in answers.predictions(ids))

    def answer_all(self, chunks: Iterable[tuple[Tag, Prepared]]) -> Generator[tuple[Tag, Answers], None, None]:
        """`answer` for each, in order, with several under way at once."""
        return self.overlapped(lambda chunk: (chunk[0], self.answer(chunk[1])), chunks)

    def overlapped(self, call: Callable[[Tag], Result], jobs: Iterable[Tag]) -> Generator[Result, None, None]:
        """`map` for calls that use this client, with several under way at once."""
        if self.settings.threads == 1 and not isinstance(self.target, str):  # only a server works while this waits
            return (call(job) for job in jobs)
        return self._session.overlapped(call, jobs)

    def answer(self, prepared: Prepared) -> Answers:
        """The second half of a prediction, for callers that run `reader.prepare` themselves."""
        outputs, card = self.outputs(prepared)
        return self._readers[prepared.preprocessing].decide(prepared, outputs, card, self.rules)

    def outputs(self, prepared: Prepared) -> tuple[list[Outputs], ModelCard]:
        """What a reader decides from, and the card of the model that gave it."""
        self._check_open()
        _check_takes(self.model, prepared)
        reader = self._readers[prepared.preprocessing]
        outputs, model = self._session.run(reader.batch(prepared), self._pinned)
        _check_takes(model, prepared)
        if not all(np.isfinite(values).all() for part in outputs for values in part.values()):
            raise ModelError(f"model {model.card.fingerprint} gave NaN or infinity; check it with `lenet verify`")
        return outputs, model.card

    def _check_reads(self, *, fields: bool, advice: str = "use `read` in place of `predict`") -> None:
        self._check_open()
        if fields and not self.reads_fields:
            raise ModelError(
                f"{self.model.target} reads single characters; for whole numbers, name a model of fields, or no model"
            )
        if self.reads_fields and not fields:
            raise ModelError(f"{self.model.target} reads whole fields; {advice}")

    def _check_open(self) -> None:
        if self._closed:
            raise LenetError(CLOSED)
        if self._lender:
            self._lender._check_open()

    def close(self) -> None:
        self._closed = True
        if not self._lender:
            self._sessions.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_is_many(images: object) -> None:
    if isinstance(images, str | bytes | os.PathLike | Mapping) or hasattr(images, "read"):
        raise InputError("this takes an iterable of images; for one image, call predict or read")


def _check_takes(model: Model, prepared: Prepared) -> None:
    if model.card.preprocessing != prepared.preprocessing:
        raise ModelError(
            f"{model.target} needs the preprocessing {model.card.preprocessing!r}, and the images had "
            f"{prepared.preprocessing!r}; if the server's model has changed, call again"
        )
