"""The figures of a scoring job."""

from collections import Counter
from typing import Any

from lenet.client import Client
from lenet.prediction import Prediction, Status

Summary = dict[str, Any]


class Tally:
    def __init__(self) -> None:
        self.count = 0
        self._rows: Counter[tuple[Status, bool | None]] = Counter()

    def add(self, prediction: Prediction, truth: str | None = None) -> None:
        self.count += 1
        self._rows[prediction.status, None if truth is None else prediction.guess == truth] += 1

    def summary(self, client: Client, seconds: float) -> Summary:
        statuses = {status.value: sum(self._rows[status, right] for right in (None, True, False)) for status in Status}
        summary: Summary = {
            "count": self.count,
            "statuses": statuses,
            "model": client.card.fingerprint,
            "device": client.device,
            "images_per_second": round(self.count / seconds, 1),
        }
        if all(right is not None for _, right in self._rows):
            summary["accuracy"] = sum(self._rows[status, True] for status in Status) / self.count
            summary["coverage"] = statuses["ok"] / self.count
            summary["accepted_error"] = self._rows[Status.OK, False] / max(statuses["ok"], 1)
        return summary
