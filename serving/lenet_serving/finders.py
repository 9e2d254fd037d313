"""The finders as Triton models, for the endpoints to call.

They belong to the release's preprocessing, not to a user's models. So each start writes them a repository of their own,
which Triton serves beside the user's, whichever release stored that.
"""

from pathlib import Path

from lenet.model import shipped
from lenet.model.repository import CONFIG, GRAPH
from lenet.vision.finder import MAPS

NAMES = {graph: f"lenet_{graph.stem.replace('-', '_')}" for graph in shipped.FINDERS}
MAX_BATCH_SIZE = 16

_CONFIG = """
backend: "onnxruntime"
max_batch_size: %(batch)d
input { name: "image" data_type: TYPE_UINT8 dims: [1, -1, -1] }
output { name: "probabilities" data_type: TYPE_FP32 dims: [%(maps)d, -1, -1] }
dynamic_batching { }
instance_group { count: 1 kind: %(kind)s }
optimization {
  execution_accelerators {
    gpu_execution_accelerator { name: "cuda" parameters { key: "use_tf32" value: "0" } }
  }
}
parameters { key: "cudnn_conv_algo_search" value { string_value: "1" } }
model_warmup {
  name: "one thumbnail"
  batch_size: 1
  inputs { key: "image" value { data_type: TYPE_UINT8 dims: [1, 48, 48] zero_data: true } }
}
"""


def write_repository(root: Path, *, needs_gpu: bool) -> None:
    """With `needs_gpu`, Triton itself refuses to start where it finds no GPU that it can use."""
    config = _CONFIG % {"batch": MAX_BATCH_SIZE, "maps": len(MAPS), "kind": "KIND_GPU" if needs_gpu else "KIND_AUTO"}
    for graph, name in NAMES.items():
        (root / name / "1").mkdir(parents=True)
        (root / name / "1" / GRAPH).symlink_to(graph)
        (root / name / CONFIG).write_text(config, encoding="utf-8")
