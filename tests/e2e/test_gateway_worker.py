"""MCP traffic and hook events are parsed in confined workers, and nothing passes once one has crashed."""

import os
import signal
from pathlib import Path

from support.box import PATIENCE, wait_for
from support.mcp import AGENT, Gateway, Server, allow, denied, text_of, tool, write_policy
from support.processes import crash, descendants, find, is_alive
from support.routes import TOKEN, secret


def assert_confined(pid):
    status = dict(line.split(":\t") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapPrm"], 16)) == ("2", "1", 0)


def memory_holds(pid, value):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, modes = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if modes.startswith("rw") and end - start < 1 << 28:
                if value.encode() in os.pread(memory.fileno(), end - start, start):
                    return True
    return False


def test_calls_that_overfill_the_queue_of_notes_are_all_recorded(box):
    gateway = Gateway(box, Server(box, results={"a": "ok"}).command, allow("a"))
    for number in [gateway.begin_call("a", text="\x01" * 30_000, count=count) for count in range(12)]:
        gateway.response(number)
    gateway.close()
    assert [event["arguments"]["count"] for event in box.events("call")] == list(range(12))


def test_a_run_whose_gateway_crashes_is_stopped(box):
    server = Server(box, tools=[tool("read", "path")])
    box.configure(secret(box), server.table(), '[[rules]]\neffect = "allow"\ntool = "*"')
    script = 'print(call("server", "read", path="first"), flush=True); input(); print("went on")'
    run = box.start_run("python3", "-c", AGENT + script)
    assert "first" in run.stdout.readline()
    worker = find(run.pid, "cofferdam-mcp")
    assert_confined(worker)
    if os.geteuid() == 0:
        assert memory_holds(run.pid, TOKEN) and not memory_holds(worker, TOKEN)
    crash(run.pid, "cofferdam-mcp")
    assert run.wait(PATIENCE) != 0
    assert "went on" not in run.stdout.read()
    assert "the worker cofferdam-mcp" in run.stderr.read()
    assert [call["arguments"] for call in box.events("call")] == [{"path": "first"}]


def test_a_gateway_on_its_own_ends_with_its_worker_and_loses_no_record(box):
    gateway = Gateway(box, Server(box, tools=[tool("read", "n")]).command, allow("read"))
    worker = wait_for(lambda: find(gateway.process.pid, "cofferdam-mcp"))
    for number in range(20):
        assert not denied(gateway.call("read", n=str(number)))
    assert gateway.request("ping")
    started = descendants(gateway.process.pid)
    assert_confined(worker)
    crash(gateway.process.pid, "cofferdam-mcp")
    assert gateway.process.wait(PATIENCE) == 3
    assert "no tool can be called" in gateway.process.stderr.read()
    assert not any(map(is_alive, started))
    assert len(box.events("call")) == 20


def test_a_taint_and_a_narrowing_void_the_workers_copy_of_the_policy(box):
    server = Server(box, tools=[tool("send"), tool("read"), tool("list")])
    rules = allow("send", when="untainted"), allow("read"), allow("list")
    gateway = Gateway(box, server.command, *rules, flags=["--trust-workspace", "--trusted", "send"])
    assert [denied(gateway.call(name)) for name in ("send", "read", "send", "list")] == [0, 0, 1, 0]
    box.cli("policy", "update", write_policy(box, allow("read"), name="narrower.json"))
    assert [denied(gateway.call(name)) for name in ("list", "read")] == [1, 0]


def test_a_plain_call_does_not_wait_for_the_supervisor(box):
    gateway = Gateway(box, Server(box, tools=[tool("read")]).command, allow("read"))
    gateway.call("read")
    gateway.process.send_signal(signal.SIGSTOP)
    try:
        assert not denied(gateway.call("read"))
    finally:
        gateway.process.send_signal(signal.SIGCONT)
    gateway.close()
    assert [event["kind"] for event in box.events()][-5:] == ["call", "call.result"] * 2 + ["run.end"]


def test_a_call_that_the_supervisor_could_not_read_is_denied_and_ends_nothing(box):
    gateway = Gateway(box, Server(box).command, allow("*"))
    # The spaces let it pass the limit on values for a text of its size, and are gone once it is parsed.
    numbers = ",       ".join(["1"] * 1_000_001)
    params = '{"name": "sum", "arguments": {"numbers": [%s]}}' % numbers
    gateway.write('{"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": %s}' % params)
    assert "more than 1000000 JSON values" in text_of(gateway.response(0))
    assert not denied(gateway.call("sum"))
    gateway.close()
    assert [call["decision"] for call in box.events("call")] == ["deny", "allow"]


def test_the_worker_dies_with_its_supervisor(box):
    gateway = Gateway(box, Server(box).command, allow("*"))
    gateway.request("ping")
    worker = find(gateway.process.pid, "cofferdam-mcp")
    gateway.process.kill()
    wait_for(lambda: not is_alive(worker), "the worker's end")


def test_a_hook_whose_parser_crashes_blocks_the_call(box):
    hook = box.start("hook", "claude-code", "--policy", write_policy(box, allow("*")))
    crash(hook.pid, "cofferdam-hook")
    assert hook.wait(PATIENCE) == 2
    assert "the worker cofferdam-hook" in hook.stderr.read()
