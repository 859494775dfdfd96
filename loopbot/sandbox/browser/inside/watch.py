"""Listening to a page: its errors, what it could not load, and whether it has come to rest."""

import asyncio
import re
import time
from urllib.parse import urlsplit

from msgspec.structs import replace
from playwright.async_api import (
    ConsoleMessage,
    Download,
    Error,
    Frame,
    Page,
    Request,
    Response,
    Route,
    WebSocket,
)

from loopbot.core.pages import Look
from loopbot.core.text import one_line

OUTSIDE = re.compile(r"^(http|ws)s?://(?!(localhost|127\.0\.0\.1|\[::1\])[:/])")
MOST_KEPT = 20
QUIET_SECONDS, MOST_RESTLESS_SECONDS = 0.15, 3
_ONLY_SHOWN = ("stylesheet", "image", "font", "media")
_PARTS_OF_A_PAGE = (*_ONLY_SHOWN, "script")
_TOLD_ELSEWHERE = re.compile(
    "Failed to load resource|Refused to (apply style|execute script) from .* MIME type"
)


class Watch:
    def __init__(self, page: Page) -> None:
        self._page = page
        self.errors: list[str] = []
        self.hosts: list[str] = []
        self.hosts_for_scripts: list[str] = []
        self.status = 0
        self.diversion = ""  # what the page did in place of showing something here
        self.moves: list[str] = []  # each address that it asked for or took; empty for a form that was sent
        self.opened: list[str] = []  # the addresses that any tab asked for, and the names of downloads
        self._pending: set[Request] = set()
        self._stirred = time.monotonic()
        page.on("console", self._on_console)
        page.on("pageerror", self._on_error)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_end)
        page.on("requestfailed", self._on_failure)
        page.on("websocket", self._on_socket)
        page.on("framenavigated", self._on_move)
        page.on("download", self._on_download)
        page.context.on("request", self._on_request_of_any_tab)
        page.on("popup", self._on_new_tab)

    def noted_in(self, look: Look) -> Look:
        return replace(
            look,
            status=self.status,
            errors=self.errors,
            hosts=self.hosts,
            hosts_for_scripts=self.hosts_for_scripts,
        )

    async def keep_inside(self, route: Route) -> None:
        """A frame or a script from outside is for the sandbox to allow. The page itself may not go there."""
        request = route.request
        if self._is_a_page(request):
            await route.abort("aborted")
        else:
            await route.continue_()

    async def until_quiet(self) -> None:
        self._stirred = began = time.monotonic()
        while (now := time.monotonic()) < began + MOST_RESTLESS_SECONDS:
            if not self._pending and now >= self._stirred + QUIET_SECONDS:
                return
            await asyncio.sleep(0.02)
        self._pending.clear()  # long polls, which every later step would wait for again

    def _is_a_page(self, request: Request) -> bool:
        try:
            return request.is_navigation_request() and request.frame.parent_frame is None
        except Error:  # a new window, which has no frame yet
            return True

    def _divert(self, how: str) -> None:
        self.diversion = self.diversion or how

    def _on_move(self, frame: Frame) -> None:
        if not frame.parent_frame:
            self.moves.append(frame.url)

    def _on_download(self, download: Download) -> None:
        self.opened.append(download.suggested_filename)
        self._divert("starts a download")

    def _on_new_tab(self, tab: Page) -> None:
        self.opened.append(tab.url)
        self._divert("opens a new tab")

    def _on_request_of_any_tab(self, request: Request) -> None:
        if self._is_a_page(request):
            self.opened.append(request.url)

    def _on_socket(self, socket: WebSocket) -> None:
        if OUTSIDE.match(socket.url):
            socket.on("socketerror", lambda _: self._note_a_host(socket.url, "websocket"))

    def _on_console(self, message: ConsoleMessage) -> None:
        if message.type == "error" and not _TOLD_ELSEWHERE.match(message.text):
            _keep(self.errors, message.text)

    def _on_error(self, error: Error) -> None:
        _keep(self.errors, f"Uncaught {error.name or 'error'}: {error.message}")

    def _on_request(self, request: Request) -> None:
        if self._is_a_page(request):
            self._pending.clear()
            self.moves.append(request.url if request.method == "GET" else "")
        if self._is_a_page(request) and OUTSIDE.match(request.url):
            self._divert(f"leaves the app for {urlsplit(request.url).netloc}")
        if request.resource_type not in ("eventsource", "media"):
            self._pending.add(request)

    def _on_end(self, request: Request) -> None:
        self._pending.discard(request)
        self._stirred = time.monotonic()

    def _on_failure(self, request: Request) -> None:
        self._on_end(request)
        if request.failure != "net::ERR_ABORTED" and not self._is_a_page(request):
            self._note_missing(request, request.failure or "failed")

    def _on_response(self, response: Response) -> None:
        """A 4xx to a script's own request is the app's answer, such as to a wrong password, and no error."""
        request = response.request
        is_needed = request.resource_type in _PARTS_OF_A_PAGE or OUTSIDE.match(request.url)
        if self._is_a_page(request):
            self.status = response.status
        elif response.status >= (400 if is_needed else 500):
            self._note_missing(request, f"status {response.status}")

    def _note_missing(self, request: Request, why: str) -> None:
        address = urlsplit(request.url)
        if OUTSIDE.match(request.url):
            self._note_a_host(request.url, request.resource_type)
        elif address.path != "/favicon.ico":
            _keep(self.errors, f"Could not load {address.path} ({why})")

    def _note_a_host(self, url: str, kind: str) -> None:
        _keep(self.hosts, urlsplit(url).netloc)
        if kind not in _ONLY_SHOWN:
            _keep(self.hosts_for_scripts, urlsplit(url).netloc)


def _keep(kept: list[str], text: str) -> None:
    line = one_line(text[:2000], 300)
    if line not in kept and len(kept) < MOST_KEPT:
        kept.append(line)
