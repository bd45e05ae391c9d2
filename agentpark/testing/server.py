"""The scripted model's loopback server."""

from __future__ import annotations

import json
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

from agentpark.core.files import write_atomically
from agentpark.core.jsonio import dumps
from agentpark.core.park import Park, PathLike
from agentpark.testing.replies import Fail, Raw, Say, Step, as_reply
from agentpark.testing.request import Request

_DONE = b"data: [DONE]\n\n"
_WRONG_KEY = Fail(401, "Incorrect API key provided.", code="invalid_api_key")


class ScriptedModel:
    """A strict Chat Completions server. Use it in a `with` block.

    `script` is a list of replies, used in order, or a function from a `Request` to a reply. With none, the model
    echoes the last user text. Leaving the block raises AssertionError if a request was malformed or unexpected,
    or a step went unused; `verify=False` turns that off.
    """

    stream_end: tuple[bytes, ...] = (_DONE,)

    def __init__(
        self,
        script: Iterable[Step] | Callable[[Request], Step] | None = None,
        *,
        api_key: str | None = None,
        verify: bool = True,
    ) -> None:
        if script is None:
            script = _echo
        elif isinstance(script, str):
            script = [script]
        self.requests: list[Request] = []
        self.complaints: list[str] = []
        self.api_key = api_key
        self._verify = verify
        self._function = script if callable(script) else None
        self._steps: deque[Step] = deque(() if callable(script) else script)
        self._arrival = threading.Condition()
        self._connections: set[socket.socket] = set()
        self._closed = False

    def __enter__(self) -> Self:
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.base_url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"
        self._acceptor = threading.Thread(target=self._accept, name="scripted-model", daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._closed = True
        socket.create_connection(self._listener.getsockname()).close()  # wakes accept() on every platform
        self._acceptor.join()
        self._listener.close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        unused = [f"Steps were never used: {list(self._steps)}"] if self._steps else []
        if self._verify and error_type is None and (complaints := self.complaints + unused):
            raise AssertionError("\n".join(complaints))

    def install(self, park: Park | PathLike | None = None, id: str = "scripted") -> Path:
        """Write this model's provider file into a park, and its key, if it has one, into the park's `.env`."""
        park = Park.find(park)
        text = f'type = "openai"\nbase_url = "{self.base_url}"\nmodel = "scripted"\n'
        variable = f"{id.upper().replace('-', '_')}_API_KEY"
        path = park.providers / f"{id}.toml"
        if self.api_key:
            from dotenv import set_key

            park.root.mkdir(parents=True, exist_ok=True)
            set_key(park.root / ".env", variable, self.api_key)
            text += f'api_key_env = "{variable}"\n'
        write_atomically(path, text.encode())
        return path

    def wait_for_requests(self, count: int = 1, timeout: float = 30) -> Request:
        """Block until `count` requests have come, and return the last of them."""
        with self._arrival:
            if not self._arrival.wait_for(lambda: len(self.requests) >= count, timeout):
                raise AssertionError(f"{len(self.requests)} of {count} requests came within {timeout} s.")
            return self.requests[count - 1]

    # The protocol. A subclass that overrides these imitates another service.

    def request_at(self, path: str, body: dict[str, Any], headers: dict[str, str]) -> Request | None:
        return Request(body, headers) if path == "/v1/chat/completions" else None

    def has_key(self, headers: Mapping[str, str]) -> bool:
        return headers.get("authorization") == f"Bearer {self.api_key}"

    def chunks(self, reply: Say, request: Request, number: int) -> Iterable[Mapping[str, Any] | str]:
        return reply.chunks(number, int(request.headers["content-length"]))

    def error(self, failure: Fail) -> dict[str, Any]:
        return {"error": {"message": failure.message, "type": "error", "param": None, "code": failure.code}}

    def listing(self) -> dict[str, Any]:
        return {"object": "list", "data": [{"id": "scripted", "object": "model"}]}

    def _accept(self) -> None:
        while True:
            connection, address = self._listener.accept()
            if self._closed:
                connection.close()
                return
            self._connections.add(connection)
            threading.Thread(target=self._serve, args=(connection, address), daemon=True).start()

    def _serve(self, connection: socket.socket, address: Any) -> None:
        with connection, suppress(OSError):
            _Handler(connection, address, self)  # type: ignore[arg-type]
        self._connections.discard(connection)

    def _answer(self, request: Request) -> tuple[int, Say | Fail | Raw]:
        """The request's number, and its reply."""
        with self._arrival:
            self.requests.append(request)
            self._arrival.notify_all()
            number = len(self.requests)
            if self.api_key and not self.has_key(request.headers):
                return number, _WRONG_KEY
            try:
                request.check()
            except ValueError as error:
                return number, self._complain(f"Request {number} was refused: {error}")
            if self._steps:
                return number, as_reply(self._steps.popleft())
        if self._function is None:
            return number, self._complain(f"Request {number} came after the script's end: {request.text[:200]!r}")
        try:
            return number, as_reply(self._function(request))
        except Exception as error:
            return number, self._complain(f"The script raised {error!r} on request {number}")

    def _complain(self, complaint: str) -> Fail:
        self.complaints.append(complaint)
        return Fail(400, complaint)


def _echo(request: Request) -> str:
    return request.text


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: ScriptedModel  # type: ignore[assignment]

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        if not self.path.partition("?")[0].endswith("/models"):
            self._fail(Fail(404, f"There is nothing at {self.path}."))
        elif self.server.api_key and not self.server.has_key(self._headers()):
            self._fail(_WRONG_KEY)
        else:
            self._json(200, self.server.listing(), {})

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            request = self.server.request_at(self.path, json.loads(content), self._headers())
        except ValueError:
            return self._fail(Fail(400, "The body is not JSON."))
        if request is None:
            return self._fail(Fail(404, f"There is nothing at {self.path}."))
        number, reply = self.server._answer(request)
        try:
            if isinstance(reply, Fail):
                self._fail(reply)
            elif isinstance(reply, Raw):
                self._start_stream(reply.content_type)
                self._end_stream([*reply.chunks, *self.server.stream_end] if reply.done else reply.chunks)
            else:
                self._say(reply, self.server.chunks(reply, request, number))
            self.wfile.flush()
        except OSError:
            request.disconnected.set()
            self.close_connection = True

    def _headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

    def _fail(self, failure: Fail) -> None:
        self._json(failure.status, self.server.error(failure), failure.headers)

    def _json(self, status: int, value: object, headers: Mapping[str, str]) -> None:
        body = dumps(value).encode()
        self._start(status, {"Content-Type": "application/json", "Content-Length": len(body), **headers})
        self.wfile.write(body)

    def _say(self, reply: Say, chunks: Iterable[Mapping[str, Any] | str]) -> None:
        self._start_stream("text/event-stream")
        for position, chunk in enumerate(chunks):
            if reply.delay:
                self._hold(threading.Event(), reply.delay)
            self._send(chunk)
            if reply.gate and position == 0:
                self._hold(reply.gate, float("inf"))
        if reply.cut:
            self.close_connection = True
        else:
            self._end_stream(self.server.stream_end)

    def _hold(self, gate: threading.Event, seconds: float) -> None:
        """Wait for the gate or the time, but raise as soon as the client leaves."""
        self.wfile.flush()
        end = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            while (left := end - time.monotonic()) > 0 and not gate.wait(min(left, 0.02)):
                if selector.select(0):  # a client that awaits a reply sends nothing but its goodbye
                    raise ConnectionResetError

    def _start(self, status: int, headers: Mapping[str, object]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _start_stream(self, content_type: str) -> None:
        self._start(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"})

    def _send(self, chunk: Mapping[str, Any] | str | bytes) -> None:
        text = f"data: {dumps(chunk)}\n\n" if isinstance(chunk, Mapping) else chunk
        if data := text.encode() if isinstance(text, str) else text:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def _end_stream(self, chunks: Iterable[Mapping[str, Any] | str | bytes]) -> None:
        for chunk in chunks:
            self._send(chunk)
        self.wfile.write(b"0\r\n\r\n")
