"""Request schemas, and the parsing of query strings, JSON and forms within a size limit and a timeout."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Message

from .service import RequestError

READ_TIMEOUT_SECONDS = 30
MAX_ALTERNATIVES = 8
_MAX_FIELD_NAME_LENGTH = 64  # in an error message
_JSON_OBJECT_ADAPTER = TypeAdapter(dict[str, Any])
_URLENCODED_FORM = "application/x-www-form-urlencoded"
_MULTIPART_FORM = "multipart/form-data"


class RequestBody(BaseModel):
    api_key: str | None = Field(None, description="Required if the server has an API key")


class TranslateBody(RequestBody):
    # Unknown fields are ignored, as in LibreTranslate, whose clients send fields such as `secret`.
    q: str | list[str] = Field(description="A text, or a list of texts")
    source: str = Field(description="A language code, or `auto` if only one translator has the target language")
    target: str = Field(description="A language code")
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, description="The maximum number of other translations")


class PostEditBody(RequestBody):
    model_config = ConfigDict(extra="forbid")

    src: str | list[str] = Field(description="A source text, or a list of source texts")
    mt: str | list[str] = Field(description="The machine translation of each source text")
    source: str | None = Field(None, description="A language code; required if the server has several post-editors")
    target: str | None = Field(None, description="A language code; required if the server has several post-editors")
    review_threshold: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="A TER in percent; adds `needs_review` to each record"
    )


def build_openapi_body(body_type: type[RequestBody]) -> dict[str, Any]:
    """Return the OpenAPI `requestBody`, which FastAPI cannot generate for a body with several media types."""
    media_types = ("application/json", _URLENCODED_FORM, _MULTIPART_FORM)
    content = {media_type: {"schema": body_type.model_json_schema()} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}


def _limit_body_size(request: Request, max_bytes: int) -> Request:
    """Return a wrapper of `request` that raises `RequestError` once its query and body exceed `max_bytes`."""
    size_error = RequestError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the request body exceeds the limit of {max_bytes:,} bytes"
    )
    received_bytes = len(request.scope["query_string"])
    if received_bytes + int(request.headers.get("content-length", 0)) > max_bytes:
        raise size_error

    async def receive_message() -> Message:
        nonlocal received_bytes
        message = await request.receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:
            raise size_error
        return message

    return Request(request.scope, receive_message)


def _collect_fields(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    """Return the fields of a form or a query string. A repeated field becomes a list."""
    fields: dict[str, list[object]] = defaultdict(list)
    for name, value in pairs:
        fields[name].append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def _parse_urlencoded(content: bytes) -> dict[str, object]:
    """Starlette's parser would decode unescaped UTF-8, which `curl -d` sends, as Latin-1."""
    return _collect_fields(parse_qsl(content.decode(), keep_blank_values=True, errors="strict"))


async def _parse_body(request: Request) -> dict[str, object]:
    """Parse a form. Any other media type is parsed as JSON."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == _MULTIPART_FORM:
        async with request.form(max_files=0) as form:
            return _collect_fields(form.multi_items())
    content = await request.body()
    if media_type == _URLENCODED_FORM or not content:
        return _parse_urlencoded(content)
    return _JSON_OBJECT_ADAPTER.validate_json(content)


def _validate_fields[Body: RequestBody](fields: dict[str, object], body_type: type[Body]) -> Body:
    """Validate `fields`. An optional field that is null or empty gets its default."""
    optional_names = {name for name, field in body_type.model_fields.items() if not field.is_required()}
    return body_type.model_validate(
        {name: value for name, value in fields.items() if name not in optional_names or value not in (None, "")}
    )


async def read_body[Body: RequestBody](request: Request, body_type: type[Body], max_bytes: int) -> Body:
    """Return the validated fields of `request`, or raise `RequestError`. The body overrides the query string."""
    try:
        async with asyncio.timeout(READ_TIMEOUT_SECONDS):
            body_fields = await _parse_body(_limit_body_size(request, max_bytes))
        return _validate_fields(_parse_urlencoded(request.scope["query_string"]) | body_fields, body_type)
    except (TimeoutError, ClientDisconnect):
        message = f"the request body was not fully received within {READ_TIMEOUT_SECONDS} seconds"
        raise RequestError(HTTPStatus.REQUEST_TIMEOUT, message) from None
    except ValidationError as error:
        details = error.errors()[0]
        field_name = str(details["loc"][0])[:_MAX_FIELD_NAME_LENGTH] if details["loc"] else "request"
        cause = details["msg"]
        if details["type"] == "extra_forbidden":
            cause = f"unknown field; this route takes {', '.join(body_type.model_fields)}"
        raise RequestError(HTTPStatus.BAD_REQUEST, f"{field_name}: {cause}") from None
    except ValueError:
        raise RequestError(HTTPStatus.BAD_REQUEST, "the form or query string is malformed or not UTF-8") from None
