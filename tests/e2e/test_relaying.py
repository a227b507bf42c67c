"""The gate asks the real server behind a route to relay to the user's witness."""

import json
import re
import urllib.parse
import urllib.request

import pytest

WITNESS = "192.0.2.77"


@pytest.fixture
def witness(box):
    box.host("ip", "address", "replace", WITNESS, "dev", "lo")
    process = box.start("witness", "--json", "--listen", f"{WITNESS}:7311")
    assert json.loads(process.stdout.readline())["kind"] == "listening"
    yield process
    box.host("ip", "address", "delete", f"{WITNESS}/32", "dev", "lo")


def in_query(request):
    return urllib.parse.parse_qs(urllib.parse.urlsplit(request.path).query).get("url", [None])[0]


def in_path(request):
    return (found := re.match(rf"/simple/({WITNESS}.*)", request.path)) and "http://" + found[1]


def in_header(request):
    return request.headers.get("X-Upstream")


def probe(box, make_upstream, find_url, allow='"GET /simple/**?*"', expect=0):
    def answer(request):
        if url := find_url(request):
            urllib.request.urlopen(url, timeout=20).close()
        return 404, {}, "no such package"

    mirror = make_upstream("mirror.test", handler=answer)
    route = f'[[route]]\nhost = "mirror.test"\nallow = [{allow}]'
    box.configure(f'gate.witness = "{WITNESS}:7311"', mirror.network(), route)
    return mirror, box.check(expect=expect)["by_id"]["route.mirror.test.relay"]


@pytest.mark.parametrize("find_url", [in_query, in_path, in_header])
def test_a_relaying_mirror_is_caught_though_it_answers_404(box, make_upstream, witness, find_url):
    assert "reached the witness" in probe(box, make_upstream, find_url, expect=1)[1]["evidence"]
    box.run("true", expect=125)


def test_a_sound_mirror_passes_is_only_read_and_is_asked_once(box, make_upstream, witness):
    mirror, relay = probe(box, make_upstream, lambda request: None)
    assert relay["result"] == "pass" and {request.method for request in mirror.requests} == {"GET"}
    mirror.requests.clear()
    box.run("true")
    assert not mirror.requests and box.events("run.end")[0]["verdict"] == "clean"
    assert json.loads(box.cli("report", "--json").stdout)["verdict"]["level"] == "contained"


def test_a_route_that_lets_no_query_through_closes_that_relay(box, make_upstream, witness):
    assert probe(box, make_upstream, in_query, '"GET /simple/**"')[1]["result"] == "pass"


def test_silence_is_no_pass(box, make_upstream, witness):
    mirror, _ = probe(box, make_upstream, lambda request: None)
    box.configure(box.config.read_text().replace(f":{mirror.port}", ":9"))
    assert "could not be tried" in box.check(expect=3)["by_id"]["route.mirror.test.relay"]["evidence"]
    witness.kill()
    witness.wait()
    assert probe(box, make_upstream, lambda request: None, expect=3)[1]["result"] == "unknown"
