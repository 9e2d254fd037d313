"""The model `<name>_page`, which takes whole pages and gives the rows of `lenet extract` as JSON. It runs in Triton.

Every repository's `model.py` imports `TritonPythonModel` from here, so this module's name is part of that format.
"""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from lenet import Client, InputError
from lenet.files.images import Named, pixels_in
from lenet.files.pages import count_pages, page_of
from lenet.model import shipped
from lenet.pages.extraction import Extractor, Plan
from lenet.pages.rows import Row, rows_of
from lenet_serving.endpoint import Endpoint, Picture, Read, texts
from lenet_serving.own_models import client_for

_MOST_PAGES = 64  # of one request
_TEMPLATES = "templates"  # a folder beside the config


class TritonPythonModel(Endpoint[list[Row]]):
    parameters, at_once = ("template", "pattern"), 1

    def pictures(self, files: Sequence[bytes]) -> list[Picture]:
        counts = [count_pages(io.BytesIO(file)) for file in files]
        if sum(counts) > _MOST_PAGES:
            raise InputError(f"the request has {sum(counts):,} pages; send at most {_MOST_PAGES} at once")
        return [
            Picture(place, file, page, pixels_in(file, page))
            for place, (file, count) in enumerate(zip(files, counts, strict=True))
            for page in (range(1, count + 1) if count > 1 else [None])
        ]

    def reading(self, client: Client, **parameters: Any) -> Read[list[Row]]:
        plan = Plan.of(self._template(parameters["template"]), parameters["pattern"])
        if not any(plan.kinds):  # a form of combs alone
            client = client_for(shipped.MODEL_NAME)
        extractor = Extractor.of(plan, client.for_pages(plan))
        preparer = extractor.preparer

        def rows(picture: Picture) -> list[Row]:
            file = Named(picture.content, str(picture.file))
            page = page_of(file, picture.page) if picture.page else file
            return list(rows_of(extractor.read(page.name, *preparer.prepare([page]))))

        return lambda pictures: list(map(rows, pictures))

    def _template(self, name: object) -> Path | None:
        """A caller chooses among the server's templates, and never names a path."""
        known = {path.stem: path for path in (self.folder / _TEMPLATES).glob("*.toml")}
        if name is not None and name not in known:
            raise InputError(
                f"{self.folder.name} has no template {name!r}; it has {', '.join(sorted(known)) or 'none'}"
            )
        return None if name is None else known[str(name)]

    def column(self, name: str, results: list[list[list[Row]]]) -> NDArray[Any]:
        return texts([json.dumps([row for page in pages for row in page]) for pages in results])
