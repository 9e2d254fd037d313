"""From a run to standard ONNX and a Triton model repository, with proof that nothing changed on the way."""
