"""The HTTP interface, with stub models. Connection handling is tested on a loopback server in a thread."""

import socket
import threading
import time
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from hf_evalmt.server import http_protocol
from hf_evalmt.server.app import create_app, create_server
from hf_evalmt.server.service import InferenceService
from tests.support.server_process import send_request
from tests.support.server_stubs import StubModel

FIELDS = {"q": "a", "source": "en", "target": "de"}
HEALTH_REQUEST = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def create_client(cors_origins=()):
    service = InferenceService([StubModel()], [StubModel("{}!".format)], 999)
    return TestClient(create_app(service, None, 50_000, cors_origins), base_url="http://localhost")


@pytest.fixture(scope="module")
def client():
    with create_client() as client:
        yield client


@contextmanager
def run_in_thread(service):
    """Serve `service` on a free loopback port, and yield the address."""
    server = create_server(create_app(service, None, 1000))
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        thread = threading.Thread(target=server.run, args=([server_socket],))
        thread.start()
        try:
            yield server_socket.getsockname()
        finally:
            server.should_exit = True
            thread.join(30)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_translate_reads_query_string(client):
    assert client.post("/translate", params=FIELDS | {"q": "ä"}).json()["translatedText"] == "Ä!"


def test_translate_prefers_body_to_query_string(client):
    assert client.post("/translate", params=FIELDS, json={"q": "b"}).json()["translatedText"] == "B!"


def test_translate_counts_query_string_against_size_limit(client):
    assert client.post("/translate", params=FIELDS | {"q": "a" * 50_000}).status_code == 413


@pytest.mark.parametrize("value", [None, ""])
def test_translate_uses_defaults_for_empty_optional_fields(client, value):
    response = client.post("/translate", json=FIELDS | dict.fromkeys(["format", "alternatives", "api_key"], value))
    assert response.json() == {"translatedText": "A!", "warnings": []}


@pytest.mark.parametrize(
    "fields, expected",
    [
        ({}, ["A1!", "A2!"]),
        ({"q": ["a", "b"], "alternatives": 1}, [["A1!"], ["B1!"]]),
        ({"q": "<p>a<p>b", "format": "html"}, ["<p>A1!<p>B1!", "<p>A2!<p>B2!"]),
        ({"q": "<hr>", "format": "html"}, []),
    ],
)
def test_translate_returns_post_edited_alternatives(client, fields, expected):
    assert client.post("/translate", json=FIELDS | {"alternatives": 2} | fields).json()["alternatives"] == expected


@pytest.mark.parametrize(
    "route, fields, message",
    [
        ("translate", FIELDS | {"source": "en" + "-abcde" * 5000}, "no translator for these languages"),
        ("translate", FIELDS | {"q": "&#" + "1" * 5000, "format": "html"}, "q: a numeric character reference"),
        ("translate", FIELDS | {"alternatives": 99}, "alternatives: "),
        ("translate", [], "request: "),
        ("post-edit", {"src": "a", "mt": "b", "termbase": "c"}, "termbase: unknown field"),
        ("post-edit", {"src": "a", "mt": "b", "review_threshold": -1}, "review_threshold: "),
        ("post-edit", {"src": "a", "mt": "b", "review_threshold": "inf"}, "review_threshold: "),
    ],
)
def test_app_rejects_invalid_field(client, route, fields, message):
    response = client.post(route, json=fields)
    assert response.status_code == 400
    assert response.json()["error"].startswith(message)


@pytest.mark.parametrize("threshold, expected", [(2, [False, True]), (0, [True, True]), (None, [None, None])])
def test_post_edit_applies_review_threshold(client, threshold, expected):
    response = client.post("/post-edit", json={"src": ["a", "b"], "mt": ["c", "def"], "review_threshold": threshold})
    assert [record.get("needs_review") for record in response.json()] == expected


@pytest.mark.parametrize("route", ["docs", "redoc"])
def test_app_serves_no_page_with_external_scripts(client, route):
    assert client.get(route).status_code == 404


@pytest.mark.parametrize(
    "cors_origins, expected",
    [([], None), (["https://other.invalid"], None), (["https://app.invalid/"], "https://app.invalid")],
)
def test_app_allows_cors_only_for_named_origin(cors_origins, expected):
    headers = {"Origin": "https://app.invalid", "Access-Control-Request-Method": "POST"}
    response = create_client(cors_origins).options("/translate", headers=headers)
    assert response.headers.get("Access-Control-Allow-Origin") == expected


def test_server_cancels_request_when_client_disconnects():
    translated_texts = []
    model = StubModel(lambda text: translated_texts.append(text) or text)
    model.unblocked.clear()
    service = InferenceService([model], [], 9)
    with run_in_thread(service) as (host, port):
        with socket.create_connection((host, port), 30) as connection:
            connection.sendall(b"POST /translate?q=b&source=en&target=de HTTP/1.1\r\nHost: localhost\r\n\r\n")
            wait_until(lambda: model.batches)
        wait_until(lambda: service.queue_size == 0)
        model.unblocked.set()
        send_request(f"http://{host}:{port}/translate", FIELDS)
    assert translated_texts == ["a"]


@pytest.mark.parametrize("content", [b"", HEALTH_REQUEST[:-2], HEALTH_REQUEST + HEALTH_REQUEST[:-2]])
def test_server_closes_connection_with_incomplete_headers(content, monkeypatch):
    monkeypatch.setattr(http_protocol, "HEADER_TIMEOUT_SECONDS", 0.3)
    with run_in_thread(InferenceService([StubModel()], [], 9)) as address, socket.create_connection(address, 4) as peer:
        peer.sendall(content)
        with peer.makefile("rb") as stream:
            assert stream.read().count(b"200 OK") == content.count(b"\r\n\r\n")


def test_server_keeps_connection_open_during_slow_request(monkeypatch):
    monkeypatch.setattr(http_protocol, "HEADER_TIMEOUT_SECONDS", 0.3)
    model = StubModel(lambda text: time.sleep(0.6) or text)
    with run_in_thread(InferenceService([model], [], 9)) as (host, port):
        assert send_request(f"http://{host}:{port}/translate", FIELDS)[0] == 200
