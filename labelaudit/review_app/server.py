"""The app over HTTP, for one browser on this machine."""

import json
import secrets
import socket
from typing import Any

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from labelaudit.core.errors import InputError, UnreadableError
from labelaudit.outputs.report.page import render_page
from labelaudit.outputs.summary import summarise
from labelaudit.review_app import images
from labelaudit.review_app.desk import Change, Desk

HOST = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",  # Patients' images stay out of the browser's cache.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(desk: Desk, token: str, command: str) -> Flask:
    """`command` is the one that applies the answers."""
    app = Flask(__name__, static_folder=None)
    # Any other Host is a web page's own name, pointed at this machine.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=2**24)

    @app.before_request
    def admit() -> None:
        given = request.headers.get("X-Token") or request.args.get("token", "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole URL that labelaudit review printed, with its token.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "Only the app's own page may ask.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    @app.errorhandler(InputError)
    @app.errorhandler(UnreadableError)
    @app.errorhandler(msgspec.DecodeError)
    def explain(error: Exception) -> Response:
        return Response(str(error), 400, mimetype="text/plain")

    def existing(sample: int) -> int:
        return sample if sample < len(desk.embedded.samples) else abort(404, "No such sample.")

    @app.get("/")
    def page() -> bytes:
        now = desk.snapshot()
        data: dict[str, Any] = {
            "reader": desk.reader,
            "command": command,
            "warnings": now.worklists.by_column[""].deck.warnings(),
        }
        data["headline"] = desk.headline()
        return render_page(now.worklists.own, summarise(now.worklists.own), now.state | data)

    @app.get("/state")
    def state() -> Response:
        now = desk.snapshot().state
        return _json(None if request.args.get("known") == str(now["version"]) else now)

    @app.get("/headline")
    def headline() -> Response:
        return _json(desk.headline())

    @app.post("/answers")
    def answers() -> Response:
        desk.save(msgspec.json.decode(request.get_data(), type=list[Change]))
        return Response(status=204)

    @app.get("/similar")
    def similar() -> Response:
        return _json(desk.snapshot().worklists.similar())

    @app.get("/preview/<int:sample>")
    def preview(sample: int) -> Response:
        return _json(images.preview(desk.embedded, existing(sample)))

    @app.get("/original/<int:sample>")
    def original(sample: int) -> Response:
        description, values = images.original(desk.embedded, existing(sample))
        headers = {"X-Scan": json.dumps(description)}
        return Response(values, headers=headers, mimetype="application/octet-stream")

    return app


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another --port.") from None


def serve_on(listener: socket.socket, app: Flask) -> BaseWSGIServer:
    """The server has its own copy of the socket."""
    return make_server(HOST, 0, app, threaded=True, request_handler=_Handler, fd=listener.fileno())


class _Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *arguments: Any) -> None:
        """A log of requests would hold the token."""


def _json(value: object) -> Response:
    return Response(json.dumps(value), mimetype="application/json")
