"""Serving a review on loopback."""

import logging
import secrets
import threading
import webbrowser
from collections.abc import Callable

from waitress.server import create_server

from lenet.errors import InputError, LenetError
from lenet.files.writing import locked
from lenet.review.app import create_app
from lenet.review.learner import Learner
from lenet.review.results import Results
from lenet.review.review import Review
from lenet.scoring.origin import made_folder

_HOST = "127.0.0.1"


def serve(
    results: Results, learner: Learner, announce: Callable[[Review, str], None], *, port: int = 0, browser: bool = True
) -> None:
    """Until Ctrl-C. `announce` is given the address. With port 0, any free one is taken."""
    busy = LenetError(f"{results.path} is already being reviewed; open the address that was printed for it")
    with locked(made_folder(results.path) / ".lock", busy):
        review, key, ticket = Review(results), secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        app = create_app(review, learner, key, ticket)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a browser asks for many pictures at once
        try:
            server = create_server(app, host=_HOST, port=port, threads=6, ident="lenet", max_request_body_size=1 << 20)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}; choose another --port") from error
        address = f"http://{_HOST}:{server.effective_port}"  # type: ignore[union-attr]  # the stubs lack it
        try:
            announce(review, f"{address}/{key}/")
            if browser:  # a browser for the terminal returns only when it is left
                threading.Thread(target=webbrowser.open, args=(f"{address}/{ticket}/",), daemon=True).start()
            server.run()
        finally:
            learner.stop()
            server.close()
