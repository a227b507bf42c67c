"""What a run did: the summary at exit, and the model's tokens with their limit."""

import asyncio
import json
import re
import threading

import pytest
import websockets

from support.keys import made_up_key
from support.live import LiveRun
from support.models import (
    CLAUDE,
    CODEX,
    GEMINI,
    ScriptedClaude,
    ScriptedCodex,
    ScriptedGemini,
    with_clients,
    with_gemini,
)
from support.repositories import app_with_history
from support.routes import TOKEN, inside, redirect, route, secret

MODEL = route("POST /v1/messages", model=True, secret="api")
MESSAGES = "https://api.test/v1/messages"


def summary_of(box):
    (event,) = box.events("run.summary")
    return event


def events_of(*documents):
    return 200, {"Content-Type": "text/event-stream"}, (f"data: {json.dumps(one)}\n\n" for one in documents)


def answer_with_usage(request):
    start = {"message": {"usage": {"input_tokens": 400, "cache_read_input_tokens": 100, "output_tokens": 1}}}
    return events_of(start, {"delta": {"text": "Hello"}}, {"usage": {"output_tokens": 100}})


@pytest.mark.parametrize("mode", [[], ["--live"]], ids=["staged", "live"])
def test_the_summary_and_the_report_say_what_the_run_did(box, make_upstream, mode):
    api = make_upstream("api.test", handler=answer_with_usage)
    app_with_history(box).configure(box.config.read_text(), api.network(), secret(box), MODEL)
    script = f"""
        echo c >> b; rm src/a; mkdir new; echo n > new/file; git add -A; git commit -qm two; echo x > .envrc
        curl -sd x {MESSAGES}; curl -sd x {MESSAGES}
        curl -s https://api.test/other; curl -s https://out.test; true"""
    errors = box.sh(script, flags=mode).stderr
    assert "files     4 changed, 1 of them held for review [enforced]" in errors
    assert re.search(r"commands  \d+: .*curl \(4\).* \[observed\]", errors)
    assert "reached   api.test (2) [enforced]" in errors
    assert re.search(r"refused   .*api.test \(1\).* \[enforced\]", errors) and "out.test (" in errors
    assert "tokens    1,200: 1,000 in (200 cached), 200 out [observed]" in errors
    summary = summary_of(box)
    assert summary["programs"]["sh"] == 1 and summary["programs"]["rm"] == 1
    assert summary["tokens"] == {"input": 1000, "cached": 200, "output": 200}
    report = box.cli("report").stdout
    assert all(text in report for text in ("4 changed", "api.test (2)", "1,000 in", "enforced", "observed"))


def test_the_search_of_path_is_not_counted_as_commands(box):
    box.write("bin/mine", "#!/bin/sh\n: > made\n", 0o755)
    box.run("mine", env={"PATH": f"/usr/local/bin:/usr/bin:{box.project}/bin"})
    assert summary_of(box)["programs"] == {"mine": 1}


def test_a_flood_is_counted_whole_and_names_are_only_text(box):
    script = f"""
        import os, shutil, socket, subprocess
        for number in range(1500):
            try:
                socket.getaddrinfo(f"host-{{number}}.test", 443, socket.AF_INET)
            except OSError:
                pass
        for name in ("/tmp/\\x1b[2J", "/tmp/" + {TOKEN[:9]!r} + {TOKEN[9:]!r}):
            subprocess.run(shutil.copy("/bin/true", name))"""
    box.configure(secret(box))
    errors = box.python(script).stderr
    refused = summary_of(box)["refused"]
    assert sum(refused.values()) == 1500 and len(refused) == 201
    assert "\x1b" not in errors and TOKEN not in errors + json.dumps(summary_of(box))


