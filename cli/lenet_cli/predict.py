"""`lenet predict`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lenet import Client, Prediction, Status
from lenet.client import TIMEOUT
from lenet_cli.options import CaFile, Device, DeviceName, Headers, Json, MinConfidence, Model, Timeout, connection
from lenet_cli.terminal import SOME_UNREADABLE, printable, say


def predict(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Pictures of one digit each.")],
    model: Model = None,
    device: Device = DeviceName.auto,
    min_confidence: MinConfidence = None,
    debug: Annotated[Path | None, typer.Option(metavar="DIR", help="Save there what the network saw.")] = None,
    as_json: Json = False,
    timeout: Timeout = TIMEOUT,
    ca_file: CaFile = None,
    headers: Headers = None,
) -> None:
    """Read one digit from each image."""
    unreadable = False
    with Client(
        model, device=device.value, min_confidence=min_confidence, **connection(timeout, ca_file, headers)
    ) as client:
        say(f"model {client.card.fingerprint} on {client.device}")
        for prediction in client.predict_many(images, debug=debug):
            print(json.dumps(asdict(prediction)) if as_json else printable(_line(prediction)))
            unreadable |= prediction.status is Status.ERROR
    raise typer.Exit(SOME_UNREADABLE if unreadable else 0)


def _line(prediction: Prediction) -> str:
    match prediction.status:
        case Status.OK:
            return f"{prediction.id}: {prediction.label} (ok, confidence {prediction.confidence:.3f})"
        case Status.BLANK:
            return f"{prediction.id}: blank"
        case Status.ERROR:
            return f"{prediction.id}: error ({prediction.error})"
        case status:
            return f"{prediction.id}: {status} (guess {prediction.guess}, confidence {prediction.confidence:.3f})"
