"""Doing several things at once, with their order kept and only a few of them in memory."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from itertools import chain, islice
from multiprocessing.context import BaseContext, SpawnContext, SpawnProcess
from typing import Any, Generic, TypeVar

import cv2

from lenet.errors import LenetError

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WORKERS = 16
_PATIENCE = 0.4  # seconds of work that show a call to be long. A worker takes about as long to start.
_shared: Any = None  # in a worker
_warm: BaseContext | None = None
_starting = threading.Lock()


class _Worker(SpawnProcess):
    """One that does not run the main script again, which therefore needs no `if __name__ == "__main__":`."""

    def start(self) -> None:
        main = sys.modules["__main__"]
        with _starting:
            # `multiprocessing` imports the main module by this name, and takes `__main__` to be there already.
            spec, main.__spec__ = main.__spec__, ModuleSpec("__main__", None)
            try:
                super().start()
            finally:
                main.__spec__ = spec


class _WithoutMain(SpawnContext):
    Process = _Worker


def warm_up(*modules: str) -> None:
    """For a command, before its own slow start: one process imports these meanwhile, and workers are forked from it."""
    global _warm
    if sys.platform == "linux" and cores() > 1:
        from multiprocessing import forkserver

        os.environ["PYTHONSAFEPATH"] = "1"  # or it would import from the working folder first
        forkserver.set_forkserver_preload(list(modules))
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # which it inherits
        with suppress(OSError):  # it needs a socket in the temporary folder, and workers can do without it
            forkserver.ensure_running()
            _warm = multiprocessing.get_context("forkserver")
        signal.signal(signal.SIGINT, handler)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    pool: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
) -> Generator[Result, None, None]:
    """`map`, with up to `ahead` jobs under way in the pool at once."""
    return _in_order((pool.submit(work, job) for job in jobs), ahead)


def _in_order(futures: Iterable[Future[Result]], ahead: int) -> Generator[Result, None, None]:
    pending: deque[Future[Result]] = deque()
    try:
        for future in futures:
            pending.append(future)
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def held_to(most_cores: int | None) -> Iterator[None]:
    """OpenCV shares a large picture among threads, and has one count of them for the whole process."""
    if most_cores is None or (before := cv2.getNumThreads()) <= most_cores:
        yield
        return
    cv2.setNumThreads(most_cores)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


@dataclass
class Crew(Generic[Shared, Job, Result]):
    """Does `work(shared, job)` for each job, in a process on each core. `shared` is sent to each only once.

    Where `shortcut` has a result for a job, no worker is troubled with it.
    """

    work: Callable[[Shared, Job], Result]
    shared: Shared
    shortcut: Callable[[Job], Result | None] = lambda job: None
    most_cores: int | None = None
    _spent: float = 0.0  # seconds, on jobs that a worker could have done

    def results(self, jobs: Iterable[Job]) -> Generator[Result, None, None]:
        jobs, is_worth_it = self._looked_at(jobs)
        if is_worth_it:
            with self._pool() as pool:
                yield from self._from(pool, jobs)
        yield from map(self._here, jobs)

    def results_for_a_caller(self, jobs: Iterable[Job]) -> Generator[Result, None, None]:
        """For a call from a user's program, which may be short. It works by itself at first, and then until a worker
        is up; where none can be started, to the end.
        """
        jobs = iter(jobs)
        # In a pool's worker, the other cores are taken. A frozen program would start itself again, and not Python.
        is_alone = bool(multiprocessing.parent_process() or getattr(sys, "frozen", False))
        yield from self._here_until(lambda: self._spent >= _PATIENCE and not is_alone, jobs)
        jobs, is_worth_it = self._looked_at(jobs)
        with ExitStack() as stack:
            greetings = []
            with suppress(Exception):  # a pool that breaks while it starts raises errors of many kinds
                if is_worth_it:
                    pool = stack.enter_context(self._pool())
                    greetings = [pool.submit(int) for _ in range(self._workers)]
            yield from self._here_until(lambda: any(one.done() and not one.exception() for one in greetings), jobs)
            if greetings:
                yield from self._from(pool, jobs)

    @property
    def _workers(self) -> int:
        return min(cores(), self.most_cores or _MOST_WORKERS)

    def _looked_at(self, jobs: Iterable[Job]) -> tuple[Iterator[Job], bool]:
        """And whether workers would save more than they cost. The worker of another pool may have none."""
        first = list(islice(jobs := iter(jobs), 3))
        has_cores = self._workers > 1 and not multiprocessing.current_process().daemon
        return chain(first, jobs), has_cores and len(first) == 3

    def _here(self, job: Job) -> Result:
        with held_to(self.most_cores):
            if (result := self.shortcut(job)) is None:
                since = time.perf_counter()
                result = self.work(self.shared, job)
                self._spent += time.perf_counter() - since
        return result

    def _here_until(self, is_over: Callable[[], bool], jobs: Iterator[Job]) -> Iterator[Result]:
        for job in jobs:
            yield self._here(job)
            if is_over():
                return

    @contextmanager
    def _pool(self) -> Iterator[Executor]:
        # Forking this process is not safe beside the threads of gRPC, PyTorch and ONNX Runtime.
        context = SpawnContext() if getattr(self.work, "__module__", "") == "__main__" else _WithoutMain()
        pool = ProcessPoolExecutor(self._workers, _warm or context, _start, (self.shared,))
        try:
            yield pool
        except BrokenProcessPool as error:
            raise LenetError("a worker process died, perhaps for lack of memory; run the command again") from error
        finally:
            pool.shutdown(cancel_futures=True)

    def _from(self, pool: Executor, jobs: Iterable[Job]) -> Iterator[Result]:
        def started(job: Job) -> Future[Result]:
            if (result := self.shortcut(job)) is None:
                return pool.submit(_run, self.work, job)
            done: Future[Result] = Future()
            done.set_result(result)
            return done

        return _in_order(map(started, jobs), 2 * self._workers + 1)


def ahead(results: Generator[Result, None, None]) -> Generator[Result, None, None]:
    """The same results, with the next one made in a thread while the caller works on this one."""
    with closing(results), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, results, None)
        while (result := coming.result()) is not None:
            coming = thread.submit(next, results, None)
            yield result


def _start(shared: object) -> None:
    global _shared
    _shared = shared
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """After `kill -9` nobody is left to stop a worker."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(work: Callable[[Any, Job], Result], job: Job) -> Result:
    return work(_shared, job)
