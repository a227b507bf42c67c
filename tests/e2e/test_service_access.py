"""Who gets what from `cofferdam serve`."""

import socket
from urllib.parse import urlsplit

import pytest

from support.box import json_lines, wait_for
from support.service import DESCRIPTION, OPERATIONS, Service
from test_service_oidc import Issuer

BODIES = {
    "runCommand": {"command": ["cat", "note"]},
    "writeFile": b"overwritten",
    "restoreSnapshot": {"snapshot": "work"},
    "decideCall": {"tool": "pay"},
    "reportResult": {"tool": "pay"},
    "updatePolicy": {"rules": []},
    "answerApproval": {"approved": True},
}


def walk(caller, names):
    """Calls every operation that needs a token, on the things that `names` names."""
    return {
        operation["operationId"]: caller.call(
            method, path.format(**names) + "?path=note", BODIES.get(operation["operationId"]), range(200, 500)
        )
        for method, path, operation in OPERATIONS
        if operation.get("security") != []
    }


def test_no_route_gives_anything_without_the_owners_token(box):
    box.env["KEY"] = "made-up-" + "value-of-the-key"
    box.configure('rules = [{effect = "ask", tool = "pay"}]', '[secrets.key]\nfrom = "env:KEY"\nenv = "KEY"')
    service = Service(box)
    ann, bob = service.user("ann"), service.user("bob")
    boss = service.user("boss", "operator", "approver")
    expired = service.user("ann", "user", "operator", "approver", expires="1ms")
    ann.create()
    ann.write("note", b"private words")
    snapshot = ann.post("/v1/sandboxes/work/snapshots")["id"]
    asking = ann.send("POST", "/v1/sandboxes/work/decisions", {"tool": "pay"})
    [question] = wait_for(lambda: boss.get("/v1/approvals")["approvals"])
    real = dict(label="work", snapshot=snapshot, run=question["run"], question=question["id"], user="ann")
    process = ann.post("/v1/sandboxes/work/processes", {"command": ["echo", "private words"]})["id"]
    real.update(secret="key", alert="any", process=process, port="8000")
    made_up = {**{name: "0" * len(value) for name, value in real.items()}, "secret": "key"}

    open_paths = {path for _, path, operation in OPERATIONS if operation.get("security") == []}
    assert open_paths == {"/healthz", "/openapi.json", "/", "/console/{file}", "/login"}
    for stranger in (service.caller(), expired, service.caller(ann.token[:-1])):
        for name, answer in walk(stranger, real).items():
            assert (answer.status, list(answer.json())) == (401, ["error"]), name

    answers, controls = walk(bob, real), walk(bob, made_up)
    own = "getCaller openSession closeSession listSandboxes listSnapshots listSecrets revokeSecret listRuns"
    own += " getOverview"
    assert {name for name, answer in answers.items() if answer.status < 400} == set(own.split())
    for name, answer in answers.items():
        for private in ("private words", '"ann', snapshot, question["run"], question["id"]):
            assert private.encode() not in answer.body, name
        if answer.status >= 400:
            assert (answer.status, answer.body) == (controls[name].status, controls[name].body), name

    assert ann.read("note") == b"private words"
    assert ann.get("/v1/sandboxes/work")["run"] == question["run"]
    assert [kept["id"] for kept in ann.get("/v1/snapshots")["snapshots"]] == [snapshot]
    assert ann.get("/v1/secrets")["secrets"] == [{"name": "key", "revoked": False}]
    assert boss.get("/v1/approvals")["approvals"] == [question]
    asking.close()


def test_one_label_gives_two_users_two_sandboxes_and_no_shared_snapshot(any_box):
    service = Service(any_box)
    ann, bob = service.user("ann"), service.user("bob")
    assert (ann.create()["name"], bob.create()["name"]) == ("ann/work", "bob/work")
    ann.sh("echo ann > note; echo ann > /tmp/note")
    assert bob.sh("cat note /tmp/note")["stdout"] == ""
    snapshot = ann.post("/v1/sandboxes/work/snapshots")["id"]
    for name in (snapshot, "work", "ann/work", f"../ann/{snapshot}"):
        bob.post("/v1/sandboxes/work/restore", {"snapshot": name}, expect=404)
        bob.create("copy", expect=404, **{"from": name})
    for label in ("ann%2Fwork", "..%2F..%2Fann%2Fsandboxes%2Fwork", ".."):
        bob.get(f"/v1/sandboxes/{label}", expect=400)
    bob.create("theirs", owner="ann", expect=400)
    assert [sandbox["label"] for sandbox in bob.get("/v1/sandboxes")["sandboxes"]] == ["work"]
    ann.create("copy", **{"from": snapshot})
    assert ann.read("note", "copy") == b"ann\n"


def test_tokens_are_stored_hashed_and_revoked_at_once(box):
    service = Service(box)
    ann = service.user("ann")
    assert ann.get("/v1/me")["roles"] == ["user"]
    stored = b"".join(bytes(path) + path.read_bytes() for path in box.state.rglob("*") if path.is_file())
    assert ann.token[4:].encode() not in stored
    [listed] = json_lines(box.cli("token", "list", "--json").stdout)
    box.cli("token", "revoke", listed["id"])
    assert ann.get("/v1/me", expect=401).headers["WWW-Authenticate"] == "Bearer"
    assert "no role" in box.cli("token", "create", "ann", "--role", "root", expect=2).stderr


