"""`lenet extract` and `lenet template`"""

from pathlib import Path

from lenet_cli.options import Parser
from lenet_cli.score import finish, job_options, model_and_statuses, start_workers
from lenet_cli.terminal import print_table, progress_bars, say


def extract(arguments: list[str]) -> int:
    """Turn pages into a spreadsheet: their ruled tables, or the fields of a form. The same command goes on."""
    parser = Parser(extract)
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="an image, a PDF or TIFF file, a folder, quoted glob, zip or tar")
    parser.add_job("also write the pages, with their answers drawn on them")
    add("--template", type=Path, metavar="FORM.toml", help="a form's fields, or rules for a table's columns")
    parser.add_pattern("that all of a cell or field matches, unless the template has a pattern for it")
    parser.add_model()
    given = parser.parse(arguments)

    start_workers(given, "lenet.pages.extraction")
    from lenet import scoring
    from lenet.pages.extraction import Plan

    plan = Plan.of(given.template, given.pattern)
    with parser.client(given, fields=all(plan.kinds)) as client, progress_bars() as progress:
        figures = scoring.extract(
            client, given.sources, given.out, template=plan, progress=progress, **job_options(given)
        )
    rows = [("pages", f"{figures['pages']:,}, at {figures['pages_per_second']:,.1f} a second")]
    rows += [("tables", f"{figures['tables']:,}")] * plan.has_tables
    return finish(figures, rows + model_and_statuses(figures), given.out)


def template(arguments: list[str]) -> int:
    """Draft a template from one page of a form, with a picture of its numbered boxes."""
    parser = Parser(template)
    add = parser.add_argument
    add("page", metavar="PAGE", help="a clean, upright copy; of a PDF or TIFF file the first page, or FILE#page=N")
    add("--out", type=Path, required=True, metavar="FORM.toml", help="the two pictures are written beside it")
    parser.add_overwrite()
    given = parser.parse(arguments)

    from lenet.pages.drafting import draft_template

    fields, (out, boxes, page) = draft_template(given.page, given.out, overwrite=given.overwrite)
    print_table([("template", f"{out}, with {len(fields):,} fields"), ("boxes", str(boxes)), ("page", str(page))])
    advice = (
        "name the fields that you want, and delete the others" if fields else "no ruled box was found; add each field"
    )
    say(f"note: {advice}")
    return 0
