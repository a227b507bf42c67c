"""One sandbox of the service."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

from . import folders
from .connection import Connection, Content, pieces_of
from .errors import CofferdamError, CommandFailed
from .process import Completed as Completed
from .process import OnOutput, Process, collect, command_body


@dataclass(frozen=True)
class Decision:
    allowed: bool
    rule: str
    reason: str


class Sandbox:
    """Made by Client.sandbox or Client.attach. Leaving a `with` block destroys it."""

    def __init__(self, connection: Connection, label: str) -> None:
        self.label = label
        self._connection = connection
        self._path = f"/v1/sandboxes/{quote(label, safe='')}"

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.destroy()
        except CofferdamError as error:
            if error.status != 404:
                raise

    def run(
        self,
        command: Sequence[str],
        *,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        directory: str = "",
        timeout: float | None = None,
        on_output: OnOutput | None = None,
        check: bool = False,
    ) -> Completed:
        """Runs a command to its end.

        `on_output` gets "stdout" or "stderr" and the bytes as they come; they are then not collected. If it
        raises, the command is killed. After `timeout` seconds it is killed too, with exit code 124.
        """
        body = {**command_body(command, env, directory, timeout), "stdin": stdin}
        done, last = collect(self._connection.lines("POST", f"{self._path}/commands", body), on_output)
        if check and done.exit_code != 0:
            message = f"{command[0]} exited with {done.exit_code}: {done.stderr[-1000:]!r}"
            raise CommandFailed(message, details=last)
        return done

    def start(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        directory: str = "",
        timeout: float | None = None,
        terminal: tuple[int, int] | None = None,
    ) -> Process:
        """Starts a command in the background, with its input open. `terminal` is rows and columns."""
        body = command_body(command, env, directory, timeout)
        if terminal:
            body["terminal"] = {"rows": terminal[0], "columns": terminal[1]}
        path = f"{self._path}/processes"
        return Process(self._connection, path, self._connection.json("POST", path, body))

    def processes(self) -> list[Process]:
        path = f"{self._path}/processes"
        return [
            Process(self._connection, path, one) for one in self._connection.json("GET", path)["processes"]
        ]

    def connect(self, port: int) -> socket.socket:
        """A connection to a port inside. If nothing listens there, the error's status is 502."""
        return self._connection.tunnel(f"{self._path}/ports/{port:d}")

    def http(self, port: int) -> HTTPConnection:
        """For a web server inside. Each new connection goes through the service, never to this machine."""
        connect = self.connect

        class Inside(HTTPConnection):
            def connect(self) -> None:
                self.sock = connect(port)

        return Inside("localhost", port)

    def read(self, path: str) -> bytes:
        return self._connection.raw("GET", f"{self._path}/files", path=path)

    def write(self, path: str, content: Content, *, mode: int | None = None) -> None:
        """Whole or not at all, with its folders. An open file or an iterator of bytes is streamed."""
        query = {"path": path} if mode is None else {"path": path, "mode": f"{mode:o}"}
        self._connection.raw("PUT", f"{self._path}/files", pieces_of(content), **query)

    def upload(self, local: str | os.PathLike[str], path: str) -> None:
        """Copies a file to `path`, or a folder's content into it, with modes and links."""
        source = Path(local)
        if not source.is_dir():
            with source.open("rb") as file:
                return self.write(path, file, mode=source.stat().st_mode & 0o777)
        with tempfile.TemporaryFile() as archive:
            folders.pack(source, archive)
            archive.seek(0)
            self._connection.raw("PUT", f"{self._path}/folders", pieces_of(archive), path=path)

    def download(self, path: str, local: str | os.PathLike[str]) -> None:
        """Streams a file to `local`, which is replaced only once all has come."""
        with self._fetched("files", path, Path(local)) as fetched:
            fetched.replace(Path(local))

    def download_folder(self, path: str, local: str | os.PathLike[str]) -> None:
        """Copies a folder, with modes and links, to `local`, which must be absent or empty."""
        with self._fetched("folders", path, Path(local)) as fetched, fetched.open("rb") as archive:
            folders.unpack(archive, fetched.with_name("folder"))
            fetched.with_name("folder").replace(Path(local))

    @contextlib.contextmanager
    def _fetched(self, kind: str, path: str, beside: Path) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix=".cofferdam-", dir=beside.parent) as draft:
            fetched = Path(draft, "fetched")
            with fetched.open("wb") as file:
                file.writelines(self._connection.pieces("GET", f"{self._path}/{kind}", path=path))
            yield fetched

    def save(self) -> str:
        """Ends the sandbox's processes, saves its home and returns the snapshot's id."""
        return str(self._connection.json("POST", f"{self._path}/snapshots")["id"])

    def restore(self, snapshot: str) -> None:
        self._connection.json("POST", f"{self._path}/restore", {"snapshot": snapshot})

    def decide(self, tool: str, arguments: Mapping[str, Any]) -> Decision:
        """Counts and records the call. If a rule says `ask`, this waits for the approver."""
        call = {"tool": tool, "arguments": dict(arguments)}
        answer = self._connection.json("POST", f"{self._path}/decisions", call)
        return Decision(answer["decision"] == "allow", answer.get("rule") or "", answer.get("reason") or "")

    def report(self, tool: str, arguments: Mapping[str, Any], result: object, trusted: bool = False) -> None:
        """Tells the run what an allowed call gave. An untrusted result taints it."""
        body = {"tool": tool, "arguments": dict(arguments), "result": result, "trusted": trusted}
        self._connection.json("POST", f"{self._path}/results", body)

    def update_policy(self, policy: Mapping[str, Any]) -> None:
        """A narrowing applies at once, and an expansion waits for the approver. A refusal raises."""
        self._connection.json("PUT", f"{self._path}/policy", dict(policy))

    def events(self, kind: str = "", after: int = 0) -> list[dict[str, Any]]:
        return list(self._connection.lines("GET", f"{self._path}/events", kind=kind, after=after))

    def stop(self) -> None:
        """Ends its processes and keeps its files. The next use starts it again, through the gate."""
        self._connection.json("POST", f"{self._path}/stop")

    def destroy(self) -> None:
        self._connection.json("DELETE", self._path)
