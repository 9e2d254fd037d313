"""`lenet export` and `lenet verify`, which need the `train` extra."""

from argparse import BooleanOptionalAction
from pathlib import Path

from lenet_cli.options import Parser
from lenet_cli.serve import announce
from lenet_cli.terminal import FAILED, print_table, printable, progress_bars, say


def export(arguments: list[str]) -> int:
    """Lower a run to standard ONNX. Nothing is written unless the result agrees with PyTorch."""
    parser = Parser(export)
    parser.add_run()
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="FILE.onnx", help="write one ONNX file")
    target.add_argument("--repository", type=Path, metavar="DIR", help="add a version to a Triton repository")
    parser.add_argument("--name", help="in the repository. Default: lenet5, or for fields lenet5_field")
    parser.add_argument("--switch", action=BooleanOptionalAction, default=True, help="set the new version to be live")
    parser.add_overwrite()
    parser.add_wait()
    given = parser.parse(arguments)
    if given.out and given.out.suffix.lower() != ".onnx":
        parser.error("--out must end in .onnx")
    if given.out and (given.name or not given.switch):
        parser.error("--name and --no-switch are for --repository")
    if given.wait and (given.out or not given.switch):
        parser.error("--wait is for a version that goes live: give --repository, without --no-switch")
    connection = parser.connection(given) if given.wait else {}

    import lenet_export
    from lenet_export.repository import usual_name
    from lenet_serving.switch import addresses_of
    from lenet_training.runs import load_run

    run = load_run(given.run)
    addresses_of(given.wait, given.name or usual_name(run.card))  # a wrong URL is refused before anything changes
    options = {key: getattr(given, key) for key in ("repository", "name", "switch", "overwrite")}
    written = lenet_export.export(run, given.out, **options)
    print(printable(str(written)), flush=True)
    if given.repository and given.switch:
        announce(written.parent, int(written.name), run.card.fingerprint, given.wait, connection)
    return 0


def verify(arguments: list[str]) -> int:
    """Send the same bytes through every backend, and fail if one disagrees with the run in float64."""
    parser = Parser(verify)
    parser.add_run()
    parser.add_argument("--data", type=Path, metavar="SOURCE", help="default: 500 bundled MNIST digits")
    parser.add_split()
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="TARGET",
        help="an .onnx file or a server's URL; may be repeated",
    )
    parser.add_connection()
    given = parser.parse(arguments)

    import lenet_export
    from lenet_export.parity import TOLERANCE
    from lenet_training.runs import load_run

    with progress_bars() as progress:
        verification = lenet_export.verify(
            load_run(given.run),
            given.model,
            data=given.data,
            split=given.split,
            progress=progress,
            **parser.connection(given),
        )
    rows = [("backend", "device", "images", "largest difference", "class changes", "result")]
    for result in verification.comparisons:
        figures = (f"{result.images:,}", f"{result.difference:.1e}", str(result.class_changes))
        verdict = (
            f"FAILED: {result.fault}" if result.fault else f"not run: {result.not_run}" if result.not_run else "ok"
        )
        rows.append((result.backend, result.device, *(figures if result.images else ("", "", "")), verdict))
    say(f"against model {verification.fingerprint} in PyTorch float64, with a tolerance of {TOLERANCE:g}")
    print_table(rows, right=(2, 3, 4))
    return 0 if verification.passed else FAILED
