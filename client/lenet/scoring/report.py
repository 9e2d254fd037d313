"""One HTML page, with no script and no outside file, that shows how a job went and which images need a look."""

from pathlib import Path

from lenet.results import Status
from lenet.scoring.charts import charts, confusion
from lenet.scoring.galleries import Gallery
from lenet.scoring.summary import Summary, Tally


def write(path: Path, template: str, **values: object) -> None:
    """Piece by piece, so that a long report is never held whole."""
    import jinja2  # most jobs have no report

    loader = jinja2.PackageLoader("lenet.scoring", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"thousands": "{:,.0f}".format, "percent": lambda share, digits=2: f"{share:.{digits}%}"}
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(pages.get_template(template).generate(**values))


def write_scores(
    path: Path, figures: Summary, tally: Tally, shown: list[Gallery], source: str, *, fields: bool
) -> None:
    guesses, matrix = confusion(tally)
    answers: dict[str, int] = {}
    for cell, count in sorted(tally.cells.items()):
        if cell.status == Status.OK:
            answers[cell.guess] = answers.get(cell.guess, 0) + count
    write(
        path,
        "report.html",
        source=source,
        figures=figures,
        charts=charts(tally, figures["min_confidence"]),
        guesses=guesses,
        matrix=None if fields else matrix,
        answers=None if fields else answers,
        fields=fields,
        galleries=shown,
    )
