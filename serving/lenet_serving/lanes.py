"""Bounding the work that an endpoint has taken on. Triton's own queue has no bound in bytes, and knows no sizes."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Lane:
    """Holds a limited number of requests and of their bytes, waiting or under way, and answers them in threads."""

    def __init__(self, threads: int, most_requests: int, most_bytes: int) -> None:
        self._threads, self._counting = ThreadPoolExecutor(threads), threading.Lock()
        self._free_places, self._free_bytes = most_requests, most_bytes

    def take(self, size: int, answer: Callable[[], None]) -> bool:
        """Whether there was room for the request."""
        with self._counting:
            if not self._free_places or size > self._free_bytes:
                return False
            self._free_places, self._free_bytes = self._free_places - 1, self._free_bytes - size
        self._threads.submit(answer).add_done_callback(lambda _: self._release(size))
        return True

    def _release(self, size: int) -> None:
        with self._counting:
            self._free_places, self._free_bytes = self._free_places + 1, self._free_bytes + size

    def drain(self) -> None:
        self._threads.shutdown()
