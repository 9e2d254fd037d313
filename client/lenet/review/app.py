"""The review's web application. It answers only on loopback, under its key, and to its own page."""

import errno
import io
import secrets
import tempfile
import unicodedata
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, redirect, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from lenet.errors import InputError, LenetError
from lenet.review import download
from lenet.review.learner import Learner
from lenet.review.log import Kind
from lenet.review.review import AnsweredMeanwhileError, Review
from lenet.review.views import Views

LONGEST_TEXT = 200  # characters of an answer
# An input method may give full-width digits, and pasting a minus sign or a no-break space.
_PLAIN = {0xFEE0 + code: code for code in range(0x21, 0x7F)} | {0x2212: ord("-"), 0xA0: 0x20, 0x202F: 0x20}
_HOSTS = ("127.0.0.1", "localhost")  # on any port, for a tunnel
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(review: Review, learner: Learner, key: str, ticket: str) -> Flask:
    """Everything is under `/<key>/`. `/<ticket>/` leads there once: it goes on the browser's command line, which other
    users of the machine can read.
    """
    app, tickets = Flask(__name__, static_url_path=f"/{key}/static"), [ticket]
    app.config.update(MAX_CONTENT_LENGTH=16_384, TRUSTED_HOSTS=_HOSTS)

    @app.before_request
    def guard() -> ResponseReturnValue | None:
        origin, given = request.headers.get("Origin"), request.path.split("/")[1].encode()
        if origin != f"http://{request.host}" and (origin or request.method not in ("GET", "HEAD")):
            abort(403, "this review answers only its own page")
        if tickets and secrets.compare_digest(given, ticket.encode()) and tickets.pop():
            return redirect(f"/{key}/")
        if not secrets.compare_digest(given, key.encode()):
            abort(403, "open the whole address that `lenet review` printed; it is another at each start")
        return None

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(LenetError)
    def failed(error: LenetError) -> ResponseReturnValue:
        return {"error": str(error)}, 409 if isinstance(error, AnsweredMeanwhileError) else 422

    @app.errorhandler(OSError)
    def not_stored(error: OSError) -> ResponseReturnValue:
        advice = "; free some space, and try again" * (error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
        return {"error": f"this could not be saved: {error.strerror}{advice}"}, 507

    app.add_url_rule(f"/{key}/", "page", lambda: app.send_static_file("index.html"))
    app.register_blueprint(_routes(review, learner), url_prefix=f"/{key}")
    return app


def _routes(review: Review, learner: Learner) -> Blueprint:
    routes, views, results = Blueprint("review", __name__), Views(review), review.results

    def among(number: object, count: int) -> int:
        return number if type(number) is int and 0 <= number < count else abort(404, "there is no such item")

    def given() -> dict[str, Any]:
        return body if isinstance(body := request.get_json(), dict) else abort(400, "this takes a JSON object")

    @routes.get("/state")
    def state() -> ResponseReturnValue:
        learning = learner.state  # first, so that what it has learned shows as soon as it is said to have ended
        return views.state(max(request.args.get("after", -1, int), -1)) | {"learning": learning}

    @routes.get("/items/<int:number>")
    def item(number: int) -> ResponseReturnValue:
        return views.item(among(number, len(results)))

    @routes.get("/items/<int:number>/crop")
    def crop(number: int) -> ResponseReturnValue:
        picture = views.pictures.crop(among(number, len(results)), small="small" in request.args)
        return Response(picture.content, mimetype=picture.kind)

    @routes.get("/images/<int:image>")
    def whole(image: int) -> ResponseReturnValue:
        picture = views.pictures.whole(among(image, len(results.images))).picture
        return Response(picture.content, mimetype=picture.kind)

    @routes.get("/sheets/<int:sheet>")
    def sheet(sheet: int) -> ResponseReturnValue:
        return views.sheet(among(sheet, views.sheets))

    @routes.post("/items/<int:number>/check")
    def check(number: int) -> ResponseReturnValue:
        with review.lock:
            return {"faults": list(map(asdict, review.faults(among(number, len(results)), *_answer_in(given()))))}

    @routes.post("/items/<int:number>/answer")
    def answer(number: int) -> ResponseReturnValue:
        body, number = given(), among(number, len(results))
        kind, text = _answer_in(body)
        with review.lock:
            faults = review.faults(number, kind, text)
            if body.get("overrule") is not True and any(fault.is_firm for fault in faults):
                return {"faults": list(map(asdict, faults))}
            review.answer(number, kind, text, body.get("revision", 0))
            return {"state": views.state(number) | {"learning": learner.state}}

    @routes.post("/undo")
    def undo() -> ResponseReturnValue:
        wanted = given().get("number")
        with review.lock:
            number, undone = review.undo(None if wanted is None else among(wanted, len(results)))
            return {"number": number, "text": undone.text, "state": views.state(number) | {"learning": learner.state}}

    @routes.route("/learning", methods=["POST", "DELETE"])
    def learning() -> ResponseReturnValue:
        (learner.start if request.method == "POST" else learner.stop)()
        return state()

    @routes.get("/download/<any(csv, xlsx, jsonl, parquet):suffix>")
    def corrected(suffix: str) -> ResponseReturnValue:
        with tempfile.TemporaryDirectory() as scratch:
            download.write(review, path := Path(scratch, "corrected"), f".{suffix}")
            content = io.BytesIO(path.read_bytes())
        return send_file(content, as_attachment=True, download_name=f"reviewed.{suffix}")

    return routes


def _answer_in(body: dict[str, Any]) -> tuple[Kind, str]:
    kind, text = body.get("kind"), body.get("text", "")
    if kind not in (Kind.TEXT, Kind.BLANK, Kind.ILLEGIBLE) or not isinstance(text, str):
        abort(400, "an answer is a text, blank or illegible")
    text = unicodedata.normalize("NFC", text.translate(_PLAIN)).strip() if kind == Kind.TEXT else ""
    if len(text) > LONGEST_TEXT or not text.isprintable():
        raise InputError(f"an answer is one line of at most {LONGEST_TEXT} characters")
    if kind == Kind.TEXT and not text:
        raise InputError("type what is written, or press Space if nothing is")
    return Kind(kind), text
