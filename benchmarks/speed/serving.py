"""The server on loopback, against the `translate` command in bulk and the Python API singly; and its memory.

python -m benchmarks.speed.serving MODEL SOURCES
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from hf_evalmt import Translator
from hf_evalmt.cli.process_setup import set_up_process
from hf_evalmt.formats.plain_text import read_lines

CLIENTS = 32
COMMAND = [sys.executable, "-m", "hf_evalmt"]


@contextmanager
def start_server(model: str) -> Iterator[tuple[int, int]]:
    """Its port and its process id."""
    command = [*COMMAND, "serve", model, "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr or () if line.startswith("Listening on"))
            yield int(ready.rpartition(":")[2]), process.pid
        finally:
            process.terminate()


async def _run_client(port: int, texts: Iterator[str], target: str) -> list[float]:
    """One text a request on one connection. Bare HTTP, because the clients share the server's cores."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seconds = []
    for text in texts:
        start, body = time.perf_counter(), json.dumps({"q": text, "source": "auto", "target": target}).encode()
        writer.write(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        head = await reader.readuntil(b"\r\n\r\n")
        response = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        assert "translatedText" in json.loads(response), response
        seconds.append(time.perf_counter() - start)
    writer.close()
    return seconds


def send_requests(port: int, texts: Sequence[str], target: str, clients: int) -> tuple[float, list[float]]:
    """The seconds of all requests, and of each."""

    async def gather_clients() -> list[list[float]]:
        shared = iter(texts)
        return await asyncio.wait_for(asyncio.gather(*(_run_client(port, shared, target) for _ in range(clients))), 600)

    start = time.perf_counter()
    all_latencies = [seconds for latencies in asyncio.run(gather_clients()) for seconds in latencies]
    return time.perf_counter() - start, all_latencies


def time_command(model: str, texts: Sequence[str]) -> float:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(*texts, sep="\n", file=file, flush=True)
        start = time.perf_counter()
        subprocess.run([*COMMAND, "translate", model, "--input", file.name], capture_output=True, check=True)
        return time.perf_counter() - start


def time_api_call(translator: Translator, text: str) -> float:
    start = time.perf_counter()
    list(translator.stream([text]))
    return time.perf_counter() - start


def get_resident_megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a translator")
    parser.add_argument("sources", help="plain text")
    parser.add_argument("--segments", type=int, default=1000, help="in each of the rounds in bulk")
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    parser.add_argument("--singly", type=int, default=200, help="segments that are timed one at a time")
    parser.add_argument("--requests", type=int, default=20_000, help="over which memory is watched")
    options = parser.parse_args()
    set_up_process()
    texts = list(islice(read_lines(options.sources), options.segments))
    translator = Translator(options.model)
    target = translator.engine.info.target_lang or "auto"
    with start_server(options.model) as (port, pid):
        send_requests(port, texts[: 2 * CLIENTS], target, CLIENTS)
        rounds = [
            (
                time_command(options.model, texts),
                time_command(options.model, ["-"]),
                send_requests(port, texts, target, CLIENTS)[0],
            )
            for _ in range(options.rounds)
        ]
        total_seconds, startup_seconds, served = map(median, zip(*rounds, strict=True))
        rates = {
            "without its start-up": len(texts) / (total_seconds - startup_seconds),
            "whole": len(texts) / total_seconds,
        }
        print(f"{CLIENTS} clients: {len(texts) / served:.0f} segments/s")
        for name, rate in rates.items():
            print(f"  the command, {name}: {rate:.0f} segments/s; the server has {len(texts) / served / rate:.0%}")

        single_texts = texts[: options.singly]
        direct = median(time_api_call(translator, text) for text in single_texts)
        alone = median(send_requests(port, single_texts, target, 1)[1])
        print(f"One client: {1000 * alone:.1f} ms; the Python API: {1000 * direct:.1f} ms")

        if not options.requests:
            return
        stream, sizes = cycle(read_lines(options.sources)), []  # new texts, which would fill any cache
        for _ in range(4):
            send_requests(port, list(islice(stream, options.requests // 4)), target, CLIENTS)
            sizes.append(f"{get_resident_megabytes(pid):.0f}")
        print(f"Memory after each quarter of {options.requests:,} requests: {', '.join(sizes)} MB")


if __name__ == "__main__":
    main()
