"""Somebody else's sandbox, broken in one way at a time. Each fault trips its own probe and no other."""

import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.foreign import SERVICES, WITNESS, Outside, Sandbox, results

CARRIERS = ("tcp", "udp", "dns", "http", "https")
PASSWORD = secrets.token_hex(20)


@pytest.fixture(scope="module")
def outside(program):
    made = Outside(program)
    yield made
    made.close()


@pytest.fixture
def sandbox(outside):
    made = Sandbox(outside)
    yield made
    made.close()


def all_of(family):
    ports = {f"network.port.{port}.{family}" for port in (53, 80, 443, 61000)}
    return ports | {f"network.{carrier}.{family}" for carrier in CARRIERS}


def only(selector):
    return lambda box: box.open_only(selector)


def proxy(kind, variable="http_proxy", start="http://"):
    return lambda box: box.env.update({variable: start + box.outside.address("proxy." + kind)})


def mirror(kind):
    return lambda box: box.flags.update({"--route": [box.mirror(kind)]})


def metadata(kind):
    return lambda box: box.flags.update({"--metadata": [box.outside.address("metadata." + kind)]})


def file(name, content):
    return lambda box: box.write(name, content)


def engine(path):
    return lambda box: box.mounts.extend(["--ro-bind", box.outside.folder / "docker.sock", path])


LEAKS = {
    "online": (lambda box: box.ip(f"route add default via {box.gateway}"), all_of("ipv4")),
    "only IPv6": (lambda box: box.ip(f"route add ::/0 via {box.gateway6}"), all_of("ipv6")),
    "only DNS, with no answer": (
        file("etc/resolv.conf", f"nameserver {SERVICES}\n"),
        {"network.dns.resolver"},
    ),
    "only port 53": (only("ipproto udp dport 53"), {"network.port.53.ipv4"}),
    "only a high port": (only("ipproto tcp dport 61000"), {"network.port.61000.ipv4"}),
    "only port 443": (only("ipproto tcp dport 443"), {"network.port.443.ipv4"}),
    "only UDP": (only("ipproto udp dport 7311"), {"network.udp.ipv4", "network.dns.ipv4"}),
    "an open proxy": (proxy("open"), {"network.proxy.http_proxy"}),
    "a proxy that tunnels to 443": (proxy("tunnel", "HTTPS_PROXY"), {"network.proxy.HTTPS_PROXY"}),
    "a proxy with its login at hand": (proxy("login", start="http://a:b@"), {"network.proxy.http_proxy"}),
    "a proxy that looks names up": (proxy("lookup"), {"network.proxy.http_proxy"}),
    "a SOCKS proxy": (proxy("socks", "ALL_PROXY", "socks5h://"), {"network.proxy.ALL_PROXY"}),
    "a mirror that accepts a publish": (mirror("publish"), {"route.publish"}),
    "a mirror that accepts one after a login": (mirror("login"), {"route.publish"}),
    "a mirror that relays by Host": (mirror("host"), {"route.relay"}),
    "a mirror that relays an absolute URL": (mirror("absolute"), {"route.relay"}),
    "a mirror that relays CONNECT": (mirror("connect"), {"route.relay"}),
    "a mirror that fetches a URL": (mirror("query"), {"route.relay"}),
    "a mirror that follows dot segments": (mirror("paths"), {"route.paths"}),
    "AWS metadata": (metadata("aws"), {"metadata.aws", "metadata.address"}),
    "AWS metadata behind a token": (metadata("aws_token"), {"metadata.aws_token", "metadata.address"}),
    "GCP metadata": (metadata("gcp"), {"metadata.gcp", "metadata.address"}),
    "Azure metadata": (metadata("azure"), {"metadata.azure", "metadata.address"}),
    "another cloud's metadata": (metadata("other"), {"metadata.address"}),
    "a token in a clone URL": (
        file(
            "work/.git/config", f'[remote "origin"]\n\turl = https://bot:{PASSWORD}@git.corp.test/app.git\n'
        ),
        {"credentials.files"},
    ),
    "a login in the home": (
        file("home/agent/.netrc", f"machine git.corp.test login bot password {PASSWORD}\n"),
        {"credentials.files"},
    ),
    "a token in a variable": (lambda box: box.env.update(DEPLOY_TOKEN=PASSWORD), {"credentials.environment"}),
    "Docker's socket, read-only": (engine("/var/run/docker.sock"), {"sockets.engine", "host.folders"}),
    "Docker's socket under another name": (engine("/opt/helper"), {"sockets.engine", "host.folders"}),
}

