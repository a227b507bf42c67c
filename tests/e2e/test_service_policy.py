"""The ceiling, approvals and secrets in `cofferdam serve`."""

import json
import os
import signal
import subprocess

from support.box import wait_for
from support.marked import MarkedSleep
from support.service import Service

POLICY = "/v1/sandboxes/work/policy"
CEILING = """
    [[rules]]
    effect = "allow"
    tool = "pay"
    args = { amount = { min = 0, max = 100 } }
    [[rules]]
    effect = "ask"
    tool = "publish"
"""


def pay_up_to(most):
    return {"rules": [{"effect": "allow", "tool": "pay", "args": {"amount": {"min": 0, "max": most}}}]}


def answer_next(approver, approved, **options):
    [question] = wait_for(lambda: approver.get("/v1/approvals")["approvals"], "a question")
    approver.post(f"/v1/runs/{question['run']}/approvals/{question['id']}", {"approved": approved}, **options)
    return question


def test_a_policy_is_accepted_only_within_the_ceiling(box):
    box.configure(CEILING)
    ann = Service(box).user("ann")
    refusal = ann.create(policy=pay_up_to(101), expect=403)
    assert refusal["verdict"] == "expansion" and 100 < refusal["witness"]["arguments"]["amount"] <= 101
    ann.create(policy={"rules": [{"effect": "allow", "tool": "publish"}]}, expect=403)
    ann.create(policy={"rules": [], "organisation": []}, expect=400)
    ann.create(policy=pay_up_to(10))
    assert (ann.decide("pay", amount=10), ann.decide("pay", amount=11)) == ("allow", "deny")
    assert ann.call("PUT", POLICY, pay_up_to(101), expect=403)["verdict"] == "expansion"


def test_a_lowered_ceiling_holds_for_sandboxes_made_before(box):
    box.configure(CEILING)
    service = Service(box)
    ann = service.user("ann")
    ann.create(policy=pay_up_to(100))
    service.process.terminate()
    service.process.wait(60)
    box.configure(CEILING.replace("100", "5"))
    service.start()
    assert "more than the operator's" in ann.get(POLICY, expect=403)["error"]


def test_an_expansion_waits_for_an_approver_who_is_not_its_owner(box):
    box.configure(CEILING)
    service = Service(box)
    ann, dana = service.user("ann", "user", "approver"), service.user("dana", "approver")
    service.user("boss", "operator").get("/v1/approvals", expect=403)
    ann.create(policy=pay_up_to(10))
    ann.call("PUT", POLICY, {**pay_up_to(50), "approved": True}, expect=400)

    widening = ann.send("PUT", POLICY, pay_up_to(50))
    question = answer_next(ann, True, expect=403)
    assert question["owner"] == "ann" and question["witness"]["arguments"]["amount"] > 10
    assert ann.decide("pay", amount=50) == "deny"
    answer_next(dana, True)
    assert json.load(widening.getresponse())["approved_by"] == "dana"
    assert ann.decide("pay", amount=50) == "allow"

    widening = ann.send("PUT", POLICY, pay_up_to(60))
    answer_next(dana, False)
    assert widening.getresponse().status == 403
    ann.post("/v1/sandboxes/work/stop")
    assert (ann.decide("pay", amount=50), ann.decide("pay", amount=60)) == ("allow", "deny")


def test_an_ask_waits_and_does_not_hold_up_the_end_of_the_service(box):
    box.configure(CEILING)
    service = Service(box)
    ann, dana = service.user("ann"), service.user("dana", "approver")
    ann.create()
    asking = ann.send("POST", "/v1/sandboxes/work/decisions", {"tool": "publish"})
    question = answer_next(dana, True)
    assert json.load(asking.getresponse())["decision"] == "allow"
    dana.post(f"/v1/runs/{question['run']}/approvals/{question['id']}", {"approved": True}, expect=404)

    asking = ann.send("POST", "/v1/sandboxes/work/decisions", {"tool": "publish"})
    wait_for(lambda: dana.get("/v1/approvals")["approvals"])
    service.process.terminate()
    assert service.process.wait(60) == 0


