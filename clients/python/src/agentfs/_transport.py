"""HTTP on a unix socket, with a connection for each request."""

import contextlib
import http.client
import json
import socket
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from ._types import Note

T = TypeVar("T")
Body = bytes | Iterable[bytes] | None


class AgentfsError(Exception):
    """A refusal, with a `code` such as "denied", "conflict" or "not_found"."""

    def __init__(self, code: str, message: str, hint: str = "", conflicts: Iterable[Note] = ()) -> None:
        super().__init__(code, message, hint)
        self.code, self.message, self.hint, self.conflicts = code, message, hint, list(conflicts)

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


def parse(line: bytes) -> Any:
    """Decode an answer, and raise it if it is a refusal."""
    answer = json.loads(line)
    if answer.get("success") is False:
        raise AgentfsError(answer["code"], answer["error"], answer.get("hint", ""), answer.get("conflicts", ()))
    return answer


class Answer:
    """An answer that is still arriving."""

    def __init__(self, path: str, method: str, route: str, body: Body) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(path)
        except OSError as cause:
            self._socket.close()
            raise AgentfsError("no_daemon", f"no daemon listens on {path}: {cause}") from cause
        # The connection closes its own copy whenever it sees fit.
        self._connection = http.client.HTTPConnection("agentfs")
        self._connection.sock = self._socket.dup()
        self._response: http.client.HTTPResponse | None = None
        self.closed = False
        try:
            self._exchange(method, route, body)
        except BaseException:
            self.close()
            raise

    def _exchange(self, method: str, route: str, body: Body) -> None:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # a refusal can come before the body has left
            self._connection.request(method, route, body)
        with self._reading():
            self._response = self._connection.getresponse()
        for warning in self.response.headers.get_all("Agentfs-Warning", []):
            warnings.warn(unquote(warning), stacklevel=2)
        if self.response.status != http.client.OK:
            parse(self.read())

    @property
    def response(self) -> http.client.HTTPResponse:
        assert self._response is not None
        return self._response

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, http.client.HTTPException) as cause:
            raise AgentfsError("failed", f"the daemon went away before it had answered: {cause!r}") from cause

    def read(self) -> bytes:
        with self._reading():
            return self.response.read()

    def chunks(self) -> Iterator[bytes]:
        with self._reading():
            while chunk := self.response.read1(1 << 18):
                yield chunk
            if self.response.length:
                raise http.client.IncompleteRead(b"", self.response.length)

    def lines(self) -> Iterator[Any]:
        rest = b""
        for chunk in self.chunks():
            *whole, rest = (rest + chunk).split(b"\n")
            yield from map(parse, whole)

    def close(self) -> None:
        self.closed = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # which wakes a thread that is reading
        self._socket.close()
        with contextlib.suppress(AttributeError):  # that thread may close the response at the same moment
            self._connection.close()


class Stream(Generic[T]):
    """Items as they arrive. Closing it, from any thread, ends the request."""

    def __init__(self, answer: Answer, items: Iterator[T]) -> None:
        self._answer, self._items = answer, items

    def __iter__(self) -> "Stream[T]":
        return self

    def __next__(self) -> T:
        try:
            return next(self._items)
        except Exception:
            if self._answer.closed:
                raise StopIteration from None
            self.close()
            raise

    def close(self) -> None:
        self._answer.close()

    def __enter__(self) -> "Stream[T]":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
