"""`lenet info`"""

import json

from lenet import ModelCard
from lenet.model import shipped
from lenet_cli.options import Parser
from lenet_cli.terminal import print_table


def info(arguments: list[str]) -> int:
    """Print the layers, labels, thresholds and fingerprint of a run, or else of a model."""
    parser = Parser(info)
    parser.add_run()
    parser.add_json()
    parser.add_model(threshold=False)
    given = parser.parse(arguments)
    run = given.run
    if run is not None and not run.is_dir():  # a shipped run's card is also in its graph, which needs no torch
        run = {"digits": shipped.MODEL, "field": shipped.FIELD_MODEL}.get(str(run), run)
    if run is None or run.suffix.lower() == ".onnx":
        given.model = run or given.model
        with parser.client(given) as client:
            card, version = client.card, client.model.version
            more = {"device": client.device} | ({"version": version} if version else {})
    else:
        from lenet_training.runs import load_run

        card, more = load_run(run).card, {}
    totals = {key: sum(getattr(layer, key) for layer in card.layers) for key in ("parameters", "connections")}
    if given.json:
        print(json.dumps(json.loads(card.to_json()) | totals | more))
        return 0
    rows = [("layer", "kind", "output", "parameters", "connections")]
    for layer in card.layers:
        shape = "x".join(map(str, layer.shape))
        rows.append((layer.name, layer.kind, shape, f"{layer.parameters:,}", f"{layer.connections:,}"))
    print_table([*rows, ("total", "", "", f"{totals['parameters']:,}", f"{totals['connections']:,}")], right=(3, 4))
    print()
    print_table([*_facts(card), *more.items()])
    return 0


def _facts(card: ModelCard) -> list[tuple[str, str]]:
    furthest = card.calibration.rubbish_distance
    return [
        ("labels", " ".join(card.labels)),
        ("preprocessing", card.preprocessing),
        ("review", f"below a confidence of {card.calibration.min_confidence:g}"),
        *([] if furthest is None else [("rejected", f"beyond a distance of {furthest:g}")]),
        ("fingerprint", card.fingerprint),
    ]
