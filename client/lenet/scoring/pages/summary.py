"""The figures of a job on pages."""

from collections import Counter

import pyarrow.compute as pc

from lenet.datasets import Dataset
from lenet.results import Reason, Status
from lenet.scoring.job import Job
from lenet.scoring.pages.rows import cell_rows, tables_in, title_of
from lenet.scoring.summary import Summary

_TROUBLES = {
    Reason.UNREADABLE: "could not be read",
    Reason.NO_TABLE: "have no table",
    Reason.NO_FIT: "do not fit the template",
    Reason.CHECK: "have a sum that does not hold",
}


def summarise(job: Job, stack: Dataset, model: str, min_confidence: float) -> Summary:
    statuses, reasons, troubles = Counter[str](), Counter[str](), Counter[str]()
    examples: dict[str, str] = {}
    tables = 0
    for batch in map(cell_rows, job.batches()):
        statuses.update(batch["status"].to_pylist())
        reasons.update(filter(None, batch["reason"].to_pylist()))
        tables += tables_in(batch)
        troubled = batch.filter(pc.field("box").is_null() | (pc.field("reason") == Reason.CHECK.value))
        columns = (troubled[name].to_pylist() for name in ("reason", "file", "page"))
        for reason, file, page in dict.fromkeys(zip(*columns, strict=True)):
            troubles[reason] += 1
            examples.setdefault(reason, title_of({"file": file, "page": page}))
    notes = [
        f"pages that {words}: {troubles[reason]:,}, such as {examples[reason]}"
        for reason, words in _TROUBLES.items()
        if troubles[reason]
    ]
    return {
        "pages": job.rows,
        "troubled_pages": {reason.value: troubles[reason] for reason in _TROUBLES},
        "tables": tables,
        "count": statuses.total(),
        "statuses": {status.value: statuses[status] for status in Status},
        "reasons": dict(reasons.most_common()),
        "model": model,
        "min_confidence": min_confidence,
        "device": job.device,
        "pages_per_second": job.rate,
        "notes": [*stack.notes, *job.notes, *notes],
    }
