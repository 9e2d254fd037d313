"""Run by `.ci/run` in an environment that holds the installed package and none of its extras."""

import importlib.util
import json
import subprocess
import sys
import urllib.request
from pathlib import Path

from PIL import Image, ImageDraw

from lenet.model import shipped

assert importlib.util.find_spec("torch") is None
assert shipped.MODEL.is_relative_to(sys.prefix)
runs = shipped.REPOSITORY.parents[1] / "lenet_training" / "pretrained"
assert {run.parent.name for run in runs.glob("*/run.json")} >= {"digits", "field", "character-finder", "line-finder"}

seven = Image.new("RGB", (300, 200), "ivory")
ImageDraw.Draw(seven).line([(60, 50), (130, 48), (85, 160)], "navy", 6)
seven.save("seven.jpg")

lenet = Path(sys.executable).with_name("lenet")
answer = subprocess.run([lenet, "predict", "seven.jpg", "--json"], capture_output=True, text=True, check=True)
assert json.loads(answer.stdout)["label"] == "7", answer.stdout

answer = subprocess.run([lenet, "read", "seven.jpg", "--json"], capture_output=True, text=True, check=True)
assert json.loads(answer.stdout)["guess"] == "7", answer.stdout

subprocess.run([lenet, "score", "*.jpg", "--out", "seven.csv", "--overwrite"], capture_output=True, check=True)
with subprocess.Popen([lenet, "review", "seven.csv", "--no-browser"], stdout=subprocess.PIPE, text=True) as review:
    try:
        address, opener = review.stdout.readline().strip(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"route()" in opener.open(f"{address}static/main.js").read()
        assert "`train` extra" in json.load(opener.open(f"{address}state"))["learning"]["lacking"]
    finally:
        review.terminate()

refusal = subprocess.run([lenet, "verify"], capture_output=True, text=True, check=False)
assert refusal.returncode == 1
assert len(refusal.stderr.splitlines()) == 1, refusal.stderr
assert "`train` extra" in refusal.stderr, refusal.stderr
print("the installed package predicts and reviews without torch")
