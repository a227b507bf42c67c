"""One sandbox of the service."""

import base64
import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .connection import Connection
from .errors import CofferdamError, CommandFailed


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: str
    stderr: str
    stopped: str | None = None  # Why the command was cut short, if it was.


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
        on_output: Callable[[str, bytes], None] | None = None,
        check: bool = False,
    ) -> Completed:
        """Runs a command to its end.

        `on_output` gets "stdout" or "stderr" and the bytes as they come; they are then not collected. If it
        raises, the command is killed. After `timeout` seconds it is killed too, with exit code 124.
        """
        if isinstance(command, str):
            raise TypeError('a command is a list of words; for a shell line, pass ["sh", "-c", line]')
        body = {"command": list(command), "stdin": stdin, "env": dict(env or {}), "directory": directory}
        limit = {} if timeout is None else {"timeout": f"{math.ceil(timeout * 1000)}ms"}
        output = {"stdout": bytearray(), "stderr": bytearray()}
        receive = on_output or (lambda stream, data: output[stream].extend(data))
        lines = self._connection.lines("POST", f"{self._path}/commands", {**body, **limit})
        with contextlib.closing(lines):
            for line in lines:
                if "exit_code" in line:
                    break
                data = line["text"].encode() if "text" in line else base64.b64decode(line["base64"])
                receive(line["stream"], data)
            else:
                raise CofferdamError("the output ended before the command did")
        stdout, stderr = (data.decode(errors="replace") for data in output.values())
        if check and line["exit_code"] != 0:
            message = f"{command[0]} exited with {line['exit_code']}: {stderr[-1000:]!r}"
            raise CommandFailed(message, details=line)
        return Completed(line["exit_code"], stdout, stderr, line.get("stopped"))

    def read(self, path: str) -> bytes:
        return self._connection.raw("GET", f"{self._path}/files", path=path)

    def write(self, path: str, content: str | bytes) -> None:
        """Makes the file's folders too. A relative path starts at the home."""
        data = content.encode() if isinstance(content, str) else content
        self._connection.raw("PUT", f"{self._path}/files", data, path=path)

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
