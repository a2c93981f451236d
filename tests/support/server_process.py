"""Runs `hf-evalmt serve` in a child process, on a free loopback port."""

import json
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener


@contextmanager
def start_server(*argv, environment=None):
    """Yield the process, with a `url` attribute, once it listens. `argv` follows `hf-evalmt serve`."""
    command = [sys.executable, "-m", "hf_evalmt", "serve", *map(str, argv), "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            log_lines = []
            while not (line := process.stderr.readline()).startswith("Listening on "):
                assert line, f"the server exited:\n{''.join(log_lines)}"
                log_lines.append(line)
            process.url = line.split()[-1]
            yield process
        finally:
            process.kill()


def send_request(url, body=None, **headers):
    """Return the status and the parsed JSON response. A dict or list `body` is sent as JSON, and bytes unchanged."""
    if isinstance(body, dict | list):
        body = json.dumps(body).encode()
        headers.setdefault("Content-Type", "application/json")
    try:
        with build_opener(ProxyHandler({})).open(Request(url, body, headers), timeout=60) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        with error:
            return error.code, json.load(error)
