"""The package in clients/python, against a real service."""

import asyncio
import importlib
import sys

import pytest

from support.box import REPOSITORY, wait_for
from support.marked import MarkedSleep
from support.service import Service

PACKAGE = REPOSITORY / "clients/python"


@pytest.fixture
def api(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    return importlib.import_module("cofferdam")


@pytest.fixture
def service(box):
    box.configure('rules = [{effect = "allow", tool = "*"}]')
    return Service(box)


@pytest.fixture
def client(api, service):
    return api.Client(service.url, service.user("ann").token)


def test_the_examples_run_with_no_dependency(box):
    box.config = PACKAGE / "examples/ceiling.toml"
    service = Service(box)
    env = {"COFFERDAM_URL": service.url, "COFFERDAM_TOKEN": service.user("ann").token, "PYTHONPATH": PACKAGE}
    python = [sys.executable, "-BS"]
    assert box.host(*python, PACKAGE / "examples/use_sandbox.py", env=env).stdout == "42\nprint(6 * 7)\n"
    sent, refused = box.host(*python, PACKAGE / "examples/guard_tools.py", env=env).stdout.splitlines()
    assert sent.endswith("to ann@corp.test") and refused.startswith("send_email was refused")


def test_a_sandbox_is_destroyed_even_after_an_error(api, client):
    with pytest.raises(api.CommandFailed, match="exited with 3"):
        with client.sandbox("work") as sandbox:
            assert client.labels() == ["work"]
            assert client.attach("work").run(["cat"], stdin="é\n").stdout == "é\n"
            assert sandbox.run(["sleep", "600"], timeout=0.05).exit_code == 124
            sandbox.run(["sh", "-c", "exit 3"], check=True)
    assert client.labels() == []


def test_a_stream_that_breaks_off_is_an_error(api, client, service):
    sleep = MarkedSleep()
    sandbox, command = client.sandbox(), ["sh", "-c", f"echo; {sleep.line}"]
    with pytest.raises(api.CofferdamError):
        sandbox.run(command, on_output=lambda stream, data: service.process.kill())
    assert service.process.wait(60) < 0
    wait_for(sleep.gone)


def test_a_guard_judges_defaults_and_fails_closed(api, client, service):
    rule = {"effect": "allow", "tool": "pay", "args": {"amount": {"min": 0, "max": 10}}}
    sandbox, paid = client.sandbox(policy={"rules": [rule]}), []

    @api.Guard(sandbox).tool()
    def pay(amount=1000, note=None, **more):
        paid.append(amount)

    @api.Guard(sandbox).tool("pay")
    async def pay_later(amount):
        paid.append(amount)

    pay(1)
    asyncio.run(pay_later(2))
    for refused in (pay, lambda: pay(11), lambda: pay(1, bcc="eve"), lambda: asyncio.run(pay_later(11))):
        with pytest.raises(api.Denied):
            refused()
    with pytest.raises(TypeError):
        pay(object())
    assert [event["decision"] for event in sandbox.events("call")] == ["allow"] * 2 + ["deny"] * 4
    service.process.kill()
    service.process.wait()
    with pytest.raises(api.CofferdamError):
        pay(3)
    assert paid == [1, 2]


def test_an_untrusted_tool_taints_the_run_even_if_it_raises(api, client):
    rules = [{"effect": "allow", "tool": "read"}, {"effect": "allow", "tool": "send", "when": "untainted"}]
    sandbox = client.sandbox(policy={"rules": rules})
    guard = api.Guard(sandbox)
    assert guard.tool("read", trusted=True)(lambda: "from the calendar")() == "from the calendar"
    assert sandbox.decide("send", {}).allowed
    with pytest.raises(ZeroDivisionError):
        guard.tool("read")(lambda: 1 / 0)()
    assert not sandbox.decide("send", {}).allowed


def test_a_token_never_crosses_a_network_in_the_clear(api):
    with pytest.raises(ValueError, match="https"):
        api.Client("http://sandboxes.corp.test", "token")
