"""A mock of the Hub's upload and download routes, on the loopback interface."""

import base64
import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT_HASH = "a" * 40
TOKEN = "hf_madeUpTokenForTheMock"


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}


@contextmanager
def serve_mock_hub(hf_home):
    """Yield a mock Hub, and environment variables that direct a child process to it."""
    hub = MockHub()
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HOME": str(hf_home), "NO_PROXY": "127.0.0.1"}
    try:
        yield hub, environment | {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    finally:
        hub.shutdown()
        hub.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_content(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for header in [("Content-Length", len(body)), ("X-Repo-Commit", COMMIT_HASH), *headers]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path_segments = urlsplit(self.path).path.split("/")
        repo_id = "/".join(path_segments[3:5])
        if path_segments[-1] == "create":
            repo_id = "{organization}/{name}".format(**json.loads(body))
            self.server.repos.setdefault(repo_id, {})
            self.send_content({"url": f"{self.server.url}/{repo_id}"})
        elif "preupload" in path_segments:
            files = json.loads(body)["files"]
            self.send_content(
                {"files": [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]}
            )
        elif "commit" in path_segments:
            files = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            self.server.repos[repo_id].update({file["path"]: base64.b64decode(file["content"]) for file in files})
            self.send_content(
                {"commitUrl": f"{self.server.url}/{repo_id}/commit/{COMMIT_HASH}", "commitOid": COMMIT_HASH}
            )
        else:
            self.send_content({})

    def do_GET(self):
        path_segments = unquote(urlsplit(self.path).path).split("/")
        is_api = path_segments[1] == "api"
        repo_id = "/".join(path_segments[3:5] if is_api else path_segments[1:3])
        files = self.server.repos.get(repo_id, {})
        if is_api and "tree" in path_segments and not path_segments[7:]:
            self.send_content(
                [
                    {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                    for path, data in files.items()
                ]
            )
        elif is_api and files and "tree" not in path_segments:
            self.send_content({"id": repo_id, "sha": COMMIT_HASH, "siblings": [{"rfilename": path} for path in files]})
        elif not is_api and (data := files.get("/".join(path_segments[5:]))) is not None:
            self.send_content(data, headers=[("ETag", hashlib.sha1(data).hexdigest())])
        else:
            self.send_content({}, 404, [("X-Error-Code", "EntryNotFound")])

    do_HEAD = do_GET
