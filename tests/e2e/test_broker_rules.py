"""Rules that are finer than a path: conditions, GraphQL, limits, and git by repository and ref."""

import json

import pytest

from support.git_server import serve_git
from support.routes import OK, TOKEN, client, inside, paths, route, secret


def test_conditions_on_query_headers_and_body(box, upstream):
    box.configure(
        upstream.network(),
        route("POST /messages"),
        """
        [[route.rules]]
        request = "GET /issues"
        args.query.fields = { state = "open", page = { regex = "[0-9]+", optional = true } }
        headers = { required = ["x-team"], properties = { x-team = { const = "blue" } } }

        [[route.rules]]
        effect = "forbid"
        request = "POST /messages"
        body = { required = ["tools"] }
        reason = "no tools"
    """,
    )
    answers = inside(
        box,
        """
        import gzip
        def get(query, team="blue"):
            return ask("GET", "/issues?" + query, headers={"X-Team": team})
        def post(body, **more):
            return ask("POST", "/messages", body, {"Content-Type": "application/json", **more})
        report([[get("page=2&state=%6fpen"), post('{"text": 1}')],
                [get("state=closed"), get("state=open&x=1"), get("state=open", "red")],
                [get("state=open&state=closed")],
                [post('{"tool\\\\u0073": []}'),
                 post(gzip.compress(b'{"tools": 1}'), **{"Content-Encoding": "gzip"})],
                [post('{"a": 1, "a": 2}'), post('{"a": 1, "A": 2}'), post("{} {}"),
                 post("{}", **{"Content-Type": "text/x"})]])
    """,
    )
    assert answers == [
        [OK] * 2,
        [[403, "condition_failed"]] * 3,
        [[403, "ambiguous_request"]],
        [[403, "forbidden"]] * 2,
        [[403, "bad_body"]] * 4,
    ]
    assert [(r.path, r.body) for r in upstream.requests] == [
        ("/issues?page=2&state=open", b""),
        ("/messages", b'{"text": 1}'),
    ]


def test_graphql_is_judged_by_operation_and_top_level_field(box, upstream):
    box.configure(
        upstream.network(), route("* /**?*"), '[route.graphql]\nquery = ["viewer"]\nmutation = ["addComment"]'
    )
    answers = inside(
        box,
        """
        def post(body):
            return ask("POST", "/graphql", json.dumps(body), {"Content-Type": "application/json"})
        documents = ["{ viewer { login } }", "mutation M($b: String) { addComment(body: $b) { id } }",
                     "mutation { addComment: deleteRepository { id } }", "mutation { viewer }",
                     "query A { viewer } mutation B { ...F } fragment F on Mutation { deleteRepository }"]
        report([post({"query": text}) for text in documents] + [post([{"query": "{ viewer }"}]),
                ask("GET", "/graphql?query=%7Bsecrets%7D")])
    """,
    )
    assert answers == [OK] * 2 + [[403, "not_allowed"]] * 3 + [[403, "bad_graphql"], [403, "forbidden"]]
    assert len(upstream.requests) == 2


def test_limits_on_count_rate_and_bytes(box, make_upstream):
    upstream = make_upstream("count.test", "rate.test", "bytes.test")
    box.configure(
        upstream.network(),
        route("GET /", host="count.test", max_requests=2),
        route("GET /", host="rate.test", rate="2/h"),
        route("POST /", host="bytes.test", max_sent="10K"),
    )
    answers = inside(
        box,
        """
        report([[ask("GET", "/", host=host) for _ in range(3)] for host in ("count.test", "rate.test")] +
               [[ask("POST", "/", body, host="bytes.test")
                 for body in (b"." * 6000, b"." * 6000, iter([b"." * 6000]))]])
    """,
    )
    assert answers == [
        [OK, OK, [403, "limit_requests"]],
        [OK, OK, [429, "limit_rate"]],
        [OK, [403, "limit_sent"], [403, "limit_sent"]],
    ]
    assert len(upstream.requests) == 5


def test_a_routes_rate_limit_says_how_long_to_wait(box, upstream):
    box.configure(upstream.network(), route("GET /", rate="1/h"))
    assert (
        3000
        < int(inside(box, 'ask("GET", "/"); report(request("GET", "/").getheader("Retry-After"))'))
        <= 3600
    )


def test_a_name_servers_late_answer_is_no_refusal(box, upstream):
    box.configure(upstream.network(), route("GET /"))
    script = """
        for _ in range(50):
            with socket.socket(type=socket.SOCK_DGRAM) as asker:
                question = [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 3, *b"api", 4, *b"test", 0, 0, 1, 0, 1]
                asker.sendto(bytes(question), ("198.18.0.1", 53))
        report(ask("GET", "/"))
    """
    assert inside(box, script) == OK
    assert not [event for event in box.events("connection") if event["decision"] == "deny"]


def test_the_first_route_that_allows_a_request_gives_its_credential(box, upstream):
    box.configure(upstream.network(), secret(box), route("GET /mine/**", secret="api"), route("GET /**"))
    assert inside(box, 'report([ask("GET", "/mine/a"), ask("GET", "/public")])') == [OK, OK]
    assert [request.headers["Authorization"] for request in upstream.requests] == [f"Bearer {TOKEN}", None]


@pytest.fixture
def git_server(box, make_upstream):
    return serve_git(box, make_upstream)


CLONE = """
    git config --global user.name t && git config --global user.email t@corp.test
    git clone -q https://git:$TOKEN@git.test/acme/app.git /tmp/app && cd /tmp/app || exit 1
    head -c 1500000 /dev/urandom > big && git add big && git commit -qm second
"""


