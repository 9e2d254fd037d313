"""The optional packages, and the extra that brings each."""

EXTRAS = dict.fromkeys(
    ("matplotlib", "onnx", "onnxscript", "pydantic", "pydantic_core", "safetensors", "torch"), "train"
)
EXTRAS["ray"] = "ray"


def how_to_install(extra: str) -> str:
    return f"install the `{extra}` extra, in a clone with: pip install '.[{extra}]'"
