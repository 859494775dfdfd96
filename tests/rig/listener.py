"""A web server on loopback that notes what it is asked."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Page:
    body: object = b"heard\n"  # bytes, or a function that gives pieces
    kind: str = "text/plain"
    status: int = 200
    headers: dict = field(default_factory=dict)


class Listener(ThreadingHTTPServer):
    """With no pages, it answers every path alike."""

    daemon_threads = True

    def __init__(self, pages):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.heard, self.headers, self.connections = pages, [], [], 0
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server = self.server
        server.heard.append(self.path)
        server.headers.append(self.headers)
        page = server.pages.get(urlsplit(self.path).path, Page(status=404)) if server.pages else Page()
        self.send_response(page.status)
        length = {} if callable(page.body) else {"content-length": len(page.body)}
        for name, value in {"content-type": page.kind, **length, **page.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            if self.command == "GET":
                self.wfile.writelines(page.body() if callable(page.body) else [page.body])

    do_HEAD = do_GET
