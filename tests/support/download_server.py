"""A loopback HTTP server with scripted faults."""

import hashlib
import socket
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from texcore.data.retry import RetryPolicy

CHUNK_SIZE = 2**16
WAIT_FOR_RETRY = RetryPolicy.wait_for_retry  # the original, which `create_server` patches
REVISION = "54c0f51374c8dbc245d9753b36f071aa52f6ec25"


class FaultyHandler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each GET consumes one of `server.faults[path]`: (status, headers), "drop" or "stall"."""

    def do_GET(self):
        server, path = self.server, unquote(self.path)
        fault = None
        if self.command == "GET":
            server.requests[path].append(self.headers)
            fault = server.faults[path].pop(0) if server.faults[path] else None
        body = server.files.get(path, b"")
        status = 200 if path in server.files else 404
        headers = {"ETag": f'"{hashlib.sha1(body).hexdigest()}"'} | server.headers[path]
        headers["X-Repo-Commit"] = REVISION
        if status == 404:
            headers["X-Error-Code"] = "EntryNotFound"
        if isinstance(fault, tuple):
            status, headers, body = *fault, b""
        elif server.supports_range and "Range" in self.headers and self.headers["If-Range"] in (None, headers["ETag"]):
            offset = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            status = 206 if offset < len(body) else 416
            byte_range = f"{offset}-{len(body) - 1}" if status == 206 else "*"
            headers["Content-Range"] = f"bytes {byte_range}/{len(body)}"
            body = body[offset:]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            body = body[: min(CHUNK_SIZE, len(body) // 2)] if fault in ("drop", "stall") else body
            server.sent_byte_count += len(body)
            self.wfile.write(body)
        if fault == "stall":
            self.rfile.read(1)  # blocks until the client disconnects

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def create_server(monkeypatch):
    """Yield a loopback server. Retry delays are recorded in its `delays` instead of waited for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FaultyHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.delays, server.supports_range, server.sent_byte_count = {}, [], True, 0
        server.faults, server.requests, server.headers = defaultdict(list), defaultdict(list), defaultdict(dict)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("https_proxy", server.url)  # no request can leave the machine
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr(RetryPolicy, "wait_for_retry", lambda self, seconds: server.delays.append(seconds))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def get_closed_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def set_endpoint(monkeypatch, url):
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
