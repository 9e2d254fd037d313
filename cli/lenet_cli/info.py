"""`lenet info`"""

import json

from lenet import Client, ModelCard
from lenet.client import TIMEOUT
from lenet_cli.options import CaFile, Device, DeviceName, Headers, Json, Model, RunFolder, Timeout, connection
from lenet_cli.terminal import print_table


def info(
    run: RunFolder = None,
    model: Model = None,
    device: Device = DeviceName.auto,
    as_json: Json = False,
    timeout: Timeout = TIMEOUT,
    ca_file: CaFile = None,
    headers: Headers = None,
) -> None:
    """Print the layers, labels, thresholds and fingerprint of a run, or else of a model."""
    if run is None or run.suffix.lower() == ".onnx":
        with Client(run or model, device=device.value, **connection(timeout, ca_file, headers)) as client:
            card, more = (
                client.card,
                {"device": client.device} | ({"version": client.model.version} if client.model.version else {}),
            )
    else:
        from lenet_training.runs import load_run

        card, more = load_run(run).card, {}
    totals = {key: sum(getattr(layer, key) for layer in card.layers) for key in ("parameters", "connections")}
    if as_json:
        print(json.dumps(json.loads(card.to_json()) | totals | more))
        return
    rows = [("layer", "kind", "output", "parameters", "connections")]
    for layer in card.layers:
        shape = "x".join(map(str, layer.shape))
        rows.append((layer.name, layer.kind, shape, f"{layer.parameters:,}", f"{layer.connections:,}"))
    print_table([*rows, ("total", "", "", f"{totals['parameters']:,}", f"{totals['connections']:,}")], right=(3, 4))
    print()
    print_table([*_facts(card), *more.items()])


def _facts(card: ModelCard) -> list[tuple[str, str]]:
    return [
        ("labels", " ".join(card.labels)),
        ("preprocessing", card.preprocessing),
        ("review", f"below a confidence of {card.calibration.min_confidence:g}"),
        ("rejected", f"beyond a distance of {card.calibration.rubbish_distance:g}"),
        ("fingerprint", card.fingerprint),
    ]
