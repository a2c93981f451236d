"""The FastAPI application, and the Uvicorn server that runs it."""

import asyncio
import logging
import signal
import socket
from collections.abc import Coroutine, Sequence
from http import HTTPStatus
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException

from .. import __version__
from ..errors import InputError
from ..inference.post_editing.result import PostEdit
from ..inference.review_routing import is_review_needed
from .authentication import authenticate_request
from .http_protocol import HeaderTimeoutProtocol
from .schemas import PostEditBody, RequestBody, TranslateBody, build_openapi_body, read_body
from .service import InferenceService, RequestError, TranslationResponse

logger = logging.getLogger(__name__)

_MAX_HEADER_BYTES = 2**17  # includes the query string, in which some clients send the text

# By default, FastAPI reports query strings and exception messages, which can contain the user's text, to any global
# OpenTelemetry provider. With FASTAPI_OTEL_AUTO_CONFIGURE in the environment, it also installs exporters.
_TELEMETRY_DISABLED = TelemetryConfig(
    tracing=False, metrics=False, logs=False, operation_spans=False, auto_configure=False
)


def _to_list(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


def _match_input_shape[Item](texts: str | list[str], items: Sequence[Item]) -> Item | Sequence[Item]:
    """Return the only item if the request had a single string, and otherwise all `items`."""
    return items[0] if isinstance(texts, str) else items


def _get_distinct_alternatives(result: TranslationResponse) -> list[str]:
    return [text for text in dict.fromkeys(result.alternatives) if text != result.text]


def _build_post_edit_record(result: PostEdit, review_threshold: float | None) -> dict[str, Any]:
    record = result.to_dict()
    if review_threshold is not None:
        record["needs_review"] = is_review_needed(result.expected_ter, result.warnings, review_threshold)
    return record


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _run_until_disconnect[Result](request: Request, coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Return the result of `coroutine`, or cancel it if the client disconnects. Read the request's body first."""
    task = asyncio.create_task(coroutine)
    disconnect_task = asyncio.create_task(_wait_for_disconnect(request))
    try:
        await asyncio.wait([task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise RequestError(HTTPStatus.BAD_REQUEST, "the client disconnected")
        return task.result()
    finally:
        task.cancel()
        disconnect_task.cancel()


async def _handle_error(request: Request, error: Exception) -> JSONResponse:
    """Convert an `HTTPException` or a `RequestError` to LibreTranslate's error response."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    assert isinstance(error, RequestError)
    headers = {"Retry-After": "1"} if error.status == HTTPStatus.TOO_MANY_REQUESTS else None
    return JSONResponse({"error": str(error)}, error.status, headers)


def create_app(
    service: InferenceService, api_key: str | None, max_request_bytes: int, cors_origins: Sequence[str] = ()
) -> FastAPI:
    """Create the application.

    Args:
        service: The models.
        api_key: The key that clients must send. Without one, only requests to a loopback host are accepted.
        max_request_bytes: The maximum size of a request's query string and body.
        cors_origins: The origins, such as `https://app.example`, whose pages may read responses in a browser.

    Returns:
        The ASGI application.
    """
    # FastAPI's documentation pages load scripts from a CDN.
    app = FastAPI(title="hf-evalmt", version=__version__, docs_url=None, redoc_url=None, telemetry=_TELEMETRY_DISABLED)
    if cors_origins:
        origins = [origin.rstrip("/") for origin in cors_origins]
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"], allow_headers=["*"])
    for error_type in (RequestError, HTTPException):
        app.add_exception_handler(error_type, _handle_error)

    async def read_authenticated_body[Body: RequestBody](request: Request, body_type: type[Body]) -> Body:
        body = await read_body(request, body_type, max_request_bytes)
        authenticate_request(api_key, body.api_key, request.headers.get("host", ""))
        return body

    # A route's name determines its summary and operation id in the OpenAPI schema.
    @app.post("/translate", name="translate", openapi_extra=build_openapi_body(TranslateBody))
    async def handle_translate(request: Request) -> JSONResponse:
        """Return `translatedText` and `warnings` for `q`. If `q` is a list, both have one item for each text."""
        body = await read_authenticated_body(request, TranslateBody)
        languages = service.select_translation_languages(body.source, body.target)
        translate = service.translate_html if body.format == "html" else service.translate_texts
        results = await _run_until_disconnect(request, translate(_to_list(body.q), languages, body.alternatives))
        response: dict[str, object] = {
            "translatedText": _match_input_shape(body.q, [result.text for result in results]),
            "warnings": _match_input_shape(body.q, [result.warnings for result in results]),
        }
        if body.alternatives:
            response["alternatives"] = _match_input_shape(body.q, list(map(_get_distinct_alternatives, results)))
        if body.source == "auto":  # the language is inferred from the loaded models, not detected
            detections = [{"language": languages[0], "confidence": 0} for _ in results]
            response["detectedLanguage"] = _match_input_shape(body.q, detections)
        return JSONResponse(response)

    @app.post("/post-edit", name="post_edit", openapi_extra=build_openapi_body(PostEditBody))
    async def handle_post_edit(request: Request) -> JSONResponse:
        """Return the record that `hf-evalmt post-edit` writes to JSONL, or a list of records if `mt` is a list."""
        body = await read_authenticated_body(request, PostEditBody)
        sources = _to_list(body.src)
        mts = _to_list(body.mt)
        if len(sources) != len(mts):
            raise RequestError(HTTPStatus.BAD_REQUEST, f"src has {len(sources)} texts, but mt has {len(mts)}")
        pairs = list(zip(sources, mts, strict=True))
        results = await _run_until_disconnect(request, service.post_edit_pairs(pairs, body.source, body.target))
        records = [_build_post_edit_record(result, body.review_threshold) for result in results]
        return JSONResponse(_match_input_shape(body.mt, records))

    @app.get("/languages", name="languages")
    async def list_languages() -> JSONResponse:
        """Return each language's `code` and `name`, and the `targets` that it can be translated into."""
        pairs = list(service.translation_batchers)
        codes = dict.fromkeys(code for pair in pairs for code in pair)
        return JSONResponse(
            [
                {"code": code, "name": code, "targets": [target for source, target in pairs if source == code]}
                for code in codes
            ]
        )

    @app.get("/health", name="health")
    async def get_health() -> JSONResponse:
        """Respond once the models are loaded. `queued` is the number of queue slots in use."""
        return JSONResponse({"status": "ok", "queued": service.queue_size})

    return app


def bind_socket(host: str, port: int) -> socket.socket:
    """Return a bound socket. Call this before loading the models, so that a port in use is reported immediately."""
    server_socket = None
    try:
        family, socket_type, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        server_socket = socket.socket(family, socket_type, protocol)
        server_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server_socket.bind(address)
    except (OSError, OverflowError) as error:
        if server_socket is not None:
            server_socket.close()
        raise InputError(f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', None) or error}") from None
    return server_socket


def create_server(app: FastAPI) -> uvicorn.Server:
    """Return a Uvicorn server for `app`, which is not running yet."""
    config = uvicorn.Config(
        app,
        access_log=False,  # a request's URL could contain the user's text
        log_level="warning",
        server_header=False,
        http=HeaderTimeoutProtocol,
        h11_max_incomplete_event_size=_MAX_HEADER_BYTES,
        ws="none",
    )
    return uvicorn.Server(config)


def run_server(app: FastAPI, server_socket: socket.socket) -> None:
    """Serve `app` until SIGTERM, and return once every accepted request has its response."""
    server = create_server(app)
    # Uvicorn re-raises the signal after shutdown, and the default handler would then terminate the process.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server_socket.listen()
    host, port = server_socket.getsockname()[:2]
    url_host = f"[{host}]" if ":" in host else host
    logger.info(f"Listening on http://{url_host}:{port}")
    server.run([server_socket])
