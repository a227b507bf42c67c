"""Commands in a sandbox: how one ended, and a handle on one that runs in the background."""

import base64
import contextlib
import math
import signal
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .connection import Connection, Content, pieces_of
from .errors import CofferdamError

OnOutput = Callable[[str, bytes], None]


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: str
    stderr: str
    stopped: str | None = None  # Why the command was cut short, if it was.
    limit: str | None = None  # "time", "memory", "processes" or "disk", if that ended it.


def command_body(
    command: Sequence[str], env: Mapping[str, str] | None, directory: str, timeout: float | None
) -> dict[str, Any]:
    if isinstance(command, str):
        raise TypeError('a command is a list of words; for a shell line, pass ["sh", "-c", line]')
    body: dict[str, Any] = {"command": list(command), "env": dict(env or {}), "directory": directory}
    if timeout is not None:
        body["timeout"] = f"{math.ceil(timeout * 1000)}ms"
    return body


def _bytes_of(line: Mapping[str, str]) -> bytes:
    return line["text"].encode() if "text" in line else base64.b64decode(line["base64"])


def collect(lines: Generator[Any, None, None], on_output: OnOutput | None) -> tuple[Completed, Any]:
    """Follows a stream of output to its end, and gives its last line too."""
    output = {"stdout": bytearray(), "stderr": bytearray()}
    receive = on_output or (lambda stream, data: output[stream].extend(data))
    with contextlib.closing(lines):
        for line in lines:
            if "exit_code" in line:
                stdout, stderr = (data.decode(errors="replace") for data in output.values())
                return (
                    Completed(line["exit_code"], stdout, stderr, line.get("stopped"), line.get("limit")),
                    line,
                )
            receive(line["stream"], _bytes_of(line))
    raise CofferdamError("the output ended before the command did")


class Process:
    """Made by Sandbox.start or Sandbox.processes. It ends with its sandbox's run, and so does this handle.

    The service keeps the last MiB of output, and loses none while it is being read. `dropped` counts the
    bytes that went before they were asked for. One thread may read while another writes.
    """

    def __init__(self, connection: Connection, processes: str, described: Mapping[str, Any]) -> None:
        self.id: str = described["id"]
        self.command: list[str] = described["command"]
        self.dropped = 0
        self._connection = connection
        self._path = f"{processes}/{self.id}"
        self._next = 0

    def _lines(self, wait: bool) -> Generator[Any, None, None]:
        query = {"from": self._next, "wait": int(wait)}
        with contextlib.closing(self._connection.lines("GET", f"{self._path}/output", **query)) as lines:
            for line in lines:
                if "dropped" in line:
                    self.dropped += line["dropped"]
                    self._next += line["dropped"]
                else:
                    self._next = line.get("next", self._next)
                    yield line

    def output(self, wait: bool = True) -> Generator[tuple[str, bytes], None, None]:
        """The stream's name and its unread bytes: to the end, or else those that are there now."""
        with contextlib.closing(self._lines(wait)) as lines:
            yield from ((line["stream"], _bytes_of(line)) for line in lines if "stream" in line)

    def wait(self, on_output: OnOutput | None = None) -> Completed:
        """The result holds the output that had not been read yet."""
        return collect(self._lines(True), on_output)[0]

    def poll(self) -> int | None:
        """The exit code, or None while it runs."""
        code: int | None = self._connection.json("GET", self._path).get("exit_code")
        return code

    def send(self, content: Content = b"", *, close: bool = False) -> None:
        """Streams to its input or terminal, and waits while it does not read. `close` ends the input."""
        self._connection.raw("POST", f"{self._path}/input", pieces_of(content), close=int(close))

    def resize(self, rows: int, columns: int) -> None:
        self._connection.json("POST", f"{self._path}/resize", {"rows": rows, "columns": columns})

    def send_signal(self, number: int = signal.SIGTERM) -> None:
        self._connection.json("POST", f"{self._path}/signal", {"signal": int(number)})

    def kill(self) -> None:
        """Ends it with all that it started, and gives up the handle."""
        self._connection.json("DELETE", self._path)
