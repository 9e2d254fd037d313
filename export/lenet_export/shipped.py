"""`python -m lenet_export.shipped`: bring the shipped repository in line with its graphs and with the templates.

Run it after replacing a shipped `.onnx` file, or changing a `.pbtxt.in`. A second run changes nothing.
"""

from pathlib import Path

from lenet.files.writing import replacing
from lenet.model import shipped
from lenet.model.card import KEY, ModelCard
from lenet.runtime.embedded import open_session
from lenet_export.repository import endpoints, first_version
from lenet_export.served import for_serving


def files() -> dict[Path, bytes]:
    """What each shipped file is to hold."""
    wanted = {path: for_serving(path.read_bytes()) for path in shipped.FINDERS}
    for name in (shipped.MODEL_NAME, shipped.FIELD_MODEL_NAME):
        graph = for_serving(shipped.graph_of(name).read_bytes())
        card = ModelCard.from_json(open_session(graph, "cpu", name).get_modelmeta().custom_metadata_map[KEY], name)
        for model, contents in {name: first_version(graph, card, name), **endpoints(card, name)}.items():
            wanted |= {shipped.REPOSITORY / model / path: content for path, content in contents.items()}
    return wanted


if __name__ == "__main__":
    for path, content in files().items():
        if not path.is_file() or path.read_bytes() != content:
            with replacing(path) as draft:
                draft.write_bytes(content)
            print(path)
