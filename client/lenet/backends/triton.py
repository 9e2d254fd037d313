"""A model on a Triton server."""

from dataclasses import replace
from typing import Any

from lenet.arrays import Outputs, Pixels
from lenet.backends.address import Address
from lenet.backends.transports import GrpcTransport, HttpTransport
from lenet.card import ModelCard, key_for
from lenet.errors import DeviceError, ModelError


class TritonBackend:
    """Keeps to one version of the model: the one in the URL, or else the newest at first contact."""

    in_flight = 3  # one being run, one on its way there, and one on its way back

    def __init__(self, address: Address, device: str, timeout: float) -> None:
        self._address = address
        self._transport = (GrpcTransport if address.scheme.startswith("grpc") else HttpTransport)(address, timeout)
        try:
            self._version = address.version or max(self._transport.versions(), key=int)
            self.target = str(replace(address, version=self._version))
            config = self._transport.config(self._version)
            self._card_text = self._card_in(config)
            self.card = ModelCard.from_json(self._card_text, f"version {self._version} of {address}")
            self.outputs: list[str] = [output["name"] for output in config["output"]]
            self.max_batch_size = int(config["max_batch_size"])
            # Triton has by now replaced an open choice of device with the one that it took.
            kinds = {"cuda" if group["kind"] == "KIND_GPU" else "cpu" for group in config["instance_group"]}
            self.device = "+".join(sorted(kinds))
            if device not in ("auto", self.device):
                raise DeviceError(f"{address} runs on {self.device}, not {device}; a server chooses its own device")
        except BaseException:
            self.close()
            raise

    def _card_in(self, config: dict[str, Any]) -> str:
        return str(config.get("parameters", {}).get(key_for(self._version), {}).get("string_value", ""))

    def run(self, batch: Pixels) -> Outputs:
        outputs = self._transport.infer(self._version, batch, self.outputs)
        # A version number can be reused, by a server restarted on another repository. The reply does not tell.
        if self._card_in(self._transport.config(self._version)) != self._card_text:
            raise ModelError(f"{self._address} now serves another model than {self.card.fingerprint}; connect again")
        for name, values in outputs.items():
            if values is None or values.shape != (len(batch), len(self.card.labels)):
                raise ModelError(f"{self._address} gave {name} of a shape that its card does not; export it again")
        return outputs

    def close(self) -> None:
        self._transport.close()
