"""`lenet review`"""

import sys
from importlib.util import find_spec
from pathlib import Path

from lenet_cli.extras import EXTRAS, how_to_install
from lenet_cli.garbage import uncollected
from lenet_cli.options import Parser, number
from lenet_cli.terminal import progress_bars, say


def review(arguments: list[str]) -> int:
    """Settle the doubtful answers of `score` or `extract` in a browser. Ctrl-C ends it; the same command goes on."""
    parser = Parser(review)
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a .csv, .xlsx, .jsonl or .parquet file that either wrote")
    add("--port", type=number(int, 0, 65535), default=0, metavar="N", help="on 127.0.0.1. Default: any free one")
    add("--no-browser", action="store_true", help="only print the address")
    add("--out", type=Path, metavar="FILE", help="write the corrected results, in any of those formats, and end")
    parser.add_overwrite()
    moved = parser.add_argument_group("where the results do not say so, or these have moved; they are remembered")
    moved.add_argument("--source", nargs="+", type=Path, metavar="SOURCE", help="what was read")
    moved.add_argument("--template", type=Path, metavar="FORM.toml", help="what it was read by")
    parser.add_opening(moved)
    given = parser.parse(arguments)
    if not given.source and (given.split or given.label_column or given.transposed is not None):
        parser.error("--split, --label-column and --transposed say how to open a --source")

    with uncollected(), progress_bars(after=3) as progress:
        from lenet.datasets.base import Opening
        from lenet.review import download, server
        from lenet.review.learner import Learner
        from lenet.review.results import Results
        from lenet.review.review import Review

        paths = tuple(path.expanduser().absolute() for path in given.source or ())
        opening = Opening(paths, split=given.split, label_column=given.label_column, transposed=given.transposed)
        results = Results(given.results, opening=opening if paths else None, template=given.template, progress=progress)

    def tell(opened: Review, address: str = "") -> None:
        for note in opened.notes:
            say(f"note: {note}")
        say(f"{len(opened.answers):,} answered, {opened.left:,} left")
        if address:
            print(address, flush=True)

    if given.out:
        download.save(opened := Review(results), given.out, overwrite=given.overwrite)
        tell(opened)
        return 0
    train = ["train", "--recipe", "fine-tune", "--data", str(results.path.absolute()), "--json"]
    can_train = all(find_spec(package) for package, extra in EXTRAS.items() if extra == "train")
    lacking = "" if can_train else f"Learning needs PyTorch: {how_to_install('train')}"
    learner = Learner([sys.executable, "-P", "-m", "lenet_cli", *train], lacking)
    server.serve(results, learner, tell, port=given.port, browser=not given.no_browser)
    return 0
