"""`lenet predict` and `lenet read`"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from lenet import Client, Prediction, Reason, Status
from lenet.files.images import Named
from lenet.files.pages import pages_of
from lenet.readers import CharacterReader
from lenet_cli.options import Parser
from lenet_cli.terminal import SOME_UNREADABLE, printable, say


def predict(arguments: list[str]) -> int:
    """Read one character from each image."""
    parser = _with_images(Parser(predict))
    given = parser.parse(arguments)
    with parser.client(given) as client:
        statuses = _print_all(client, client.predict_many(_pages(given.images), debug=given.debug), given.json)
        if isinstance(client.reader, CharacterReader) and statuses & {Status.REVIEW, Status.REJECTED}:
            say("note: this reads one character a picture; for a number of several digits, use `lenet read`")
    return SOME_UNREADABLE if Status.ERROR in statuses else 0


def read(arguments: list[str]) -> int:
    """Read a whole number from each image: a postcode, an amount, a meter reading."""
    parser = _with_images(Parser(read))
    parser.add_constraints()
    given = parser.parse(arguments)
    with parser.client(given, fields=True) as client:
        readings = client.read_many(_pages(given.images), length=given.length, pattern=given.pattern, debug=given.debug)
        return SOME_UNREADABLE if Status.ERROR in _print_all(client, readings, given.json) else 0


def _with_images(parser: Parser) -> Parser:
    parser.add_argument("images", nargs="+", metavar="IMAGE")
    parser.add_argument("--debug", type=Path, metavar="DIR", help="save there what the network saw")
    parser.add_json()
    parser.add_model()
    return parser


def _pages(paths: list[str]) -> Iterator[Named]:
    return (page for path in paths for page in pages_of(Named(path, path)))


def _print_all(client: Client, predictions: Iterable[Prediction], as_json: bool) -> set[Status]:
    say(f"model {client.card.fingerprint} on {client.device}")
    statuses, saw_page = set(), False
    for prediction in predictions:
        print(json.dumps(asdict(prediction)) if as_json else printable(_line(prediction)))
        statuses.add(prediction.status)
        saw_page |= prediction.reason is Reason.PAGE
    if saw_page:
        say("note: for the tables and fields of a whole page, use `lenet extract`")
    return statuses


def _line(prediction: Prediction) -> str:
    match prediction.status:
        case Status.OK:
            return f"{prediction.id}: {prediction.label} (ok, confidence {prediction.confidence:.3f})"
        case Status.BLANK:
            return f"{prediction.id}: blank"
        case Status.ERROR:
            return f"{prediction.id}: error ({prediction.error})"
        case status:
            guess, reason = prediction.guess or "nothing", prediction.reason
            return f"{prediction.id}: {status} (guess {guess}, confidence {prediction.confidence:.3f}, {reason})"
