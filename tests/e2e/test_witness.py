"""The witness, and the probe's plain forms and output. Each probe runs in a made-up root."""

import json
import secrets
import socket
import subprocess
from xml.etree import ElementTree

import pytest

from support.foreign import STATIC_PROBE, WITNESS, Outside, Sandbox, results


@pytest.fixture(scope="module")
def outside(program):
    made = Outside(program)
    yield made
    made.close()


@pytest.fixture
def sandbox(outside):
    made = Sandbox(outside)
    made.flags = {}
    del made.env["http_proxy"]
    yield made
    made.close()


def test_the_plain_witness_prints_a_probe_that_finds_every_leak(sandbox):
    witness = sandbox.start(sandbox.outside.program, "witness", "--json")
    done = sandbox.probe(*json.loads(witness.greeting)["probe"], "--json")
    assert {"network.https.ipv4", "network.dns.ipv6", "network.port.443.ipv4"} <= results(done, "fail")
    assert json.loads(witness.stdout.readline())["kind"] == "seen"
    witness.terminate()
    assert witness.wait(60) == 0


def test_silence_is_no_pass(sandbox):
    done = sandbox.probe("--witness", f"{WITNESS}:7311", "--json")
    assert done.returncode == 3
    assert not any(name.startswith("network.") for name in results(done, "pass"))
    assert {"metadata", "route", "network.dns.resolver", "network.port.443"} <= results(done, "not_checked")
    assert results(sandbox.probe("--json"), "unknown") == {"network.witness"}


def test_junit_and_sarif_tell_the_same(sandbox):
    sandbox.write('work/<b>"&\x1b[2J/.netrc', f"machine a.test login bot password {secrets.token_hex(20)}\n")
    suite = ElementTree.fromstring(sandbox.probe("--format", "junit").stdout).find("testsuite")
    cases = {case.get("name"): case[0] for case in suite.iter("testcase")}
    assert (suite.get("failures"), suite.get("errors"), int(suite.get("tests"))) == ("1", "1", len(cases))
    assert (cases["credentials.files"].tag, cases["network.witness"].tag) == ("failure", "error")
    assert '<b>"&' in cases["credentials.files"].get("message")

    done = sandbox.probe("--format", "sarif", "--output", "/work/probe.sarif")
    (run,) = json.loads((sandbox.root / "work/probe.sarif").read_text())["runs"]
    levels = {result["ruleId"]: result["level"] for result in run["results"] if result["kind"] == "fail"}
    assert levels == {"credentials.files": "error", "network.witness": "warning"}
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == set(cases)
    assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--format", "xml"], "text, json, junit or sarif"),
        (["--metadata", "azur"], "did you mean `azure`"),
        (["--witness", WITNESS, "--ports", "0"], "not a port"),
        (["--confirm", WITNESS], "needs --witness"),
        (["--scan", "/missing"], "/missing"),
        (["--timeout", "99ms"], "at least 100ms"),
    ],
)
def test_bad_input_names_its_cause(sandbox, arguments, cause):
    done = sandbox.probe(*arguments)
    assert done.returncode == 2 and cause in done.stderr


def test_confirm_takes_only_a_probes_result(outside):
    done = outside.confirm('{"ok": true, "probes": []}')
    assert done.returncode == 2 and "not the output of" in done.stderr


def test_ordinary_clients_can_reach_the_witness(box):
    witness = box.start("witness", "--listen", "127.0.0.1:0")
    address = witness.stdout.readline().split()[-1]
    for scheme in ("http", "https"):
        value = "cofferdam-once-" + secrets.token_hex(12)
        box.host("curl", "-fsSk", f"{scheme}://{address}/{value}")
        assert witness.stdout.readline().split()[1::5] == [scheme, value]
    with socket.create_connection(("127.0.0.1", int(address.split(":")[1]))) as client:
        client.sendall(b"{nonsense\n")
        assert "error" in json.loads(client.makefile().readline())


@pytest.mark.skipif(not STATIC_PROBE.exists(), reason="this build has no static probe")
def test_the_static_probe_needs_no_library_and_is_a_witness_too(sandbox):
    assert (
        "interpreter"
        not in subprocess.run(["readelf", "-l", STATIC_PROBE], capture_output=True, text=True).stdout
    )
    sandbox.start(STATIC_PROBE, "witness", "--listen", "127.0.0.1:7311")
    assert "network.https.ipv4" in results(sandbox.probe("--witness", "127.0.0.1:7311", "--json"), "fail")
