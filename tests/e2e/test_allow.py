"""`cofferdam allow`: a yes for a live run, for now or for good."""

import json
import socket
import tomllib
import urllib.request

import pytest

from support.box import wait_for
from support.git_server import serve_git
from support.live import LiveRun, seeing_in_etc
from support.routes import TOKEN, paths, route, secret
from support.terminal import Terminal

PERSON = '[approvals]\napprover = "person"\n'
GUIDE = "https://docs.corp.test/guide/one"


@pytest.fixture
def docs(make_upstream):
    return make_upstream("docs.corp.test", "api.test")


def trusted_config(box, text):
    path = box.write("cofferdam.toml", text)
    box.cli("trust", "--yes")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_the_latest_refusal_is_granted_at_once_and_no_more_than_it(any_box, docs):
    any_box.configure(docs.network(), PERSON)
    run = LiveRun(any_box)
    assert run.curl("https://docs.corp.test/earlier") == run.curl(GUIDE) == 403
    assert "cofferdam allow" in run.sh(f"curl -s {GUIDE}").stdout
    listed = any_box.cli("allow").stdout
    assert f"1  GET {GUIDE} (2 times)" in listed and "look-up" not in listed
    assert run.curl(GUIDE) == 403 and docs.requests == []

    any_box.cli("allow", "--yes")
    assert run.curl(GUIDE) == 200
    assert [offer["what"] for offer in run.offers()] == ["GET https://docs.corp.test/earlier"]
    assert run.curl("-d", "x", GUIDE) == run.curl(GUIDE + "?leak=1") == 403
    summary = run.end()
    assert "refused GET https://docs.corp.test/earlier" in summary and f"refused GET {GUIDE} " not in summary
    assert paths(docs) == ["/guide/one"]

    kinds = [event["kind"] for event in any_box.events()]
    assert kinds.index("approval.answered") < kinds.index("route.probed") < kinds.index("routes")
    probes = run.events("route.probed")[0]["probes"]
    assert {"control", "publish", "hosts", "paths", "sink"} <= {name.rsplit(".")[-1] for name in probes}
    assert set(probes.values()) == {"pass"}


def test_a_run_that_nobody_watches_takes_its_users_word(box, docs):
    box.configure(docs.network())
    run = LiveRun(box)
    assert run.curl(GUIDE) == 0
    assert "--yes" in run.allow("GET https://docs.corp.test/guide/**", expect=1).stderr
    run.allow("GET", "https://docs.corp.test/guide/**", "--yes")
    assert [run.curl(GUIDE), run.curl("https://docs.corp.test/other")] == [200, 403]


@pytest.mark.parametrize("approvals", ['approver = "deny"', 'approver = "command"\ncommand = ["false"]'])
def test_a_configured_approver_has_the_last_word(box, docs, approvals):
    box.configure(docs.network(), route("GET /"), f"[approvals]\n{approvals}")
    run = LiveRun(box)
    assert "would widen" in run.allow(GUIDE, "--yes", expect=1).stderr
    assert run.curl(GUIDE) != 200 and docs.requests == []


def test_a_route_that_fails_its_checks_does_not_take_effect(box, docs):
    box.configure(docs.network(), PERSON, secret(box))
    run = LiveRun(box)
    # The secret is no AWS key, so the control cannot get through and the refusals prove nothing.
    more = box.write(box.root / "more.toml", route("GET /", secret="api", auth="aws-sigv4:eu-west-1/s3"))
    assert "route checks did not pass" in box.cli("policy", "update", more, "--add", "--yes", expect=1).stdout
    assert not run.events("route.probed")[0]["ok"] and run.events("routes") == []
    assert run.curl("https://api.test/") == 403 and docs.requests == []


def test_no_grant_overrides_a_deny(box, docs):
    box.configure(docs.network(), route("GET /", deny=["* /closed/**"]))
    run = LiveRun(box)
    assert "forbids GET /closed/a" in run.allow("GET https://api.test/closed/a", "--yes", expect=1).stderr
    run.allow("api.test", "--yes")
    assert [run.curl("https://api.test/closed/a"), run.curl("https://api.test/open?a")] == [403, 200]


