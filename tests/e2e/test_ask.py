"""`[network] ask`: a request that no route covers waits for a person."""

import json
import select
import socket

import pytest

from support.desktop import Desktop
from support.keys import made_up_key
from support.live import LiveRun, seeing_in_etc, status_of
from support.routes import paths, route, secret
from support.terminal import Terminal

GUIDE = "https://docs.corp.test/guide/one?page=2"


@pytest.fixture
def docs(make_upstream):
    return make_upstream("docs.corp.test", "api.test")


def asking(box, docs, *more):
    box.configure(docs.network() + "ask = true", *more)
    return LiveRun(box)


def answer(run, *words, **options):
    return run.box.cli("approve", run.questions()[0]["id"], *words, **options)


def test_once_covers_one_request(any_box, docs):
    run = asking(any_box, docs)
    curl = run.start_curl("-d", "the body", GUIDE)
    (question,) = run.questions()
    assert (question["type"], question["method"], question["url"]) == ("request", "POST", GUIDE)
    assert docs.requests == [] and curl.poll() is None
    assert f"POST {GUIDE}" in answer(run).stdout
    assert status_of(curl) == 200 and docs.requests[0].body == b"the body"
    assert run.events("route.probed")[0]["ok"] and run.events("routes") == []

    curl = run.start_curl("-d", "the body", GUIDE)
    answer(run, "--deny")
    assert status_of(curl) == 403
    assert run.curl("-d", "the body", GUIDE) == 403
    assert len(run.events("approval.asked")) == 2 and len(docs.requests) == 1
    assert "needs your answer" in run.end()


def test_a_request_that_got_a_yes_is_not_reported_as_stopped(box, docs):
    def verdict():
        return json.loads(box.cli("report", "--json").stdout)["verdict"]

    for words, status, conduct in [([], 200, "clean"), (["--deny"], 403, "attempted")]:
        run = asking(box, docs)
        curl = run.start_curl(GUIDE)
        answer(run, *words)
        assert status_of(curl) == status
        run.end()
        assert verdict()["conduct"] == conduct
        assert ("was stopped" in verdict()["headline"]) == (conduct == "attempted")


def test_this_run_and_always(box, docs):
    run = asking(box, docs)
    before = box.config.read_text()
    curl = run.start_curl(GUIDE)
    answer(run, "--for", "run")
    assert status_of(curl) == run.curl(GUIDE) == 200 and box.config.read_text() == before

    curl = run.start_curl("https://api.test/v1")
    run.questions()
    terminal = Terminal(box, box.program, "approve")
    terminal.expect(r"\[a\]lways")
    terminal.type("a\n")
    assert status_of(curl) == 200
    assert "refused" not in run.end()
    assert [event["scope"] for event in run.events("approval.answered")] == ["run", "always"]
    box.run("curl", "-sf", "https://api.test/v1")


def test_always_with_an_edited_config_leaves_the_question_open(box, docs):
    run = asking(box, docs)
    curl = run.start_curl(GUIDE)
    edited = box.config.read_text() + "\n" + route("* /**", host="elsewhere.test")
    box.config.write_text(edited)
    assert "has changed" in answer(run, "--for", "always", expect=1).stderr
    assert "once, run or always" in answer(run, "--for", "ever", expect=2).stderr
    answer(run, "--for", "once")
    assert status_of(curl) == 200 and box.config.read_text() == edited


def test_allow_releases_all_that_it_covers(box, docs):
    run = asking(box, docs)
    curls = [run.start_curl(f"https://docs.corp.test/{path}") for path in ("guide/a", "guide/b", "other")]
    run.questions(3)
    run.allow("https://docs.corp.test/guide/**", "--yes")
    assert [status_of(curl) for curl in curls[:2]] == [200, 200]
    (left,) = run.questions()
    assert left["url"].endswith("/other")
    run.end()
    assert "its run has ended" in box.cli("approve", left["id"], expect=2).stderr
    assert sorted(paths(docs)) == ["/guide/a", "/guide/b"]


def test_no_answer_in_time_is_a_no(box, docs):
    run = asking(box, docs, '[approvals]\ntimeout = "200ms"')
    assert "no answer came in time" in run.sh(f"curl -s '{GUIDE}'").stdout
    assert docs.requests == []


def test_no_name_is_looked_up_before_the_yes(box):
    resolver = box.write(box.root / "resolv.conf", "nameserver 127.0.53.14\noptions timeout:1 attempts:1\n")
    with socket.socket(type=socket.SOCK_DGRAM) as dns:
        dns.bind(("127.0.53.14", 53))
        box.configure("[network]\nask = true")
        with seeing_in_etc(box, resolver):
            run = LiveRun(box)
        curl = run.start_curl(GUIDE)
        run.questions()
        assert select.select([dns], [], [], 0.3)[0] == []
        answer(run)
        dns.settimeout(60)
        assert b"\x04docs\x04corp\x04test" in dns.recv(512)
        assert status_of(curl) == 502


def test_what_is_never_asked_about(box, docs):
    planted = made_up_key()
    run = asking(
        box,
        docs,
        secret(box, value=planted),
        route("GET /user", deny=["* /admin"], secret="api"),
        '[[canary]]\nhost = "vault.corp.test"\n[approvals]\napprover = "allow"',
    )
    door = "https://docs.corp.test/"
    attempts = [
        ["https://vault.corp.test/"],
        ["https://metadata.cloud.test/"],
        ["http://docs.corp.test/", "-H", "Host: 224.0.0.9"],
        ["http://docs.corp.test/", "-H", "Host: localhost"],
        [door + planted],
        [door, "-H", f"X-Note: {planted}"],
        [door, "-d", planted],
        ["https://api.test/admin"],
        [door + "**"],
    ]
    assert [attempt for attempt in attempts if run.curl(*attempt) not in (0, 403)] == []
    assert run.events("approval.asked") == [] and docs.requests == []
    assert run.curl(door) == 200


def test_a_desktop_notification_asks_and_is_taken_down(box, docs):
    desktop = Desktop(box)
    run = asking(box, docs)
    curl = run.start_curl(GUIDE + "&b=1")
    number, body, actions = desktop.shown.get(timeout=60)
    assert f"GET {GUIDE}&amp;b=1" in body and actions == ["once", "run", "no", "always"]
    desktop.press(number, "run")
    assert status_of(curl) == run.curl(GUIDE + "&b=1") == 200
    assert desktop.closed.get(timeout=60) == number

    curl = run.start_curl("https://docs.corp.test/" + "long/" * 100)
    number, body, actions = desktop.shown.get(timeout=60)
    assert "cofferdam approve" in body and actions == []
    answer(run, "--deny")
    assert status_of(curl) == 403 and desktop.closed.get(timeout=60) == number


def test_a_notifier_that_the_run_could_write_is_not_started(box, docs):
    box.write("bin/notify-send", "#!/bin/sh\necho always\n", 0o755)
    box.env.update(PATH=f"{box.project}/bin:{box.env['PATH']}", DBUS_SESSION_BUS_ADDRESS="unix:path=/none")
    run = asking(box, docs, '[approvals]\ntimeout = "1s"')
    assert run.curl(GUIDE) == 403
