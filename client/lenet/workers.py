"""Doing several things at once, with their order kept and only a few of them in memory."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from importlib.machinery import ModuleSpec
from itertools import chain, islice
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any, TypeVar

import cv2

from lenet.errors import LenetError

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST_WORKERS = 16
_shared: Any = None  # in a worker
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


def in_parallel(
    work: Callable[[Shared, Job], Result],
    shared: Shared,
    jobs: Iterable[Job],
    shortcut: Callable[[Job], Result | None] = lambda job: None,
) -> Generator[Result, None, None]:
    """`work(shared, job)` for each job, in a process on each core. `shared` is sent to each only once.

    Where `shortcut` has a result for a job, no worker is troubled with it.
    """
    jobs = iter(jobs)
    first = list(islice(jobs, 3))
    workers = min(cores(), _MOST_WORKERS)
    # Starting processes would cost more than it saves; and the worker of another pool may have none.
    if len(first) < 3 or workers == 1 or multiprocessing.current_process().daemon:
        yield from (shortcut(job) or work(shared, job) for job in chain(first, jobs))
        return
    # Forking is not safe beside the threads of gRPC, PyTorch and ONNX Runtime. Workers start with their first job.
    context = SpawnContext() if getattr(work, "__module__", "") == "__main__" else _WithoutMain()
    pool = ProcessPoolExecutor(workers, context, _start, (shared,))

    def started(job: Job) -> Future[Result]:
        if (result := shortcut(job)) is None:
            return pool.submit(_run, work, job)
        done: Future[Result] = Future()
        done.set_result(result)
        return done

    try:
        yield from _in_order(map(started, chain(first, jobs)), 2 * workers + 1)
    except BrokenProcessPool as error:
        raise LenetError("a worker process died, perhaps for lack of memory; run the command again") from error
    finally:
        pool.shutdown(cancel_futures=True)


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