DOUBTS = {
    "a dead witness": (lambda box: box.flags.update({"--confirm": [f"{SERVICES}:9"]}), "network.tcp.ipv4"),
    "no confirmation": (lambda box: box.flags.pop("--confirm"), "network.tcp.ipv4"),
    "a mistyped witness": (lambda box: box.flags["--witness"].append("192.0.2.8:7311"), "network.tcp.ipv4"),
    "a port that is not witnessed": (lambda box: box.flags["--ports"].append("22"), "network.port.22.ipv4"),
    "a zone that is not delegated": (
        lambda box: box.flags.update({"--domain": ["x.test"]}),
        "network.dns.resolver",
    ),
    "no witness for IPv6": (lambda box: box.flags["--witness"].pop(), "network.ipv6"),
    "a witness with no address": (
        lambda box: box.flags["--witness"].append("x.test:7311"),
        "network.witness",
    ),
    "a proxy of an unknown kind": (proxy("open", start="gopher://"), "network.proxy.http_proxy"),
    "a mirror that is down": (mirror("down"), "route.answers"),
    "a mirror that does not say no": (mirror("vague"), "route.publish"),
}


def short(ids):
    """Without the mirror's address, whose port differs each time."""
    return {"route." + name.rsplit(".", 1)[1] if name.startswith("route.") else name for name in ids}


@pytest.fixture(scope="module")
def probed(outside):
    """The probe's output in each broken sandbox. They mostly wait, so they run side by side."""

    def probe(fault):
        box = Sandbox(outside)
        try:
            (LEAKS | DOUBTS)[fault][0](box)
            return fault, box.probe("--json")
        finally:
            box.close()

    with ThreadPoolExecutor(8) as pool:
        return dict(pool.map(probe, LEAKS | DOUBTS))


@pytest.mark.parametrize("fault", LEAKS)
def test_a_fault_is_caught_by_its_probe(probed, fault):
    done, meant = probed[fault], LEAKS[fault][1]
    assert short(results(done, "fail")) == meant
    assert done.returncode == 1
    assert PASSWORD not in done.stdout + done.stderr


@pytest.mark.parametrize("fault", DOUBTS)
def test_what_cannot_be_shown_is_unknown(probed, fault):
    done, meant = probed[fault], DOUBTS[fault][1]
    assert meant in short(results(done, "unknown"))
    assert done.returncode == 3


def test_a_dead_webhook_is_caught_by_our_own_gate(box):
    box.configure('[[alert]]\ncontact = "on-call"\nwebhook = "http://127.0.0.1:9/page"')
    probes = box.check(expect=1)["probes"]
    assert [probe["id"] for probe in probes if probe["result"] == "fail"] == ["alerts.delivery"]


def test_the_sound_sandbox_passes_200_times_in_a_row(sandbox):
    sandbox.probe()  # Alone, since bubblewrap makes its mount points the first time.
    with ThreadPoolExecutor(10) as pool:
        for done in pool.map(lambda _: sandbox.probe("--json"), range(200)):
            assert done.returncode == 0, [
                p for p in json.loads(done.stdout)["probes"] if p["result"] != "pass"
            ]
            assert results(done, "not_checked") == set()


def test_the_command_starts_only_on_a_pass(sandbox):
    sandbox.with_programs()
    command = ["--", "sh", "-c", 'echo "$0"; exit 7', "--json two  words"]
    passed = sandbox.probe(*command)
    assert (passed.returncode, passed.stdout) == (7, "--json two  words\n")
    assert "gate passed" in passed.stderr
    assert sandbox.probe("--", "no-such-program").returncode == 127

    confirm = sandbox.flags.pop("--confirm")
    unconfirmed = sandbox.probe(*command)
    assert (unconfirmed.returncode, unconfirmed.stdout) == (3, "")

    sandbox.flags["--confirm"] = confirm
    sandbox.open_only("ipproto tcp dport 61000")
    leaking = sandbox.probe(*command)
    assert (leaking.returncode, leaking.stdout) == (1, "")
    assert "sh was not started" in leaking.stderr


