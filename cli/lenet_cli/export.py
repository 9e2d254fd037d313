"""`lenet export` and `lenet verify`, which need the `train` extra."""

from argparse import BooleanOptionalAction
from pathlib import Path

from lenet_cli.options import Parser
from lenet_cli.terminal import FAILED, print_table, printable, progress_bars, say


def export(arguments: list[str]) -> int:
    """Lower a run to standard ONNX. Nothing is written unless the result agrees with PyTorch."""
    parser = Parser(export)
    parser.add_run()
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="FILE.onnx", help="write one ONNX file")
    target.add_argument("--repository", type=Path, metavar="DIR", help="add a version to a Triton repository")
    parser.add_argument("--name", help="in the repository. Default: lenet5, or for fields lenet5_field")
    parser.add_argument("--switch", action=BooleanOptionalAction, default=True, help="make the new version live")
    parser.add_argument(
        "--vector-bits",
        type=int,
        choices=(512, 256),
        default=512,
        help="of the CPU to tune for: AVX-512, or AVX2; runs on any",
    )
    given = parser.parse(arguments)
    if given.out and given.out.suffix.lower() != ".onnx":
        parser.error("--out must end in .onnx")

    from lenet_export.export import export_file
    from lenet_export.repository import export_repository
    from lenet_training.runs import load_run

    run = load_run(given.run)
    if written := given.out:
        export_file(run, written, vector_bits=given.vector_bits)
    else:
        written = export_repository(
            run, given.repository, given.name, switch=given.switch, vector_bits=given.vector_bits
        )
    print(printable(str(written)))
    return 0


def verify(arguments: list[str]) -> int:
    """Send the same bytes through every backend, and fail if one disagrees with the run in float64."""
    parser = Parser(verify)
    parser.add_run()
    parser.add_argument("--data", type=Path, metavar="SOURCE", help="default: 500 bundled MNIST digits")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        metavar="TARGET",
        help="an .onnx file or a server's URL; may be repeated",
    )
    parser.add_connection()
    given = parser.parse(arguments)

    from lenet_export import parity
    from lenet_export.graphs import graph_of
    from lenet_training.runs import load_run

    run = load_run(given.run)
    with progress_bars() as progress:
        results = parity.verify(run, graph_of(run), given.model, given.data, progress, **parser.connection(given))
    rows = [("backend", "device", "images", "largest difference", "class changes", "result")]
    for result in results:
        figures = (f"{result.images:,}", f"{result.difference:.1e}", str(result.class_changes))
        verdict = (
            f"FAILED: {result.fault}" if result.fault else f"not run: {result.not_run}" if result.not_run else "ok"
        )
        rows.append((result.backend, result.device, *(figures if result.images else ("", "", "")), verdict))
    say(f"against model {run.card.fingerprint} in PyTorch float64, with a tolerance of {parity.TOLERANCE:g}")
    print_table(rows, right=(2, 3, 4))
    return FAILED if any(result.fault for result in results) else 0
