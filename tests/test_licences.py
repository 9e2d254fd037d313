import re
import sys
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from lenet_serving import install
from tests.support import ROOT


def installed_with(requirements, extras=()):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield (found := distribution(requirement.name))
            yield from installed_with(found.requires or (), requirement.extras)


def gpl_parts(package):
    about = package.metadata
    classifiers = [text for text in about.get_all("Classifier", ()) if text.startswith("License")]
    terms = [about.get("License-Expression", ""), about.get("License", "")[:80], *classifiers]
    codecs = [file.name for file in package.files if re.match(r"lib(x264|x265|postproc)", file.name)]
    return [text for text in terms if re.search(r"\bA?GPL", text)] + codecs


@pytest.mark.skipif(sys.platform != "linux", reason="OpenCV's wheels for macOS hold a GPL build of FFmpeg")
def test_a_default_install_has_no_gpl_part():
    default = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    in_triton = [pin for pin in install.REQUIREMENTS if not pin.startswith("onnxruntime")]  # here it is the GPU build
    assert not {package.name: parts for package in installed_with(default + in_triton) if (parts := gpl_parts(package))}
    assert gpl_parts(distribution("pillow-heif"))  # with which only the tests write HEIC files
