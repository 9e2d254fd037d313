"""Whether an ONNX file is still the one that was exported.

A tool that rewrites a graph, such as a quantiser, copies its card along. So the metadata also holds a seal: the
file's own SHA-256, taken with zeros in the seal's stead.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from lenet.model.card import KEY as CARD_KEY
from lenet.model.card import ModelCard

KEY, UNSEALED = "lenet.seal", "0" * 64
PRODUCER = "lenet-triton"


def sealed(graph: bytes) -> bytes:
    """`graph` has `UNSEALED` under `KEY` in its metadata."""
    before, _, after = graph.rpartition(UNSEALED.encode())
    return before + hashlib.sha256(graph).hexdigest().encode() + after


def card_of(graph: bytes, metadata: Mapping[str, str], producer: str, origin: object) -> ModelCard:
    """The file's card; if the file was changed after export, with a fingerprint of its own."""
    card = ModelCard.from_json(metadata.get(CARD_KEY), origin)
    if seal := metadata.get(KEY):
        is_intact = hashlib.sha256(graph.replace(seal.encode(), UNSEALED.encode())).hexdigest() == seal
    else:  # files of formats 1 and 2 have none, but a quantiser signs its work
        is_intact = producer == PRODUCER
    return card if is_intact else replace(card, fingerprint=hashlib.sha256(graph).hexdigest()[:16])
