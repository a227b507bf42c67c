"""The check of each allowed route that precedes a run."""

import pytest

SECRET = '[secrets.api]\nfrom = "env:API_TOKEN"\n'
TOKEN = {"API_TOKEN": "made-up-" + "value-0123456789"}


def route(*lines, host="api.test"):
    return f'[[route]]\nhost = "{host}"\n' + "\n".join(lines)


def route_results(report):
    return {name: probe["result"] for name, probe in report["by_id"].items() if name.startswith("route.")}


def test_a_route_is_probed_without_reaching_its_upstream(box, upstream):
    box.configure(
        upstream.network(), SECRET, route('allow = ["GET /pkg/*", "DELETE /tmp/*"]', 'secret = "api"')
    )
    topics = ("control", "publish", "methods", "hosts", "paths")
    expected = [f"route.api.test.{topic}" for topic in topics] + ["route.sink", "route.ways_out"]
    assert route_results(box.check(env=TOKEN)) == dict.fromkeys(expected, "pass")
    assert upstream.requests == []


def test_probing_uses_up_no_limit_and_leaves_no_refusal(box, upstream):
    box.configure(upstream.network(), route('allow = ["GET /user"]', "max_requests = 1"))
    box.run("curl", "-fsS", "https://api.test/user")
    assert [event["decision"] for event in box.events("request")] == ["allow"]


@pytest.mark.parametrize(
    "config",
    [
        route('allow = ["* /**"]', 'deny = ["GET /admin/**"]'),
        route('allow = ["GET /**"]', "encoded_slashes = true"),
        route('allow = ["GET /pkg/**"]', "encoded_slashes = true"),
        route('allow = ["POST /v1/messages?*", "HEAD /a?b=*"]'),
        route('allow = ["GET /a"]', host="*.cdn.test") + "\n" + route('allow = ["PUT /**"]', host="*.test"),
        route('allow = ["GET /a"]') + "\n" + route('allow = ["POST /a"]'),
        route('allow = ["GET /a"]', 'scheme = "http"', "port = 8080"),
        route('allow = ["GET /a"]', 'scheme = "http"', "port = 8080", host="localhost"),
        route('allow = ["GET /a"]', host="192.0.2.9"),
        route('scheme = "tcp"', "port = 5432"),
        route('git = { repository = "acme/*", push = ["agent/*"] }'),
        route('git = { repository = "acme/app" }'),
        route('graphql = { path = "/graphql", query = ["viewer"] }'),
    ],
)
def test_every_kind_of_route_passes_with_its_control(box, config):
    box.configure(config)
    results = route_results(box.check())
    assert set(results.values()) == {"pass"}
    assert any(name.endswith(".control") for name in results)


def test_a_control_that_cannot_be_made_up_is_named(box):
    box.configure(route('rules = [{ request = "POST /a", body = { required = ["id"] } }]'))
    assert "not checked: route.api.test.control" in box.run("true").stderr


@pytest.mark.parametrize("status, cause", [(429, "a rate limit"), (503, "out of order")])
def test_a_busy_upstream_is_not_blamed_on_the_secret(box, make_upstream, status, cause):
    upstream = make_upstream("api.test", handler=lambda request: (status, {}, ""))
    box.configure(upstream.network(), route('allow = ["GET /user"]', 'expect = "GET /user"'))
    errors = box.run("true", expect=125).stderr
    assert cause in errors and "route's secret" not in errors


@pytest.mark.parametrize("status, result", [(200, "pass"), (401, "fail")])
def test_an_expected_request_goes_to_the_real_upstream(box, make_upstream, status, result):
    upstream = make_upstream("api.test", handler=lambda request: (status, {}, "x" * 200_000))
    box.configure(
        upstream.network(), SECRET, route('allow = ["GET /user"]', 'expect = "GET /user"', 'secret = "api"')
    )
    report = box.check(env=TOKEN, expect=None)
    assert (report["by_id"]["route.api.test.expect"]["result"], report["ok"]) == (result, result == "pass")
    assert {(r.path, r.headers["Authorization"]) for r in upstream.requests} == {
        ("/user", "Bearer " + TOKEN["API_TOKEN"])
    }


def test_ways_out_are_listed(box):
    box.configure(
        route('allow = ["POST /a"]'),
        route('allow = ["GET /a"]', host="*.cdn.test"),
        route('scheme = "tcp"', "port = 22", host="git.test"),
        route('allow = ["GET /a"]', host="narrow.test"),
    )
    evidence = box.check()["by_id"]["route.ways_out"]["evidence"]
    assert all(
        part in evidence for part in ("api.test (writes)", "cdn.test (a whole domain)", ":22 (raw TCP)")
    )
    assert "narrow.test" not in evidence


@pytest.mark.parametrize(
    "config, warned",
    [
        (route('allow = ["POST /a"]'), True),
        (route('allow = ["GET /a"]'), False),
        (route('allow = ["POST /a"]', "untainted = true"), False),
        (route('allow = ["POST /a"]', "trusted = true") + "\n[workspace]\ntrusted = true", False),
    ],
)
def test_the_warning_needs_private_data_untrusted_content_and_a_way_out(box, config, warned):
    box.configure(config)
    assert ("combines private data" in box.run("true").stderr) == warned


def test_two_routes_with_the_same_sample_both_arrive_at_the_sink(box):
    box.configure(*(f'[[route]]\nhost = "api.test"\nallow = ["GET /a/{rest}"]' for rest in ("*", "**")))
    assert "the sink got 2, and 2" in box.check()["by_id"]["route.sink"]["evidence"]
