"""`hf-evalmt serve` in a child process, with trained models and HTTP clients.

The `post_editor` fixture has never seen `zwei` in an mt, so the texts to translate avoid `two`.
"""

import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from libretranslatepy import LibreTranslateAPI

from hf_evalmt import InputError, PostEditor
from hf_evalmt.server.authentication import validate_bind_address
from tests.support.corpora import generate_triplets
from tests.support.server_process import send_request, start_server

LANGUAGES = {"source": "en", "target": "de"}


@pytest.fixture(scope="module")
def server_home(tmp_path_factory):
    """The server's home directory. Its conversion cache is elsewhere, under HF_HOME."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def url(translator, post_editor, server_home, tmp_path_factory):
    directory = tmp_path_factory.mktemp("terminology")
    argv = [translator, post_editor, "--max_request_bytes", 5000]
    for flag, file_name, content in (
        ("--glossary", "glossary.txt", "seven\n"),
        ("--memory", "memory.tsv", "src\ttgt\nsix\tein halbes Dutzend\n"),
        ("--termbase", "termbase.tsv", "eight\tAchterbahn\n"),
    ):
        (directory / file_name).write_text(content)
        argv += [flag, directory / file_name]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    with start_server(*argv, environment=environment | {"HOME": str(server_home)}) as server:
        yield server.url


def translate_text(url, text, **fields):
    """Return the response to a `/translate` request that must succeed."""
    status, response = send_request(f"{url}/translate", {"q": text} | LANGUAGES | fields)
    assert status == 200
    return response


def test_server_supports_libretranslate_client(url, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client = LibreTranslateAPI(url)
    assert client.translate("one three five", "en", "de") == "eins drei fünf"
    assert [(entry["code"], entry["targets"]) for entry in client.languages()] == [("en", ["de"]), ("de", [])]


def test_translate_accepts_lists_in_json_and_forms(url):
    route = f"{url}/translate"
    texts = ["one three", "", "→"]
    expected = 200, {"translatedText": ["eins drei", "", "→"], "warnings": [[], [], []]}
    assert send_request(route, {"q": texts, "source": "en-US", "target": "de", "api_key": ""}) == expected
    assert send_request(route, "q=one+three&q=&q=→&source=en&target=de".encode()) == expected
    fields = [*(("q", text) for text in texts), *LANGUAGES.items()]
    parts = "".join(f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{text}\r\n' for name, text in fields)
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert send_request(route, f"{parts}--b--\r\n".encode(), **headers) == expected


def test_translate_preserves_html_markup(url):
    response = translate_text(url, '<p title="two">one <b>four</b></p><script>two</script>', format="html")
    assert response["translatedText"] == '<p title="two">eins <b>vier</b></p><script>two</script>'


def test_translate_returns_distinct_alternatives(url):
    response = translate_text(url, "one three five", alternatives=3)
    texts = [response["translatedText"], *response["alternatives"]]
    assert 2 <= len(texts) <= 4
    assert len(set(texts)) == len(texts)


def test_translate_infers_source_language(url):
    assert translate_text(url, "one four", source="auto")["detectedLanguage"] == {"language": "en", "confidence": 0}


def test_translate_applies_glossary(url):
    assert "seven" in translate_text(url, "one seven")["translatedText"]


def test_translate_applies_translation_memory(url):
    assert translate_text(url, "six")["translatedText"] == "ein halbes Dutzend"


def test_termbase_applies_to_both_routes(url):
    expected = ["lacks the term Achterbahn, for eight"]
    _, record = send_request(f"{url}/post-edit", {"src": "one eight", "mt": "eins acht"})
    assert record["warnings"] == expected
    assert translate_text(url, "one eight")["warnings"] == expected


def test_post_edit_returns_jsonl_record(url, post_editor):
    source = "one two three"
    mt = "eins zwo drei"
    [expected] = PostEditor(post_editor).stream([(source, mt)])
    status, record = send_request(f"{url}/post-edit", {"src": source, "mt": mt})
    assert status == 200
    assert record["pe"] == "eins zwei drei"
    assert record.keys() == expected.to_dict().keys()
    assert send_request(f"{url}/post-edit", {"src": [source], "mt": [mt]}) == (200, [record])


def test_health_reports_empty_queue(url):
    assert send_request(f"{url}/health") == (200, {"status": "ok", "queued": 0})


def test_openapi_schema_lists_required_fields(url):
    _, schema = send_request(f"{url}/openapi.json")
    content = schema["paths"]["/translate"]["post"]["requestBody"]["content"]
    assert content["application/json"]["schema"]["required"] == ["q", "source", "target"]


def test_server_writes_no_telemetry_files(url, server_home):
    translate_text(url, "one three")
    assert list(server_home.rglob("*")) == []


@pytest.mark.parametrize(
    "route, body, expected_status, message",
    [
        ("translate", LANGUAGES, 400, "q: Field required"),
        ("translate", {"q": 7} | LANGUAGES, 400, "q: "),
        ("translate", {"q": "\ud83d"} | LANGUAGES, 400, "Invalid JSON"),
        ("translate", {"q": "a", "format": "pdf"} | LANGUAGES, 400, "format: "),
        ("translate", {"q": "a", "source": "en", "target": "fr"}, 400, "this server has: en to de"),
        ("translate", b"q=%ff&source=en&target=de", 400, "not UTF-8"),
        ("translate", {"q": "a" * 5000} | LANGUAGES, 413, "5,000 bytes"),
        ("translate", iter([b"q=", b"a" * 5000]), 413, "5,000 bytes"),
        ("post-edit", {"src": ["a", "b"], "mt": "c"}, 400, "src has 2 texts, but mt has 1"),
        ("detect", {"q": "a"}, 404, "Not Found"),
    ],
)
def test_server_reports_cause_of_invalid_request(url, route, body, expected_status, message):
    status, response = send_request(f"{url}/{route}", body)
    assert status == expected_status
    assert message in response["error"]


@pytest.mark.parametrize("host_header, expected_status", [("localhost:1", 200), ("page.invalid", 403)])
def test_server_without_api_key_requires_loopback_host_header(url, host_header, expected_status):
    status, _ = send_request(f"{url}/translate", {"q": "one three"} | LANGUAGES, Host=host_header)
    assert status == expected_status


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_validate_bind_address_accepts_loopback_without_api_key(host):
    validate_bind_address(host, None)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "name.invalid"])
def test_validate_bind_address_requires_api_key_for_other_hosts(host):
    validate_bind_address(host, "key")
    with pytest.raises(InputError, match="HF_EVALMT_API_KEY"):
        validate_bind_address(host, "")


def test_serve_reports_port_in_use_before_loading_models(run_failing_cli):
    with socket.create_server(("127.0.0.1", 0)) as other_socket:
        message = run_failing_cli("serve", "./no-model", "--port", other_socket.getsockname()[1])
    assert "cannot listen on 127.0.0.1" in message


def test_serve_checks_api_key_logs_no_text_and_drains_queue_on_sigterm(translator):
    texts = [source for source, _, _ in generate_triplets(1500, 0)] + ["secret " * 1100]
    with start_server(translator, environment=os.environ | {"HF_EVALMT_API_KEY": "sésame"}) as server:
        route = f"{server.url}/translate?q=secret"
        for credentials in ({}, {"api_key": "sesame"}):
            assert send_request(route, {"q": "secret"} | LANGUAGES | credentials) == (403, {"error": "Invalid API key"})
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(send_request, route, {"q": texts, "api_key": "sésame"} | LANGUAGES)
            while send_request(f"{server.url}/health")[1]["queued"] == 0:
                assert not future.done()
                time.sleep(0.01)
            server.send_signal(signal.SIGTERM)
            status, response = future.result()
        assert status == 200
        assert len(response["translatedText"]) == len(texts)
        assert response["warnings"][-1] != []
        assert server.wait(60) == 0
        assert server.stderr.read() == ""


def test_serve_names_missing_extra(run_failing_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    monkeypatch.delitem(sys.modules, "hf_evalmt.server.app", raising=False)
    assert "extra [serve]" in run_failing_cli("serve", "model", "--port", 0)