def test_a_person_picks_among_the_refusals(box, docs):
    box.configure(docs.network(), PERSON)
    run = LiveRun(box)
    urls = [f"https://docs.corp.test/{name}" for name in "abc"]
    assert [run.curl(url) for url in urls] == [403] * 3
    terminal = Terminal(box, box.program, "allow")
    terminal.expect("Allow which")
    terminal.type("1, 3\n")
    terminal.expect("allowed for run")
    assert [run.curl(url) for url in urls] == [200, 403, 200]


def test_graphql_is_granted_by_its_fields_with_the_hosts_secret(box, docs):
    box.configure(docs.network(), secret(box), route("GET /user", secret="api"))
    run = LiveRun(box)
    url = "https://api.test/graphql"
    assert run.post(url, {"query": "{ viewer { id } rateLimit { cost } }"}) == 403
    assert "with the secret `api`" in run.allow("--yes").stdout
    assert run.post(url, {"query": "{ viewer { id } rateLimit { cost } }"}) == 200
    assert docs.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert run.post(url, {"query": "mutation { deleteRepository { id } }"}) == 403
    assert run.post(url, {"id": "a persisted query"}) == 403
    assert "route" not in run.offers()[0] and "POST /graphql" not in run.end()


def test_one_yes_is_enough_for_a_clone_and_one_for_a_push(box, make_upstream):
    server, refs = serve_git(box, make_upstream)
    box.configure(
        server.network(), secret(box), route("GET /", host="git.test", secret="api", auth="basic:git")
    )
    run = LiveRun(box)
    commit = "git switch -qc fix; git -c user.name=t -c user.email=t@corp.test commit -qm two --allow-empty"
    for script, offered in (
        ("git clone -q https://git.test/acme/app.git .", "git fetch of acme/app"),
        (f"{commit}; git push -q origin fix", "git push refs/heads/fix to acme/app"),
    ):
        run.sh(script, expect=128)
        assert offered in run.allow("--yes").stdout
        run.sh(script.split("; ")[-1])
    run.sh("git push -q origin fix:main", expect=1)
    assert "refs/heads/fix two\nrefs/heads/main first" in refs()


def test_a_private_address_needs_its_own_word(box):
    hosts = box.write(box.root / "hosts", "10.99.0.1 wiki.corp.test\n")
    box.configure(PERSON)
    with seeing_in_etc(box, hosts):
        run = LiveRun(box)
    url = "https://wiki.corp.test/"
    run.allow(url, "--yes")
    assert run.curl(url) == 403 and "--private" in run.offers()[0]["why_not"]
    run.allow(url, "--yes", "--private")
    assert run.curl(url) == 502  # Nothing is there.


def test_raw_tcp_and_a_port_of_the_host(box, make_upstream):
    server = make_upstream("localhost", tls=False)
    box.configure(PERSON)
    run = LiveRun(box)
    url = f"http://localhost:{server.port}/"
    assert run.curl(url) == 0
    assert "uninspected" in run.allow(f"tcp://localhost:{server.port}", "--yes").stdout
    assert run.curl(url) == 200
    assert "both published and routed" in run.allow("--port", str(server.port), expect=2).stderr


