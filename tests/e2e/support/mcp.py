"""A scripted MCP server, and small clients for the gateway in front of it."""

import itertools
import json
import queue
import shutil
import textwrap
import threading
from pathlib import Path

from .box import PATIENCE, json_lines, wait_for

GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
STATELESS = {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}

# For a Python agent inside a run.
AGENT = textwrap.dedent(
    """
    import json, os, sys, urllib.request
    def rpc(server, method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        url = os.environ["COFFERDAM_MCP_URL"] + "/" + server
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        return json.load(urllib.request.urlopen(request))
    def call(server, tool, **arguments):
        return rpc(server, "tools/call", name=tool, arguments=arguments)["result"]["content"][0]["text"]
"""
)


def tool(name, *arguments, description="A tool.", **typed):
    """Arguments that are only named are strings."""
    properties = {
        **{argument: {"type": "string"} for argument in arguments},
        **{k: {"type": t} for k, t in typed.items()},
    }
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties},
    }


def rule(effect, name, args=None, **more):
    return {"effect": effect, "tool": name, **({} if args is None else {"args": args}), **more}


def allow(name, args=None, **more):
    return rule("allow", name, args, **more)


def write_policy(box, *rules, name="policy.json"):
    return box.write(box.root / name, json.dumps({"rules": rules}))


def text_of(response):
    return response["result"]["content"][0]["text"]


def denied(response):
    return response["result"].get("isError", False) and text_of(response).startswith("Cofferdam denied")


def next_question(box):
    return wait_for(lambda: json_lines(box.cli("approve", "--json").stdout), "a question")[0]


class Server:
    """See mcp_server.py for the script."""

    def __init__(self, box, name="server", **script):
        self.box, self.name, self.script = box, name, {}
        self.folder = box.root / name
        self.log = self.folder / "log"
        self.change(**script)
        self.log.touch()
        self.log.chmod(0o666)
        program = shutil.copy(Path(__file__).with_name("mcp_server.py"), self.folder)
        self.command = ["python3", program, str(self.folder / "script.json"), str(self.log)]

    def change(self, **script):
        self.script.update(script)
        self.box.write(self.folder / "next.json", json.dumps(self.script)).rename(self.folder / "script.json")

    def received(self, method=None):
        return [
            message for message in json_lines(self.log.read_text()) if method in (None, message.get("method"))
        ]

    def calls(self):
        return [
            (message["params"]["name"], message["params"].get("arguments"))
            for message in self.received("tools/call")
        ]

    def table(self, *lines):
        """Its [mcp.NAME] table."""
        head = [
            f"[mcp.{self.name}]",
            f"command = {json.dumps(self.command)}",
            f'files.write = ["{self.folder}"]',
        ]
        return "\n".join([*head, *lines])


class Gateway:
    """`cofferdam mcp` on stdio. `unprompted` holds the messages that were not waited for."""

    def __init__(self, box, command, *rules, flags=(), **options):
        policy = ["--policy", write_policy(box, *rules)] if rules or not flags else []
        self.process = box.start("mcp", *policy, *flags, *(["--", *command] if command else []), **options)
        self.ids, self.lines, self.unprompted = itertools.count(1), queue.Queue(), []
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.put(line)
        self.lines.put(None)

    def write(self, message):
        self.process.stdin.write(
            (message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", **message})) + "\n"
        )
        self.process.stdin.flush()

    def read_line(self):
        line = self.lines.get(timeout=PATIENCE)
        assert line is not None, self.process.stderr.read()
        return line

    def read(self):
        return json.loads(self.read_line())

    def send(self, method, **params):
        self.write({"id": (number := next(self.ids)), "method": method, "params": params})
        return number

    def response(self, number):
        while True:
            for message in self.unprompted:
                if message.get("id") == number and "method" not in message:
                    self.unprompted.remove(message)
                    return message
            self.unprompted.append(self.read())

    def request(self, method, **params):
        return self.response(self.send(method, **params))

    def begin_call(self, name, /, **arguments):
        return self.send("tools/call", name=name, arguments=arguments)

    def call(self, name, /, **arguments):
        return self.response(self.begin_call(name, **arguments))

    def tools(self):
        return [listed["name"] for listed in self.request("tools/list")["result"]["tools"]]

    def close(self, expect=0):
        """Returns its standard error."""
        self.process.stdin.close()
        errors = self.process.stderr.read()
        assert self.process.wait(PATIENCE) == expect, errors
        return errors