def test_git_pushes_its_own_branch_but_not_main_a_tag_or_a_deletion(box, git_server):
    upstream, refs = git_server
    box.configure(
        upstream.network(),
        secret(box),
        route("* /**", host="git.test", secret="api", auth="basic:git"),
        '[[route.git]]\nrepository = "acme/app"\npush = ["agent/*"]',
    )
    done = box.sh(
        CLONE
        + """
        git tag v1
        for refs in main v1 :agent/old "main:agent/both main"; do git push origin $refs && exit 1; done
        git -c http.version=HTTP/1.1 push origin main && exit 1
        git push -q origin main:agent/work
    """
    )
    assert refs() == "refs/heads/agent/old first\nrefs/heads/agent/work second\nrefs/heads/main first\n"
    for message in ("a push to refs/heads/main", "a push to refs/tags/v1", "deleting refs/heads/agent/old"):
        assert f"(cofferdam: no route allows {message} in acme/app)" in done.stderr


def test_a_fetch_only_repository_takes_no_push_and_others_cannot_be_cloned(box, git_server):
    upstream, refs = git_server
    box.configure(
        upstream.network(),
        secret(box),
        route(host="git.test", secret="api", auth="basic:git"),
        'git = { repository = "acme/app" }',
    )
    done = box.sh(CLONE + "! git push origin main:agent/work && ! git clone https://git.test/acme/other.git")
    assert "remote: cofferdam: no route allows a push to acme/app" in done.stderr
    assert "remote: cofferdam: no route allows a fetch of acme/other" in done.stderr
    assert not any("receive-pack" in path or "other" in path for path in paths(upstream))


def test_a_deny_wins_over_git_and_graphql_grants(box, upstream):
    box.configure(
        upstream.network(),
        route(),
        """
        git = { repository = "acme/*", push = ["*"] }
        graphql = { mutation = ["*"] }
    """,
        route(deny=["* /acme/vault.git/**"]),
        """
        [[route.rules]]
        effect = "forbid"
        request = "POST /graphql"
        body = { required = ["variables"] }

        [[route.rules]]
        effect = "forbid"
        request = "GET /acme/app.git/**"
        headers = { required = ["x-sudo"] }
    """,
    )
    answers = inside(
        box,
        """
        def push(name):
            line = "0" * 40 + " " + "1" * 40 + " refs/heads/work"
            return ask("POST", f"/acme/{name}.git/git-receive-pack", f"{len(line) + 4:04x}{line}0000")
        def refs(name, service, headers={}):
            return ask("GET", f"/acme/{name}.git/info/refs?service=git-{service}-pack", None, headers)
        def mutate(**more):
            body = json.dumps({"query": "mutation { star }", **more})
            return ask("POST", "/graphql", body, {"Content-Type": "application/json"})
        report([push("app"), refs("app", "receive"), refs("app", "upload"), mutate(),
                push("vault"), refs("vault", "receive"), refs("vault", "upload"), mutate(variables={}),
                refs("app", "upload", {"X-Sudo": "1", "x-sudo": "1"})])
    """,
    )
    assert answers == [OK] * 4 + [[403, "forbidden"]] * 4 + [[403, "ambiguous_request"]]
    assert len(upstream.requests) == 4


def test_a_method_override_is_found_after_a_semicolon(box, upstream):
    box.configure(upstream.network(), route("POST /items?*"))
    answers = inside(box, 'report([ask("POST", "/items?a=1;" + end) for end in ("b=2", "_method=DELETE")])')
    assert answers == [OK, [403, "method_override"]]


def test_dropping_a_deny_that_limits_a_git_grant_is_no_narrowing(box):
    granted = route() + 'git = { repository = "acme/*" }\n'
    old = box.write("old/cofferdam.toml", granted + 'deny = ["* /acme/vault.git/**"]')
    new = box.write("new/cofferdam.toml", granted)
    for pair, verdict in {(old, new): "unknown", (new, old): "narrowing", (old, old): "narrowing"}.items():
        assert (
            json.loads(box.cli("policy", "compare", *pair, "--json", expect=None).stdout)["verdict"]
            == verdict
        )


FORBID_TOOLS = '[[route.rules]]\neffect = "forbid"\nrequest = "POST /m"\nbody = { required = ["tools"] }\n'


@pytest.mark.parametrize(
    "narrowed, code",
    [
        (route("POST /m") + route("GET /x") + FORBID_TOOLS, "route_changed"),
        (route("POST /m", max_sent="1K") + route("GET /x", max_sent="1K"), "limit_sent"),
    ],
    ids=["forbid", "limit"],
)
def test_a_narrowing_reaches_a_request_that_is_still_sending(box, upstream, narrowed, code):
    box.configure(upstream.network(), route("POST /m"), route("GET /x"))
    script = r"""
        wire = connect()
        wire.sendall(b"POST /m HTTP/1.1\r\nHost: api.test\r\nContent-Type: application/json\r\n"
                     b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        report(wire.recv(4096).decode())
        input()
        wire.sendall(b"1000\r\n" + b'{"tools": 1}'.ljust(4096) + b"\r\n0\r\n\r\n")
        report(answer(wire))
    """
    run = box.start_run(*client(script))
    assert "100" in run.stdout.readline()
    box.cli("policy", "update", box.write(box.root / "narrowed.toml", narrowed))
    assert json.loads(run.communicate("\n")[0]) == [403, code]
    assert not any(b"tools" in request.body for request in upstream.requests)