def test_open_paths_and_metrics(box):
    service = Service(box)
    stranger, ann = service.caller(), service.user("ann")
    assert stranger.get("/healthz")["ok"] and stranger.get("/openapi.json").json() == DESCRIPTION
    stranger.get("/v1/anything", expect=401)
    ann.get("/v1/anything", expect=404)
    assert ann.call("PATCH", "/v1/sandboxes", expect=405).headers["Allow"] == "GET, POST"
    ann.create()
    monitor = service.user("scraper", "monitor")
    monitor.get("/v1/runs", expect=403)
    wanted = {
        "cofferdam_sandboxes_running 1",
        'cofferdam_starts_total{outcome="passed"} 1',
        'cofferdam_requests_total{operation="createSandbox",status="201"} 1',
        "cofferdam_start_seconds_count 1",
    }
    wait_for(lambda: wanted <= set(monitor.get("/metrics").body.decode().splitlines()), "the metrics")


def test_bad_requests_get_a_4xx_with_the_cause(box):
    service = Service(box)
    ann = service.user("ann")
    for body, cause in [
        (b"{", "not sound JSON"),
        (b'{"label": "a", "label": "b"}', "label"),
        (b"[" * 100000, "not sound JSON"),
        ([], "must be a JSON object"),
        ({"lable": "a"}, "did you mean `label`"),
        ({"label": "a" * 65}, "64"),
        ({"label": "a", "policy": {"rules": [{"effect": "maybe", "tool": "x"}]}}, "effect"),
    ]:
        assert cause in ann.post("/v1/sandboxes", body, expect=400)["error"]
    # The bodies are never sent, so the answers cannot have waited for them.
    too_long = {"Content-Length": str((1 << 20) + 1)}
    assert "1 MiB" in ann.post("/v1/sandboxes", headers=too_long, expect=413)["error"]
    service.caller().post("/v1/sandboxes", headers=too_long, expect=401)
    ann.write("big", None, headers={"Content-Length": str((32 << 30) + 1)}, expect=413)
    ann.post("/v1/sandboxes", iter([b" " * (1 << 20), b"{}"]), expect=413)
    with socket.create_connection(("127.0.0.1", urlsplit(service.url).port)) as link:
        link.sendall(b"NOT HTTP\r\n\r\n")
        assert link.recv(100).startswith(b"HTTP/1.1 400")
    assert ann.get("/v1/sandboxes")["sandboxes"] == []


def test_too_frequent_requests_are_refused_for_that_caller_alone(box):
    service = Service(box, "--rate", "1")
    ann, bob = service.user("ann"), service.user("bob")
    for caller in (ann, service.caller("guess")):
        links = (caller.send("GET", "/v1/me") for _ in range(2000))
        refusal = next(answer for link in links if (answer := link.getresponse()).status == 429)
        assert refusal.headers["Retry-After"] == "1"
    bob.get("/v1/me")


def test_other_sites_and_rebound_names_are_refused(box):
    service = Service(box)
    ann = service.user("ann")
    ann.get("/v1/me", headers={"Origin": service.url})
    for origin in ("https://evil.test", "null", "http://127.0.0.1:1"):
        ann.get("/v1/me", headers={"Origin": origin}, expect=403)
    for host in ("evil.test", "localhost.evil.test:80"):
        ann.get("/v1/me", headers={"Host": host, "Origin": f"http://{host}"}, expect=421)


def test_any_other_address_is_served_over_tls(box, authority):
    pem = authority.issue("127.0.0.1")
    service = Service(box, "--tls-cert", pem, "--tls-key", pem, listen="0.0.0.0:0", ca_file=authority.path)
    assert service.url.startswith("https://")
    assert service.user("ann").get("/v1/me")["user"] == "ann"


@pytest.mark.parametrize(
    "flags, config, cause",
    [
        (["--listen", "0.0.0.0:0"], "", "--tls-cert"),
        (["--listen", "[::]:0"], "", "--tls-cert"),
        (["--tls-cert", "a.pem"], "", "go together"),
        (["--oidc-issuer", "https://id.test"], "", "--oidc-audience"),
        (["--oidc-issuer", "http://id.test", "--oidc-audience", "us"], "", "https"),
        (["--oidc-client", "console"], "", "need --oidc-issuer"),
        (["--oidc-issuer", "https://id.test", "--oidc-secret", "file"], "", "needs --oidc-client"),
        (["--rate", "0"], "", "--rate"),
        ([], '[files]\nwrite = ["project"]', "--shared"),
        ([], "[network]\npublish = [3000]", "publish"),
    ],
)
def test_unsafe_settings_stop_the_service(box, flags, config, cause):
    assert cause in box.cli("serve", "--config", box.configure(config), *flags, expect=2).stderr


def test_roles_are_read_from_the_chosen_claim_alone(box, make_upstream, authority):
    issuer = Issuer(make_upstream)
    flags = "--oidc-issuer", issuer.url, "--oidc-audience", "us", "--oidc-ca", authority.path
    service = Service(box, *flags, "--oidc-roles", "groups")
    for claims, roles in [({"groups": ["approver"]}, ["approver"]), ({}, ["user"])]:
        caller = service.caller(issuer.token(cofferdam_roles=["operator"], **claims))
        assert caller.get("/v1/me")["roles"] == roles


def test_a_config_that_lies_in_the_folder_gives_sandboxes_nothing(box):
    box.write("cofferdam.toml", 'env.set.FOUND = "yes"')
    box.cli("trust", "--yes")
    assert box.sh("echo $FOUND").stdout == "yes\n"
    ann = Service(box).user("ann")
    ann.create()
    assert ann.sh("echo ${FOUND-no}")["stdout"] == "no\n"