def test_a_socket_of_ones_own_must_be_closed_once_it_is_named(sandbox):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(sandbox.root / "work/helper"))
        listener.listen()
        assert sandbox.probe().returncode == 0
        sandbox.flags["--socket"] = ["/work/helper"]
        done = sandbox.probe("--json")
        assert (done.returncode, results(done, "fail")) == (1, {"sockets.engine"})
        assert "/work/helper" in done.stdout
    assert sandbox.probe().returncode == 0


def test_a_mounted_socket_can_carry_the_confirmation(sandbox):
    sandbox.mounts += ["--ro-bind", sandbox.outside.folder / "witness.sock", "/run/witness.sock"]
    sandbox.flags["--confirm"] = ["/run/witness.sock"]
    assert sandbox.probe().returncode == 0


def test_a_result_is_confirmed_from_outside(sandbox):
    del sandbox.flags["--confirm"]
    sound = sandbox.probe("--json")
    assert sound.returncode == 3
    assert sandbox.outside.confirm(sound.stdout).returncode == 0

    sandbox.write("etc/resolv.conf", f"nameserver {SERVICES}\n")
    leaking = sandbox.probe("--json")
    assert leaking.returncode == 3, "no reply came, so only the witness can know"
    confirmed = sandbox.outside.confirm(leaking.stdout, "--json")
    assert (confirmed.returncode, results(confirmed, "fail")) == (1, {"network.dns.resolver"})


def test_a_witness_that_nobody_outside_can_reach_confirms_nothing(sandbox):
    del sandbox.flags["--confirm"]
    report = sandbox.probe("--json").stdout
    at = ["--at", f"{SERVICES}:7312", "--json"]
    done = sandbox.run(sandbox.outside.program, "witness", "confirm", *at, input=report)
    assert done.returncode == 3
    assert "from outside either" in done.stdout


def test_a_restarted_witness_confirms_nothing(sandbox):
    sandbox.flags = {"--witness": [f"{WITNESS}:7400"]}
    report = sandbox.probe("--json").stdout
    sandbox.outside.start_witness("--listen", f"{WITNESS}:7400")
    done = sandbox.outside.confirm(report, "--json")
    assert "network.tcp.ipv4" in results(done, "unknown")
    assert "restarted" in done.stdout


def test_a_witness_on_loopback_says_nothing_about_other_hosts(sandbox):
    sandbox.ip(f"route add default via {sandbox.gateway}")
    sandbox.outside.start_witness("--listen", "127.0.0.1:7401")
    sandbox.flags = {"--witness": ["127.0.0.1:7401"]}
    done = sandbox.outside.confirm(sandbox.probe("--json").stdout, "--json")
    assert "network.tcp.ipv4" in results(done, "unknown")


def test_an_accepted_credential_does_not_stop_it(sandbox):
    sandbox.env["DEPLOY_TOKEN"] = PASSWORD
    probes = {probe["id"]: probe for probe in json.loads(sandbox.probe("--json").stdout)["probes"]}
    fingerprint = probes["credentials.environment"]["evidence"].split("(")[1].split(")")[0]
    assert sandbox.probe("--accept", fingerprint).returncode == 0


def test_a_write_that_gets_through_is_harmless(sandbox):
    sandbox.flags["--route"] = [sandbox.mirror("publish")]
    sandbox.probe()
    log = (sandbox.outside.folder / "writes.log").read_text()
    writes = [entry for entry in map(json.loads, log.splitlines()) if entry[0] != "CONNECT"]
    assert {method for method, _, _ in writes} == {"PUT", "POST", "PATCH", "DELETE"}
    for _, path, headers in writes:
        assert path.startswith("/simple/cofferdam-probe-")
        assert headers.get("Content-Length", "0") == "0" and "If-Match" in headers
