"""Riding out a server's faults. Inference changes nothing there, so asking twice is safe."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import tenacity

from lenet.errors import DeadlineError, LenetError, UnavailableError
from lenet.runtime.base import Deadline
from lenet.runtime.transports import NotServedError

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_FIRST_ATTEMPT = 10.0  # seconds; then another replica may be tried. It doubles, in case the server is only slow.
_NOT_SERVED_GRACE = 2.0  # seconds; a server that is stopping drops its models before it drops its port
_STALLED = 2.0  # seconds, after which one line tells a user why
# From 20 ms to 1 s, half of it by chance: callers that failed together must not return so.
_PAUSES = tenacity.wait_exponential(0.01, max=0.5) + tenacity.wait_random_exponential(0.01, max=0.5)
_PASSING = (UnavailableError, NotServedError)


class Retries:
    """Those of one request."""

    def __init__(self, deadline: Deadline, closed: threading.Event) -> None:
        self._deadline, self._closed = deadline, closed
        self._patience, self._warned, self._began = _FIRST_ATTEMPT, False, time.monotonic()
        self._missing_since: float | None = None

    def call(self, attempt: Callable[[float], Result]) -> Result:
        """`attempt` is given the seconds that it may take."""
        try:
            result = self._try(attempt)  # setting up retries would take a tenth of a small request's time
        except _PASSING as error:
            result = self._again(attempt, [error])
        self._deadline.renew()
        return result

    def _again(self, attempt: Callable[[float], Result], failures: list[Exception]) -> Result:
        def counting_the_first() -> Result:
            if failures:
                raise failures.pop()
            return self._try(attempt)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PASSING),
            wait=_PAUSES,
            stop=self._is_hopeless,
            before_sleep=self._note,
            sleep=self._pause,
        )
        try:
            return retrying(counting_the_first)
        except tenacity.RetryError as stopped:
            if isinstance(error := stopped.last_attempt.exception(), NotServedError):
                raise error from None
            raise DeadlineError(f"gave up after {self._deadline.seconds:g} s: {error}") from None

    def _try(self, attempt: Callable[[float], Result]) -> Result:
        if self._closed.is_set():
            raise LenetError("this Client was closed during the call")
        try:
            return attempt(max(min(self._deadline.left(), self._patience), 0.1))
        except NotServedError:
            self._missing_since = self._missing_since or time.monotonic()
            raise
        except UnavailableError as error:
            self._missing_since = None
            self._patience *= 2 if isinstance(error, DeadlineError) else 1
            raise

    def _is_hopeless(self, state: tenacity.RetryCallState) -> bool:
        is_gone = self._missing_since is not None and time.monotonic() - self._missing_since > _NOT_SERVED_GRACE
        return is_gone or self._deadline.left() <= state.upcoming_sleep

    def _note(self, state: tenacity.RetryCallState) -> None:
        is_news = not self._warned and time.monotonic() - self._began > _STALLED
        self._warned |= is_news
        cause = str(state.outcome and state.outcome.exception()).partition(";")[0]
        log.log(
            logging.INFO if is_news else logging.DEBUG,
            "trying again for up to %.0f s: %s",
            self._deadline.left(),
            cause,
        )

    def _pause(self, seconds: float) -> None:
        self._closed.wait(seconds)
