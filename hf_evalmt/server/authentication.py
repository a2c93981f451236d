"""Access control: the server requires an API key, or else accepts only loopback requests."""

import ipaddress
import secrets
from http import HTTPStatus
from urllib.parse import urlsplit

from ..errors import InputError
from .service import RequestError

API_KEY_VARIABLE = "HF_EVALMT_API_KEY"


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _parse_hostname(host_header: str) -> str | None:
    try:
        return urlsplit(f"//{host_header}").hostname
    except ValueError:
        return None


def validate_bind_address(host: str, api_key: str | None) -> None:
    """Raise `InputError` if `host` is not a loopback address and there is no `api_key`."""
    if not api_key and not _is_loopback(host):
        raise InputError(f"--host {host} is not a loopback address, so set the environment variable {API_KEY_VARIABLE}")


def authenticate_request(api_key: str | None, request_key: str | None, host_header: str) -> None:
    """Raise `RequestError` unless `request_key` equals `api_key`.

    If the server has no `api_key`, `host_header` must name a loopback host instead, which prevents DNS rebinding.
    """
    if api_key:
        if not secrets.compare_digest((request_key or "").encode(), api_key.encode(errors="surrogateescape")):
            raise RequestError(HTTPStatus.FORBIDDEN, "Invalid API key")
    elif not _is_loopback(_parse_hostname(host_header)):
        message = f"the Host header must be localhost or a loopback address, because {API_KEY_VARIABLE} is not set"
        raise RequestError(HTTPStatus.FORBIDDEN, message)
