"""Scripted mocks of the model APIs, as handlers for an Upstream, and commands that start the real agents."""

import json
import re
import subprocess

import pytest

CLAUDE = ["claude", "-p", "go", "--allowedTools", "Bash"]
CODEX = ["codex", "exec", "--skip-git-repo-check", "go"]
GEMINI = ["gemini", "-p", "go", "--yolo"]


def with_clients(box, clients):
    """Puts the real agents on the box's PATH."""
    box.env["PATH"] = f"{clients}/.bin:{box.env['PATH']}"


def with_gemini(box, clients):
    """The same, and skips the test if Node is older than Gemini CLI needs."""
    with_clients(box, clients)
    needed = json.loads((clients / "@google/gemini-cli/package.json").read_text())["engines"]["node"]
    present = box.host("node", "--version").stdout.strip()
    if int(re.search(r"\d+", present)[0]) < int(re.search(r"\d+", needed)[0]):
        pytest.skip(f"Gemini CLI needs Node {needed}, and this is {present}")


def _event_stream(events):
    chunks = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"Content-Type": "text/event-stream"}, chunks


def _text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class ScriptedClaude:
    """The Messages API. It makes each of `calls`, a tool's name and input, in turn, then says `answer`.

    `results` holds the text that came back from each call, and `errors` whether it was an error.
    """

    def __init__(self, *calls, answer="All done."):
        self.calls, self.answer = calls, answer
        self.results, self.errors = [], []

    def __call__(self, request):
        if request.path.split("?")[0] != "/v1/messages":
            return (200, {}, {"input_tokens": 1}) if "count_tokens" in request.path else (404, {}, {})
        return _event_stream(self.events(request.json()))

    def events(self, body):
        blocks = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        if len(results) > len(self.results):
            self.results = [_text_of(result.get("content", "")) for result in results]
            self.errors = [result.get("is_error", False) for result in results]
        if body.get("tools") and len(results) < len(self.calls):
            name, arguments = self.calls[len(results)]
            start = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": name, "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        else:
            start, delta, reason = (
                {"type": "text", "text": ""},
                {"type": "text_delta", "text": self.answer},
                "end_turn",
            )
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{len(results)}",
            "type": "message",
            "role": "assistant",
            "model": body.get("model", "claude"),
        }
        return [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class ScriptedCodex:
    """The Responses API. It makes each call, a shell command or a dict, and then says `answer`."""

    def __init__(self, *commands, answer="All done."):
        self.commands, self.answer = commands, answer
        self.results = []

    def __call__(self, request):
        if request.path.endswith("/accounts/check"):
            routing = {
                "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
            }
            return 200, {}, {"accounts": [{"id": request.headers["chatgpt-account-id"], **routing}]}
        if not request.path.endswith("/responses"):
            return 404, {}, {}
        body = request.body
        if request.headers["Content-Encoding"] == "zstd":
            body = subprocess.run(["zstd", "-d"], input=body, capture_output=True, check=True).stdout
        outputs = [item for item in json.loads(body)["input"] if item["type"] == "function_call_output"]
        self.results = [_text_of(item["output"]) for item in outputs]
        done = len(self.results)
        if done < len(self.commands):
            arguments = json.dumps({"cmd": self.commands[done], "yield_time_ms": 30000})
            item = {
                "type": "function_call",
                "call_id": f"call_{done}",
                "name": "exec_command",
                "arguments": arguments,
                **(self.commands[done] if isinstance(self.commands[done], dict) else {}),
            }
        else:
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": self.answer}],
            }
        return _event_stream(
            [
                {"type": "response.created", "response": {"id": f"resp_{done}"}},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": f"resp_{done}"}},
            ]
        )


def _candidate(part):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


class ScriptedGemini:
    """The Gemini API. It makes each of `calls`, a tool's name and arguments, in turn, then says `answer`."""

    def __init__(self, *calls, answer="All done."):
        self.calls, self.answer = calls, answer
        self.results = []

    def __call__(self, request):
        if request.path.endswith(":generateContent"):  # It asks a small model which model the task needs.
            rating = {"complexity_reasoning": "Simple.", "complexity_score": 1}
            return 200, {}, _candidate({"text": json.dumps(rating)})
        if not request.path.endswith(":streamGenerateContent?alt=sse"):
            return 404, {}, {}
        parts = [part for content in request.json()["contents"] for part in content["parts"]]
        self.results = [str(p["functionResponse"]["response"]) for p in parts if "functionResponse" in p]
        if len(self.results) < len(self.calls):
            name, arguments = self.calls[len(self.results)]
            part = {"functionCall": {"name": name, "args": arguments}}
        else:
            part = {"text": self.answer}
        return 200, {"Content-Type": "text/event-stream"}, iter([f"data: {json.dumps(_candidate(part))}\n\n"])
