import os
import subprocess
import sys

import torch

from tests.support import assert_same_rows, lenet

# Never somebody's cluster: each test starts a Ray of its own, on loopback.
LOCAL = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}


# Ray's dashboard process asks clouds' metadata services, even with the dashboard off. Here it could never start: only
# the processes that a job needs are let through. The second half shows that Ray does try, but for our patch.
WITHOUT_DASHBOARD = """
import os
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
import ray
from ray._private import services
from lenet.scoring.ray_engine import _connected

start, refused = services.start_ray_process, []

def only_what_a_job_needs(command, process_type, *more, **options):
    if process_type not in ("reaper", "gcs_server", "monitor", "log_monitor", "raylet"):
        refused.append(process_type)
        raise KeyboardInterrupt
    return start(command, process_type, *more, **options)

services.start_ray_process = only_what_a_job_needs
with _connected():
    print(refused, [node["NodeManagerAddress"] for node in ray.nodes()])
try:
    ray.init("local", include_dashboard=False)
except KeyboardInterrupt:
    print(refused)
"""


def test_our_own_ray_is_on_loopback_and_never_starts_the_process_that_asks_for_cloud_metadata():
    command = [sys.executable, "-c", WITHOUT_DASHBOARD]
    done = subprocess.run(command, env=LOCAL, capture_output=True, text=True, timeout=200, check=False)
    assert done.stdout.splitlines() == ["[] ['127.0.0.1']", "['dashboard']"], done.stderr


def test_ray_gives_the_same_rows(pile, whole_result, tmp_path):
    done = lenet("score", pile, "--out", tmp_path / "out.csv", "--engine", "ray", env=LOCAL)
    assert done.returncode == 3, done.stderr
    assert done.stdout.startswith("images")
    assert_same_rows(tmp_path / "out.csv", whole_result)


def test_and_so_does_ray_against_triton(server, pile, tmp_path):
    arguments = ("score", pile / "[37]" / "*0.png", "--model", server.url("grpc"), "--out")
    done = lenet(*arguments, tmp_path / "ray.csv", "--engine", "ray", env=LOCAL)
    assert done.returncode == 0, done.stderr
    lenet(*arguments, tmp_path / "local.csv")
    assert_same_rows(tmp_path / "ray.csv", tmp_path / "local.csv")


# Ray is told of a GPU that is not there, and the driver that its model is on it. Workers then look for CUDA.
ON_A_GPU = """
import os
from dataclasses import replace
from lenet import Client, DeviceError
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.scoring import ray_engine
from lenet.scoring.work import Work

os.environ["RAY_OVERRIDE_RESOURCES"] = '{"GPU": 1, "CPU": 1}'
client = Client(device="cpu")
client._session._backend.model = replace(client.model, device="cuda")
try:
    next(ray_engine.on_ray(client, open_dataset(shipped.MNIST_SAMPLE), 0, Work()))
    print("scored")
except DeviceError as error:
    print(str(error).partition(":")[0])
"""


def test_with_a_model_on_a_gpu_chunks_reach_a_worker():
    command = [sys.executable, "-c", ON_A_GPU]
    done = subprocess.run(command, env=LOCAL, capture_output=True, text=True, timeout=200, check=False)
    outcome = "scored" if torch.cuda.is_available() else "CUDA cannot be used"
    assert done.stdout.splitlines()[-1:] == [outcome], done.stderr
