"""Serve translators and post-editors over HTTP, with LibreTranslate's API.

A translator's output goes through the post-editor of the same languages. On any address but loopback, set
HF_EVALMT_API_KEY.
"""

import argparse
import os

from ...errors import InputError
from ..arguments import add_language_arguments, parse_positive_int
from ..model_arguments import (
    add_decoding_arguments,
    add_memory_argument,
    add_post_editor_arguments,
    load_post_editor,
    load_translator,
)


def parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a model directory or Hub name")
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=parse_port, default=5000, help="0 selects a free port; default: %(default)s")
    parser.add_argument(
        "--max_request_bytes", type=parse_positive_int, default=2**18, metavar="N", help="default: %(default)s"
    )
    parser.add_argument(
        "--max_queue", type=parse_positive_int, default=2048, metavar="N", help="pending texts; default: %(default)s"
    )
    parser.add_argument(
        "--cors_origin",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="allow browser requests from this origin, such as https://app.example; repeatable",
    )
    add_decoding_arguments(parser)
    add_memory_argument(parser)
    add_language_arguments(parser)
    add_post_editor_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    from ...engines.model_resolution import is_post_editor, resolve_model
    from ...server.authentication import API_KEY_VARIABLE, validate_bind_address
    from ...server.service import InferenceService

    try:
        from ...server.app import bind_socket, create_app, run_server
    except ModuleNotFoundError as error:
        raise InputError(f"serve needs {error.name}: install this package with the extra [serve]") from None

    api_key = os.environ.get(API_KEY_VARIABLE)
    validate_bind_address(args.host, api_key)
    with bind_socket(args.host, args.port) as server_socket:  # first, so that a busy port fails before models load
        model_names = list(dict.fromkeys(args.models))
        post_editor_names = [name for name in model_names if is_post_editor(resolve_model(name, post_editor=None))]
        if args.termbase and not post_editor_names:
            raise InputError("--termbase needs a post-editor among the models")
        translators = [load_translator(name, args) for name in model_names if name not in post_editor_names]
        post_editors = [load_post_editor(name, args) for name in post_editor_names]
        service = InferenceService(translators, post_editors, args.max_queue)
        run_server(create_app(service, api_key, args.max_request_bytes, args.cors_origin), server_socket)