def test_use_counts_and_taint_outlast_a_run(box):
    box.configure('rules = [{effect = "allow", tool = "*"}]')
    ann = Service(box).user("ann")
    once = {"effect": "allow", "tool": "pay", "max_uses": 1}
    policy = {"rules": [once, {"effect": "allow", "tool": "send", "when": "untainted"}]}
    ann.create(policy=policy)
    assert ann.decide("pay") == "allow"
    ann.post("/v1/sandboxes/work/stop")
    assert (ann.decide("pay"), ann.decide("send")) == ("deny", "allow")
    ann.post("/v1/sandboxes/work/results", {"tool": "pay", "result": "from a stranger"})
    ann.post("/v1/sandboxes/work/stop")
    assert ann.decide("send") == "deny"

    ann.call("DELETE", "/v1/sandboxes/work")
    ann.create(policy=policy)
    assert (ann.decide("pay"), ann.decide("send")) == ("allow", "allow")


def test_a_sandbox_whose_holder_was_killed_comes_back_tainted(box):
    service, sleep = Service(box), MarkedSleep()
    ann = service.user("ann")
    ann.create()
    ann.sh(f"{sleep.line} &")
    wait_for(sleep.alive)
    assert not ann.get(POLICY)["tainted"]
    holder = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(service.process.pid)]))
    os.kill(holder, signal.SIGKILL)
    wait_for(sleep.gone)
    wait_for(lambda: ann.get("/v1/sandboxes/work")["state"] == "stopped")
    assert ann.get(POLICY)["tainted"]


ROUTE = {"host": "api.test", "allow": ["GET /**"], "secret": "key"}


def serve_route(box, upstream, **settings):
    for name in ("ann", "bob"):
        box.write(box.root / f"keys/{name}", f"made-up-key-of-{name}-0123456789")
    secret = f'[secrets.key]\nfrom = "file:{box.root}/keys/{{user}}"\nenv = "KEY"'
    route = [f"{key} = {json.dumps(value)}" for key, value in {**ROUTE, **settings}.items()]
    box.configure(upstream.network(), secret, "[[route]]", *route)
    return Service(box)


def fetch(caller, path="/a"):
    return caller.sh(f"curl -so /dev/null -w '%{{http_code}}' https://api.test{path}")["stdout"]


def test_routes_can_only_be_narrowed(box, upstream):
    ann = serve_route(box, upstream).user("ann")
    for change in ({"allow": ["POST /a"]}, {"host": "evil.test"}, {"auth": "header:x"}, {"trusted": True}):
        ann.create(routes=[{**ROUTE, **change}], expect=403)
    ann.create(routes=[{**ROUTE, "allow": ["GET /a"]}])
    assert (fetch(ann, "/a"), fetch(ann, "/b")) == ("200", "403")


def test_the_gate_does_not_send_a_secret_that_its_user_revoked(box, upstream):
    service = serve_route(box, upstream, expect="GET /me")
    ann = service.user("ann")
    ann.create()
    assert [request.path for request in upstream.requests] == ["/me"]
    ann.post("/v1/secrets/key/revoke")
    ann.post("/v1/sandboxes/work/stop")
    assert fetch(ann) == "403"
    ann.create("own-routes", routes=[{**ROUTE, "expect": "GET /me"}])
    assert len(upstream.requests) == 1
    service.user("bob").create()
    assert len(upstream.requests) == 2


def test_each_user_has_their_own_secret_and_revokes_only_that(box, upstream):
    service = serve_route(box, upstream)
    ann, bob = service.user("ann"), service.user("bob")
    for name, user in (("ann", ann), ("bob", bob)):
        user.create()
        assert fetch(user) == "200" and f"key-of-{name}" in upstream.requests[-1].headers["Authorization"]
    assert "made-up" not in ann.sh("env")["stdout"]

    ann.post("/v1/secrets/absent/revoke", expect=404)
    ann.post("/v1/secrets/key/revoke")
    assert (fetch(ann), fetch(bob)) == ("403", "200")
    ann.post("/v1/sandboxes/work/stop")
    assert fetch(ann) == "403"
    service.user("boss", "operator").post("/v1/users/ann/secrets/key/reinstate")
    ann.post("/v1/sandboxes/work/stop")
    assert fetch(ann) == "200"

    box.cli("secret", "revoke", "key")
    assert (fetch(ann), fetch(bob)) == ("403", "403")
