"""Requests to the service. No redirect is followed and no proxy is used, so the token goes nowhere else."""

import contextlib
import functools
import http.client
import ipaddress
import json
import socket
import ssl
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, BinaryIO
from urllib.parse import urlencode, urlsplit

from .errors import CofferdamError

Content = str | bytes | BinaryIO | Iterable[bytes]
PIECE = 1 << 18


def pieces_of(content: Content) -> bytes | Iterator[bytes]:
    """A body that is sent as it is read."""
    if isinstance(content, str):
        return content.encode()
    if isinstance(content, (bytes, bytearray, memoryview)):
        return bytes(content)
    read = getattr(content, "read", None)
    return iter(functools.partial(read, PIECE), b"") if read else iter(content)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _refusal(response: http.client.HTTPResponse) -> CofferdamError:
    try:
        details = json.loads(response.read())
        return CofferdamError(details["error"], response.status, details)
    except (ValueError, KeyError, TypeError):
        return CofferdamError(f"the service answered {response.status}", response.status)


class Connection:
    """Each request has a socket of its own, so threads can share this."""

    def __init__(self, url: str, token: str, ca_file: str | None, timeout: float | None) -> None:
        self._url = urlsplit(url)
        self._host = self._url.hostname or ""
        if not self._host or self._url.scheme not in ("http", "https"):
            raise ValueError("the service's URL must start with http:// or https://")
        if self._url.scheme == "http" and not _is_loopback(self._host):
            raise ValueError(f"{self._host} is not loopback, so the token needs https")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token holds a character that no token has")
        self._tls = ssl.create_default_context(cafile=ca_file) if self._url.scheme == "https" else None
        self._token = token
        self._timeout = timeout

    def _link(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(
                self._host, self._url.port, timeout=self._timeout, context=self._tls
            )
        return http.client.HTTPConnection(self._host, self._url.port, timeout=self._timeout)

    def _target(self, path: str, query: Mapping[str, object]) -> str:
        return self._url.path.rstrip("/") + path + (f"?{urlencode(query)}" if query else "")

    def _silence(self, error: Exception) -> CofferdamError:
        return CofferdamError(f"no whole answer came from {self._url.netloc}: {error!r}")

    @contextlib.contextmanager
    def _open(
        self, method: str, path: str, body: object, query: Mapping[str, object]
    ) -> Iterator[http.client.HTTPResponse]:
        headers = {"Authorization": f"Bearer {self._token}"}
        content = body if isinstance(body, (bytes, Iterator)) else None
        if body is not None and content is None:
            content = json.dumps(body, allow_nan=False).encode()
            headers["Content-Type"] = "application/json"
        link = self._link()
        try:
            # The service may refuse a long body before it has all been sent, and its answer says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                link.request(method, self._target(path, query), content, headers)
            with link.getresponse() as response:
                if response.status >= 300:
                    raise _refusal(response)
                yield response
        except (OSError, http.client.HTTPException) as error:
            raise self._silence(error) from error
        finally:
            link.close()

    def tunnel(self, path: str) -> socket.socket:
        headers = {"Authorization": f"Bearer {self._token}", "Connection": "Upgrade", "Upgrade": "tcp"}
        link = self._link()
        try:
            link.request("GET", self._target(path, {}), headers=headers)
            response = http.client.HTTPResponse(link.sock)
            # A buffer would swallow the first bytes of a server that speaks first.
            response.fp.close()
            response.fp = link.sock.makefile("rb", buffering=1)
            with response:
                response.begin()
                if response.status != 101:
                    raise _refusal(response)
            joined: socket.socket = link.sock
            link.sock = None
            return joined
        except (OSError, http.client.HTTPException) as error:
            raise self._silence(error) from error
        finally:
            link.close()

    def pieces(
        self, method: str, path: str, body: object = None, /, **query: object
    ) -> Generator[bytes, None, None]:
        """The answer as it arrives. Closing the iterator hangs up."""
        with self._open(method, path, body, query) as response:
            while piece := response.read1(PIECE):
                yield piece

    def raw(self, method: str, path: str, body: object = None, /, **query: object) -> bytes:
        with self._open(method, path, body, query) as response:
            return response.read()

    def json(self, method: str, path: str, body: object = None, /, **query: object) -> Any:
        return json.loads(self.raw(method, path, body, **query) or "null")

    def lines(
        self, method: str, path: str, body: object = None, /, **query: object
    ) -> Generator[Any, None, None]:
        with contextlib.closing(self.pieces(method, path, body, **query)) as pieces:
            pending = b""
            # readline would take a stream that broke off for one that ended.
            for piece in pieces:
                *whole, pending = (pending + piece).split(b"\n")
                yield from map(json.loads, whole)
