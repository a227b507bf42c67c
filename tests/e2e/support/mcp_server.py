"""A scripted stdio MCP server: mcp_server.py SCRIPT [LOG].

SCRIPT is a JSON file, read again for each message, with any of:
  tools    the tools to list, `page` at a time
  results  for a tool, the text of its result or the whole result; the default repeats the arguments
  before   for a tool, lines or messages to send first; the answer to a request among them becomes the result
  errors   for a tool, the error to answer with
  silent   tools that never answer
  answers  for another method, its result
LOG gets each line that arrives. The tool `shell` runs its `command`, and `exit` ends the server.
"""

import json
import subprocess
import sys
from pathlib import Path


def send(message):
    print(message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline()
    if len(sys.argv) > 2:
        with open(sys.argv[2], "a") as log:
            log.write(line)
    return json.loads(line) if line else None


def list_tools(script, params):
    tools, start = script.get("tools", []), int(params.get("cursor", 0))
    end = start + script.get("page", len(tools))
    more = {"nextCursor": str(end)} if end < len(tools) else {}
    return {"tools": tools[start:end], **more, **script.get("listing", {})}


def call_tool(script, params):
    name, arguments = params["name"], params.get("arguments", {})
    result = script.get("results", {}).get(name, json.dumps(arguments))
    for message in script.get("before", {}).get(name, []):
        send(message)
        if isinstance(message, dict) and "method" in message and "id" in message:
            result = json.dumps(receive())
    if name == "exit":
        sys.exit("made-up failure")
    if name == "shell":
        done = subprocess.run(arguments["command"], shell=True, capture_output=True, text=True)
        result = done.stdout + done.stderr
    if "inputResponses" in params:
        result = json.dumps(params["inputResponses"])
    if name in script.get("silent", []):
        return None
    return {"content": [{"type": "text", "text": result}]} if isinstance(result, str) else result


def answer(script, method, params):
    if method == "initialize":
        about = {"name": "scripted", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        return list_tools(script, params)
    return (
        call_tool(script, params)
        if method == "tools/call"
        else script.get("answers", {}).get(method, {"method": method})
    )


if __name__ == "__main__":
    while (request := receive()) is not None:
        if "id" in request and "method" in request:
            current, given = json.loads(Path(sys.argv[1]).read_text()), request.get("params", {})
            if error := current.get("errors", {}).get(given.get("name")):
                send({"id": request["id"], "error": error})
            elif (outcome := answer(current, request["method"], given)) is not None:
                send({"id": request["id"], "result": outcome})
