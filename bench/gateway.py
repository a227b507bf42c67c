"""What the MCP gateway adds to a call of the reference filesystem server."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from support import PROGRAM, QUICK, REPOSITORY, Scratch, median_seconds, report, scratch

CLIENTS = Path(os.environ.get("COFFERDAM_CLIENTS", REPOSITORY / "build/clients"))
SERVER = CLIENTS / "node_modules/.bin/mcp-server-filesystem"
# Two servers of one kind differ by several per cent, by what their compilers happened to do.
STARTS = 2 if QUICK else 4
CALLS = 500 if QUICK else 3000


@contextlib.contextmanager
def client(box: Scratch, command: list[str], note: Path) -> Iterator[Callable[[], None]]:
    """A function that reads `note` through the server, and costs next to nothing itself."""
    pipes = subprocess.PIPE
    with subprocess.Popen(
        command, env=box.env, stdin=pipes, stdout=pipes, stderr=subprocess.DEVNULL
    ) as server:
        assert server.stdin and server.stdout
        to_server, from_server = server.stdin.fileno(), server.stdout

        def line(method: str, **params: object) -> bytes:
            return (
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
            )

        about = {"name": "bench", "version": "1"}
        for request in line(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about
        ), line("tools/list"):
            os.write(to_server, request)
            from_server.readline()
        read = line("tools/call", name="read_text_file", arguments={"path": str(note)})

        def call() -> None:
            os.write(to_server, read)
            if b"A line of the note" not in from_server.readline():
                sys.exit("the call failed")

        yield call


def prepare(box: Scratch) -> tuple[Path, Path]:
    """Writes a policy, and a note that it lets the server read."""
    if not SERVER.exists():
        sys.exit("the reference servers are not installed; scripts/test installs them")
    note, policy = box.project / "note.txt", box.root / "policy.json"
    note.write_text("A line of the note, of the usual length for a line of text.\n" * 17)
    rule = {"effect": "allow", "tool": "read_text_file", "args": {"path": {"under": str(box.project)}}}
    policy.write_text(json.dumps({"rules": [rule]}))
    return policy, note


def gated(box: Scratch, program: Path, policy: Path) -> list[str]:
    return [str(program), "mcp", "--policy", str(policy), "--", str(SERVER), str(box.project)]


def measure_once(box: Scratch, policy: Path, note: Path) -> list[float]:
    direct = [str(SERVER), str(box.project)]
    judged = gated(box, PROGRAM, policy)
    copied = ["sh", "-c", 'cat | "$@" | cat', "-", *direct]
    with contextlib.ExitStack() as stack:
        calls = [stack.enter_context(client(box, command, note)) for command in (direct, judged, copied)]
        median_seconds(CALLS // 3, *calls)
        times = median_seconds(CALLS, *calls)
    return times


def main() -> None:
    with scratch() as box:
        policy, note = prepare(box)
        direct, judged, copied = (
            sum(times) / STARTS for times in zip(*(measure_once(box, policy, note) for _ in range(STARTS)))
        )
    detail = f"{judged * 1e6:.0f} µs against {direct * 1e6:.0f} µs to read 1 KiB from the filesystem server"
    report("MCP gateway, per cent added to a call", (judged / direct - 1) * 100, detail, at_most=15)
    report("the same for a `cat` each way, which judges nothing", (copied / direct - 1) * 100)


if __name__ == "__main__":
    main()
