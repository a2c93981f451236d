"""Batching, the queue, chaining, cancellation and telemetry, with stub models that record their calls and can block."""

import asyncio
import threading
from unittest.mock import MagicMock

import pytest
from fastapi import FastAPI
from fastapi.telemetry import _asgi, _runtime
from fastapi.testclient import TestClient
from opentelemetry import metrics, trace

from hf_evalmt import InputError, PostEditor, Translator
from hf_evalmt.server.app import create_app
from hf_evalmt.server.service import InferenceService, RequestError
from tests.support.corpora import generate_triplets
from tests.support.server_stubs import LANGUAGES, StubModel


def translate_concurrently(service, requests, languages=LANGUAGES):
    """Return the translations of each request, or its HTTP status if it fails."""

    async def send_request(texts):
        try:
            return [result.text for result in await service.translate_texts(texts, languages)]
        except RequestError as error:
            return error.status

    async def send_requests():
        return await asyncio.gather(*map(send_request, requests))

    return asyncio.run(send_requests())


def test_service_batches_concurrent_requests():
    model = StubModel()
    results = translate_concurrently(InferenceService([model], [], 9), [["a", "b"], [], ["c"]])
    assert results == [["A", "B"], [], ["C"]]
    assert model.batches == [["a", "b", "c"]]


def test_service_divides_clients_among_workers():
    barrier = threading.Barrier(2, timeout=30)

    def wait_for_other_batch(text):
        barrier.wait()
        return text

    model = StubModel(wait_for_other_batch, worker_count=2)
    requests = [["a"], ["b"], ["c"], ["d"]]
    assert translate_concurrently(InferenceService([model], [], 9), requests) == requests
    assert sorted(model.batches) == [["a", "b"], ["c", "d"]]
    assert model.worker_counts == [1, 1]


def test_service_gives_single_request_all_workers():
    model = StubModel(worker_count=2)
    assert translate_concurrently(InferenceService([model], [], 9), [["a", "b"]]) == [["A", "B"]]
    assert model.worker_counts == [2]


def test_service_matches_direct_calls_with_several_workers(translator, post_editor):
    translate = Translator(translator, fp32=True)
    post_edit = PostEditor(post_editor)
    sources = [f"{source} <b>{{name}}</b>" for source, _, _ in generate_triplets(60, 0)]
    expected = [[text] for text in post_edit(sources, translate(sources))]
    translate.engine.worker_count = post_edit.engine.worker_count = 3
    service = InferenceService([translate], [post_edit], 99)
    assert translate_concurrently(service, [[source] for source in sources]) == expected


def test_service_isolates_failed_request_without_logging_text(caplog):
    service = InferenceService([StubModel()], [], 9)
    assert translate_concurrently(service, [["a"], ["bad"], ["c"]]) == [["A"], 500, ["C"]]
    assert service.queue_size == 0
    assert "RuntimeError" in caplog.text
    assert "bad" not in caplog.text


def test_service_rejects_requests_while_queue_is_full():
    model = StubModel()
    service = InferenceService([model], [], 3)
    model.unblocked.clear()

    async def send_requests():
        first_request = asyncio.create_task(service.translate_texts(["a", "b"], LANGUAGES))
        while not model.batches:
            await asyncio.sleep(0.001)
        for texts, expected_status in ((["c", "d"], 429), (["c"] * 4, 413), (["c" * 600], 413)):
            with pytest.raises(RequestError) as error_info:
                await service.translate_texts(texts, LANGUAGES)
            assert error_info.value.status == expected_status
        model.unblocked.set()
        return await first_request + await service.translate_texts(["c", "d"], LANGUAGES)

    assert [result.text for result in asyncio.run(send_requests())] == ["A", "B", "C", "D"]


def test_service_chains_post_editor_with_same_languages():
    translators = [StubModel(), StubModel(languages=("eng_Latn", "fra_Latn"))]
    service = InferenceService(translators, [StubModel("{}!".format)], 9)
    assert translate_concurrently(service, [["a"]]) == [["A!"]]
    assert translate_concurrently(service, [["a"]], ("en", "fr")) == [["A"]]