def test_the_limit_refuses_further_model_requests_and_nothing_else(box, make_upstream):
    api = make_upstream("api.test", handler=answer_with_usage)
    box.configure(api.network(), secret(box), MODEL, route("GET /docs"), "[limits]\ntokens = 1000")
    run = LiveRun(box)
    assert [run.curl("--compressed", "-d", "x", MESSAGES) for _ in range(3)] == [200, 200, 400]
    assert api.requests[0].headers["Accept-Encoding"] == "identity"
    assert "spent 1200 tokens" in json.loads(run.sh(f"curl -sd x {MESSAGES}").stdout)["error"]["message"]
    assert run.curl("https://api.test/docs") == 200
    run.allow("POST https://api.test/v2/messages", "--yes")
    assert run.curl("-d", "x", "https://api.test/v2/messages") == 400
    assert "1,200 of 1,000: 1,000 in (200 cached), 200 out [enforced]" in run.end() and len(api.requests) == 3


def test_a_response_that_is_cut_off_or_has_no_figures_is_estimated(box, make_upstream):
    released = threading.Event()

    def stall():
        yield f"data: {json.dumps({'delta': {'text': 'word' * 500}})}\n\n"
        released.wait(60)

    api = make_upstream("api.test", handler=lambda request: (200, {}, stall()))
    box.configure(api.network(), secret(box), MODEL, "[limits]\ntokens = 1000")
    run = LiveRun(box)
    run.sh(f"""python3 -c 'import urllib.request as u; u.urlopen("{MESSAGES}", b"x" * 4000).readline()'""")
    released.set()
    errors = run.end()
    assert summary_of(box)["tokens"] == {"input": 1001, "output": 500, "estimated": 1501}
    assert "1,501 are estimated" in errors


def test_tokens_are_counted_and_limited_on_a_websocket(box, authority):
    loop, received = asyncio.new_event_loop(), []

    async def serve(socket, *path):
        async for message in socket:
            received.append(message)
            await socket.send(json.dumps({"response": {"usage": {"input_tokens": 50, "output_tokens": 10}}}))

    async def start():
        return await websockets.serve(serve, "127.0.0.1", 0, ssl=authority.server_context("api.test"))

    server = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    port = server.sockets[0].getsockname()[1]
    box.configure(redirect(authority, port), route("GET /v1/responses", model=True), "[limits]\ntokens = 100")
    script = """
        import asyncio, websockets
        async def talk():
            answers = 0
            async with websockets.connect("wss://api.test/v1/responses") as model:
                try:
                    for _ in range(5):
                        await model.send("{}")
                        await model.recv()
                        answers += 1
                except websockets.ConnectionClosed:
                    pass
            return answers
        report(asyncio.run(talk()))"""
    assert inside(box, script) == len(received) == 2
    assert summary_of(box)["tokens"] == {"input": 100, "output": 20}
    loop.call_soon_threadsafe(server.close)


def test_limits_that_cannot_work(box):
    box.configure("[limits]\ntokens = 1000")
    assert "limits nothing" in box.run("true").stderr
    for value in ("0", "-1", '"many"', "1.5"):
        box.configure(f"[limits]\ntokens = {value}")
        assert "config.toml:2: `tokens`" in box.run("true", expect=125).stderr


@pytest.mark.parametrize(
    "preset, command, variable, host, model",
    [
        (
            "claude-code",
            CLAUDE,
            "ANTHROPIC_API_KEY",
            "api.anthropic.com",
            ScriptedClaude(("Bash", {"command": "true"})),
        ),
        ("codex", CODEX, "OPENAI_API_KEY", "api.openai.com", ScriptedCodex("true")),
        (
            "gemini",
            GEMINI,
            "GEMINI_API_KEY",
            "generativelanguage.googleapis.com",
            ScriptedGemini(("list_directory", {"dir_path": "."})),
        ),
    ],
    ids=["claude", "codex", "gemini"],
)
def test_a_real_agent_shows_that_its_tokens_are_spent(
    box, clients, make_upstream, preset, command, variable, host, model
):
    (with_gemini if preset == "gemini" else with_clients)(box, clients)
    box.env[variable] = made_up_key()
    api = make_upstream(host, handler=model)
    box.configure(f'use = ["{preset}"]', api.network(), "[limits]\ntokens = 1")
    done = box.run(*command, expect=None)
    said_by_agent = done.stdout + done.stderr.partition("cofferdam: what the run did")[0]
    assert done.returncode != 0 and "All done." not in done.stdout
    assert "raise `tokens` under [limits]" in said_by_agent
