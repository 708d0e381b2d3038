"""Checks the body of one HTTP response: JSON as a whole, and SSE event by event."""

import re

from ._exchange import Exchange, Headers, Refusal, with_length
from ._fallback import unanswerable
from ._inflate import Inflater, UnreadableError
from ._sse import EventSplitter, message_event, read_event, with_data
from ._supervisor import log

_STARTS_LIKE_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")
_MAY_BE_A_CALL = re.compile(rb'"method"|\\u00[67]')
"""The key, or an escape that could spell part of it."""


class ResponseCheck:
    """Passes on a body that is neither JSON nor SSE. The subclasses check the others."""

    held = False
    """Whether `status` and `headers` may change until `over` is set, and so must wait."""

    def __init__(self, exchange: Exchange, status: int, headers: Headers, encoding: str = "") -> None:
        self.status = status
        self.headers = headers
        self.over = False
        """The body is complete, whatever else the app sends."""
        self._exchange = exchange
        self._inflater = Inflater(encoding) if encoding not in ("", "identity") else None

    async def feed(self, chunk: bytes, last: bool) -> bytes:
        """Takes the app's next bytes, and returns those that the client may have now."""
        self.over = last
        try:
            return await self._check(self._inflater.feed(chunk) if self._inflater else chunk, last)
        except UnreadableError as error:
            log.error("mcpwatch withheld a response because %s. Compress outside the guard instead.", error)
            self.over = True
            return self._withhold(unanswerable(self._exchange.request_body))
        finally:
            if self.over:
                # The exchange holds this too, and a cycle would keep both bodies until the next garbage collection.
                del self._exchange

    async def _check(self, chunk: bytes, last: bool) -> bytes:
        return chunk

    def _withhold(self, error: bytes | None) -> bytes:
        return error or b""


class _WholeBody(ResponseCheck):
    held = True

    def __init__(self, exchange: Exchange, status: int, headers: Headers, encoding: str, labelled_json: bool) -> None:
        super().__init__(exchange, status, headers, encoding)
        self._labelled_json = labelled_json
        self._chunks: list[bytes] = []

    async def _check(self, chunk: bytes, last: bool) -> bytes:
        if chunk:
            self._chunks.append(chunk)
        if not last:
            return b""
        body = b"".join(self._chunks)
        if body and (self._labelled_json or _STARTS_LIKE_JSON.match(body)):
            verdict = await self._exchange.check_output(body, last=True)
            if verdict.forward:
                return self._replace(Refusal(verdict.status or self.status, verdict.forward))
            if not verdict.allowed:
                return self._withhold(None)
        if self._inflater:
            self.headers = with_length(self.headers, len(body))
        return body

    def _withhold(self, error: bytes | None) -> bytes:
        # The app's own error status still tells the client what to do, such as to sign in.
        return self._replace(Refusal(200, error) if error else Refusal(self.status if self.status >= 400 else 502))

    def _replace(self, replacement: Refusal) -> bytes:
        kept = _without_type(with_length(self.headers, None))
        self.status, self.headers = replacement.status, kept + replacement.headers
        return replacement.body


class _EventStream(ResponseCheck):
    def __init__(self, exchange: Exchange, status: int, headers: Headers, encoding: str) -> None:
        super().__init__(exchange, status, with_length(headers, None), encoding)
        self._splitter = EventSplitter()

    async def _check(self, chunk: bytes, last: bool) -> bytes:
        return b"".join([await self._check_event(event) for event in self._splitter.feed(chunk, last)])

    async def _check_event(self, event: bytes) -> bytes:
        kind, data = read_event(event)
        if not data.strip():
            return event
        if kind == b"endpoint" and not _STARTS_LIKE_JSON.match(data):
            self._exchange.announce(data.decode(errors="replace"))
            return event
        verdict = await self._exchange.check_output(data)
        if verdict.forward:
            return with_data(event, verdict.forward)
        return event if verdict.allowed else b""

    def _withhold(self, error: bytes | None) -> bytes:
        return message_event(error) if error else b""


def _without_type(headers: Headers) -> Headers:
    return [header for header in headers if header[0].lower() != "content-type"]


def check_response(exchange: Exchange, status: int, headers: Headers) -> ResponseCheck:
    kind = ""
    encodings = []
    for name, value in headers:
        match name.lower():
            case "content-type":
                kind += value.lower()
            case "content-encoding":
                encodings.append(value.strip().lower())
            case "mcp-session-id":
                exchange.name_session(value)
    encoding = ", ".join(encodings)
    labelled_json = "json" in kind
    if "text/event-stream" in kind or (not labelled_json and exchange.request.asks_for_stream()):
        if labelled_json:
            # With both types named, a client could read as JSON what was checked as events.
            headers = [*_without_type(headers), ("content-type", "text/event-stream")]
        return _EventStream(exchange, status, headers, encoding)
    # Frameworks label a string that a view returns as HTML, and a lenient client reads it all the same.
    if labelled_json or _MAY_BE_A_CALL.search(exchange.request_body):
        return _WholeBody(exchange, status, headers, encoding, labelled_json)
    return ResponseCheck(exchange, status, headers)
