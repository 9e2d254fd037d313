"""What reading a page asks of a model. A `Client` is one."""

from dataclasses import replace
from typing import Protocol

from lenet.arrays import Outputs
from lenet.model.card import ModelCard
from lenet.readers import Answers, Prepared, Reader, Rules
from lenet.readers.constraints import Pattern


class Network(Protocol):
    rules: Rules

    @property
    def card(self) -> ModelCard: ...

    @property
    def reader(self) -> Reader: ...

    @property
    def reads_fields(self) -> bool: ...

    def outputs(self, prepared: Prepared) -> tuple[list[Outputs], ModelCard]: ...


def answer(network: Network, pattern: Pattern | None, prepared: Prepared) -> Answers:
    outputs, card = network.outputs(prepared)
    return network.reader.decide(prepared, outputs, card, replace(network.rules, pattern=pattern))