def test_service_chains_post_editor_without_languages_to_single_translator():
    service = InferenceService([StubModel()], [StubModel("{}!".format, (None, None))], 9)
    assert translate_concurrently(service, [["a"]]) == [["A!"]]


@pytest.mark.parametrize(
    "translators, message",
    [([StubModel(), StubModel()], "same languages"), ([StubModel(languages=(None, None))], "--source_lang")],
)
def test_service_rejects_ambiguous_translators(translators, message):
    with pytest.raises(InputError, match=message):
        InferenceService(translators, [], 9)


def test_app_emits_no_telemetry_when_environment_enables_it(monkeypatch):
    recorder = MagicMock()
    recorder.get_export_endpoint.return_value = None  # so that no exporter is ever created
    monkeypatch.setenv("FASTAPI_OTEL_AUTO_CONFIGURE", "true")
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    monkeypatch.setattr(_runtime, "_export_endpoint", recorder.get_export_endpoint)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: recorder.tracer_provider)
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: recorder.meter_provider)
    monkeypatch.setattr(_asgi, "get_logger_provider", lambda: recorder.logger_provider)

    app = create_app(InferenceService([StubModel()], [], 9), api_key=None, max_request_bytes=1000)
    with TestClient(app, base_url="http://localhost") as client:
        for text, expected_status in (("secret", 200), ("bad", 500), (7, 400)):
            response = client.post("/translate?q=secret", json={"q": text, "source": "en", "target": "de"})
            assert response.status_code == expected_status
    assert recorder.mock_calls == []

    # Control: with FastAPI's defaults, the recorder does receive calls.
    with TestClient(FastAPI()) as client:
        client.get("/")
    assert recorder.get_export_endpoint.called
    assert recorder.tracer_provider.get_tracer.called
    assert recorder.meter_provider.get_meter.called


def test_service_selects_translator_by_script():
    translators = [StubModel(languages=("en", "zh")), StubModel(languages=("en", "zh_TW"))]
    service = InferenceService(translators, [], 9)
    selected = [service.select_translation_languages("auto", target)[1] for target in ("zh-Hans", "zh-HK")]
    assert selected == ["zh", "zh-Hant"]


async def start_request(service, texts):
    task = asyncio.create_task(service.translate_texts(texts, LANGUAGES))
    await asyncio.sleep(0)
    return task


async def wait_for_batch(model):
    async with asyncio.timeout(30):
        while not model.batches:
            await asyncio.sleep(0.001)


def test_service_drops_cancelled_request_from_queue():
    model = StubModel()
    model.unblocked.clear()
    service = InferenceService([model], [], 9)

    async def send_requests():
        running_request = await start_request(service, ["a"])
        await wait_for_batch(model)
        (await start_request(service, ["b"])).cancel()
        model.unblocked.set()
        await running_request
        await service.translate_texts(["c"], LANGUAGES)

    asyncio.run(send_requests())
    assert model.batches == [["a"], ["c"]]
    assert service.queue_size == 0


@pytest.mark.parametrize(
    "cancelled_text, expected_batch_count", [pytest.param("b" * 900, 2, id="large"), pytest.param("b", 1, id="small")]
)
def test_service_restarts_batch_only_if_most_of_it_is_cancelled(cancelled_text, expected_batch_count):
    model = StubModel()
    model.unblocked.clear()
    service = InferenceService([model], [], 9)

    async def send_requests():
        requests = [[cancelled_text], ["a", "c"]]
        tasks = [asyncio.create_task(service.translate_texts(texts, LANGUAGES)) for texts in requests]
        await wait_for_batch(model)
        tasks[0].cancel()
        await asyncio.wait(tasks[:1])
        await asyncio.sleep(0)
        model.unblocked.set()
        return await tasks[1]

    assert [result.text for result in asyncio.run(send_requests())] == ["A", "C"]
    assert len(model.batches) == expected_batch_count