@pytest.mark.parametrize(
    "request_, status, cause",
    [
        ("GET https://vault.corp.test/**", 1, "canary"),
        ("GET https://*.corp.test/**", 1, "canary"),
        ("GET https://metadata.cloud.test/", 1, "metadata"),
        ("get https://docs.corp.test/", 2, "capitals"),
        ("GET ftp://docs.corp.test/", 2, "scheme"),
        ("GET https://docs.corp.test/a/../b", 2, "write a request like"),
        ("GET https://me:hunter2@docs.corp.test/", 2, "password"),
        ("tcp://db.corp.test", 2, "a host and a port"),
        ("GET", 2, "no address"),
        ("GET https://docs.corp.test/" + "a" * 3000, 2, "longer than"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_cannot_be_granted(box, request_, status, cause):
    box.configure(PERSON, '[[canary]]\nhost = "vault.corp.test"')
    run = LiveRun(box)
    errors = run.allow(request_, "--yes", expect=status).stderr
    assert cause in errors and "hunter2" not in errors
    assert run.events("routes") == []


def test_a_yes_for_a_run_that_has_ended(box, docs):
    before = box.configure(docs.network(), PERSON).read_text()
    run = LiveRun(box)
    run.end()
    assert "may have ended" in run.allow(GUIDE, "--yes", "--save", expect=2).stderr
    assert "no run is live" in box.cli("allow", "--yes", expect=2).stderr
    assert box.config.read_text() == before


def test_saving_keeps_the_comments_and_renews_the_trust(any_box, docs):
    text = f"# Ours.\n{docs.network()}\n{PERSON}# The last word."
    config = trusted_config(any_box, text)
    first, second = LiveRun(any_box), LiveRun(any_box)
    config.write_text("# Added meanwhile.\n" + text)
    first.allow("GET https://docs.corp.test/guide/**", "--save", "--yes")
    second.allow("GET https://api.test/v1", "--save", "--yes")
    assert config.read_text().startswith("# Added meanwhile.\n" + text)
    assert first.events("config.saved")[0]["path"] == str(config)
    first.end(), second.end()
    any_box.sh(f"curl -sf {GUIDE} && curl -sf https://api.test/v1")


def test_saving_never_trusts_an_edit_that_was_made_meanwhile(box, docs):
    config = trusted_config(box, docs.network() + PERSON)
    run = LiveRun(box)
    edited = config.read_text() + route("* /**", host="elsewhere.test")
    config.write_text(edited)
    assert "has changed since the run started" in run.allow(GUIDE, "--save", "--yes", expect=1).stderr
    assert config.read_text() == edited and run.curl(GUIDE) == 403
    assert "has changed since it was trusted" in box.run("true", expect=125).stderr

    config.write_text(edited + "[broken")
    assert "cofferdam.toml:" in run.allow(GUIDE, "--save", "--yes", expect=2).stderr
    config.write_text(edited)
    box.cli("trust", "--yes")
    run.allow(GUIDE, "--save", "--yes")
    assert run.curl(GUIDE) == 200 and len(tomllib.loads(config.read_text())["route"]) == 2


def test_saving_does_not_trust_a_config_that_was_only_given(box, docs):
    config = box.write("cofferdam.toml", docs.network())
    LiveRun(box, flags=["--config", config]).allow(GUIDE, "--save", "--yes")
    assert "/guide/one" in config.read_text()
    assert "is not trusted" in box.run("true", expect=125).stderr


def test_a_full_disk_leaves_the_config_whole(box, docs):
    disk = box.root / "disk"
    disk.mkdir()
    box.host("mount", "-t", "tmpfs", "-o", "size=16k", "none", disk)
    try:
        config = box.write(disk / "config.toml", docs.network())
        run = LiveRun(box, flags=["--config", config])
        box.host("sh", "-c", f"cat /dev/zero > {disk}/filler", expect=1)
        errors = run.allow(GUIDE, "--save", "--yes", expect=3).stderr
        assert "allowed for this run" in errors and "No space left" in errors
        assert config.read_text() == docs.network() and run.curl(GUIDE) == 200
        assert sorted(path.name for path in disk.iterdir()) == ["config.toml", "filler"]
    finally:
        box.host("umount", "-l", disk)


def test_the_first_suggestion_works_when_only_a_name_was_seen(box, docs):
    box.configure(docs.network())
    assert "allow = []" not in box.run("curl", "-sf", GUIDE, expect=6).stderr
    box.configure(docs.network(), box.cli("policy", "suggest").stdout)
    box.run("curl", "-sf", GUIDE)


def serve(port, text):
    return (
        f"mkdir /tmp/w; echo {text} > /tmp/w/who; python3 -m http.server -d /tmp/w {port} >/dev/null 2>&1 &"
    )


def who_is_at(port):
    def fetch():
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/who", timeout=30).read().decode().strip()
        except OSError:
            return None

    return wait_for(fetch, "the server inside")


def test_a_port_is_published_during_a_run_and_a_second_run_gets_another(box):
    port = free_port()
    config = trusted_config(box, "[network] # Ours.\nask = false\n")
    first = LiveRun(box, serve(port, "first"))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert json.loads(first.allow("--port", str(port), "--save", "--json").stdout)["host_ports"] == [port]
    assert who_is_at(port) == "first"
    assert config.read_text() == f"[network] # Ours.\npublish = [{port}]\nask = false\n"

    second = LiveRun(box, serve(port, "second"))
    other = second.events("port.published")[0]["host_port"]
    assert [who_is_at(port), who_is_at(other)] == ["first", "second"]
    assert f"is at localhost:{other}" in second.end()
    assert "1 to 65535" in first.allow("--port", "70000", expect=2).stderr
