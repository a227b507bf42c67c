"""What the client is told when an upstream, a proxy, a secret or a push is at fault, or a route changes."""

import gzip
import json
import socket
import threading

import pytest

from support.box import PATIENCE, wait_for
from support.routes import OK, TOKEN, client, inside, paths, route, secret


def refusal(box, *arguments):
    """The status and the JSON body that curl gets."""
    body, _, status = box.run("curl", "-sS", "-w", "\n%{http_code}", *arguments).stdout.rpartition("\n")
    return int(status), json.loads(body)


@pytest.fixture
def closed_address():
    """It is bound, so that nobody else takes it, and nothing listens there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.mark.parametrize("network", ['connect_to."api.test:443" = "{}"', 'proxy = "http://{}"'])
def test_an_upstream_or_proxy_that_takes_no_connection_is_named(box, closed_address, network):
    box.configure("[network]", network.format(closed_address), route("GET /"))
    status, body = refusal(box, "https://api.test/")
    assert (status, body["error"]) == (502, "upstream_unreachable")
    assert closed_address in body["reason"] and "refused" in body["reason"]


@pytest.mark.parametrize(
    "reply, told",
    [
        (b"HTTP/1.1 407 Who Are You\r\nContent-Length: 0\r\n\r\n", "answered 407"),
        (b"SSH-2.0-other\r\n", "with no HTTP"),
        (b"", "with no HTTP"),
    ],
    ids=["a refusal", "another protocol", "a hang-up"],
)
def test_a_proxy_that_opens_no_tunnel_is_named_and_gets_no_secret(box, make_upstream, reply, told):
    def answer(request):
        request.connection.wfile.write(reply)
        request.connection.close_connection = True

    proxy = make_upstream(tls=False, handler=answer)
    box.configure(f'[network]\nproxy = "{proxy.url}"', secret(box), route("GET /", secret="api"))
    status, body = refusal(box, "https://api.test/")
    assert (status, body["error"]) == (502, "proxy_refused")
    assert f"127.0.0.1:{proxy.port}" in body["reason"] and told in body["reason"]
    [request] = proxy.requests
    assert request.method == "CONNECT" and TOKEN not in str(request.headers)


HOSTS = ["corp.test", "a.corp.test", "evilcorp.test", "api.test"]


@pytest.mark.parametrize(
    "settings, variables, direct",
    [
        ('no_proxy = ["*.corp.test", "api.test"]', {}, ["a.corp.test", "api.test"]),
        ("", {"NO_PROXY": "10.0.0.0/8, .corp.test"}, ["corp.test", "a.corp.test"]),
        ('no_proxy = ["api.test"]', {"no_proxy": "a.corp.test"}, ["a.corp.test", "api.test"]),
        ("", {"NO_PROXY": "*"}, HOSTS),
    ],
    ids=["the config", "the variable", "both", "every host"],
)
def test_only_excepted_hosts_go_round_the_proxy(box, make_upstream, settings, variables, direct):
    proxy = make_upstream(tls=False, handler=lambda request: (403, {}, ""))
    box.configure('[network]\nproxy = "env"', settings, *(route("GET /", host=host) for host in HOSTS))
    # A host that is dialled directly is looked up here, and then refused for its address.
    names = box.write(box.root / "hosts", f"127.0.0.1 {' '.join(HOSTS)}\n")
    with_names = ["unshare", "--mount", "sh", "-ec", f'mount --bind {names} /etc/hosts; exec "$@"', "sh"]
    agent = client(f'report([ask("GET", "/", host=host)[1] for host in {HOSTS}])')
    run = [box.program, "run", *box.config_flags(), "--", *agent]
    done = box.host(*with_names, *run, env={"HTTPS_PROXY": proxy.url, **variables})
    assert json.loads(done.stdout) == ["address_refused" if h in direct else "proxy_refused" for h in HOSTS]
    assert paths(proxy) == [f"{host}:443" for host in HOSTS if host not in direct]


@pytest.mark.parametrize("value", [TOKEN, f"{TOKEN}:b:c:d"], ids=["too few parts", "too many parts"])
def test_a_secret_that_auth_cannot_send_is_neither_sent_nor_shown(box, upstream, value):
    source = box.write(box.home / "key", "made-up-id:made-up-key")
    keyed = route("GET /", secret="api", auth="aws-sigv4:eu-west-1/s3")
    box.configure(upstream.network(), f'[secrets.api]\nfrom = "file:{source}"', keyed)
    run = box.start_run("sh", "-c", "echo ready; read go; curl -s https://api.test/")
    assert run.stdout.readline() == "ready\n", run.stderr.read()
    box.write(box.home / "next", value).replace(source)
    wait_for(lambda: box.events("secret.refreshed"), "the new value")
    shown = run.communicate("\n", timeout=PATIENCE)[0]
    assert json.loads(shown)["error"] == "bad_secret" and "KEY_ID:SECRET_KEY" in shown
    assert TOKEN not in shown + str(box.events())

    at_the_gate = box.run("true", expect=125).stderr
    assert "403 (bad_secret)" in at_the_gate and TOKEN not in at_the_gate
    assert upstream.requests == []


def test_a_secret_with_a_line_break_never_reaches_the_broker(box, upstream):
    two_lines = secret(box, value=f"{TOKEN}\r\nX-Added: 1")
    box.configure(upstream.network(), two_lines, route("GET /", secret="api"))
    errors = box.run("curl", "https://api.test/", expect=125).stderr
    assert "several lines" in errors and TOKEN not in errors and upstream.requests == []


def push_commands(*refs):
    lines = [f"{'0' * 40} {'1' * 40} {ref}\n" for ref in refs]
    return "".join(f"{len(line) + 4:04x}{line}" for line in lines).encode() + b"0000"


def post_each(box, path, *bodies):
    """Each is its bytes and its headers."""
    files = [(box.write(str(n), content).name, headers) for n, (content, headers) in enumerate(bodies)]
    return inside(box, f'report([ask("POST", "{path}", open(f, "rb").read(), h) for f, h in {files}])')


def test_a_push_that_cannot_be_read_with_certainty_is_refused(box, upstream):
    box.configure(upstream.network(), route(), 'git = { repository = "acme/app", push = ["agent/*"] }')
    typed = {"Content-Type": "application/x-git-receive-pack-request"}
    sound = push_commands("refs/heads/agent/a")
    # Each of these commands takes 256 bytes, so 1,024 of them are the limit.
    refs = [f"refs/heads/agent/{number:0152}" for number in range(1025)]
    allowed = [sound, push_commands(*refs[:-1])]
    unreadable = [b"", b"no pkt-line", b"0003", b"0008junk0000", sound[:-4], sound[:50], b"0000" + sound]
    answers = post_each(
        box,
        "/acme/app.git/git-receive-pack",
        *((body, typed) for body in [*allowed, *unreadable, push_commands(*refs)]),
        (gzip.compress(sound), {**typed, "Content-Encoding": "gzip"}),
    )
    assert answers == [OK] * 2 + [[403, "bad_git"]] * (len(unreadable) + 2)
    assert [request.body for request in upstream.requests] == allowed


def test_the_limit_of_a_judged_body_holds_for_what_it_decodes_to(box, upstream):
    box.configure(upstream.network(), route(), '[[route.rules]]\nrequest = "POST /"\nbody.required = ["a"]')
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    bodies = [gzip.compress(b'{"a": 1}'.ljust(size), 1) for size in (2**25 + 1, 2**25)]
    assert post_each(box, "/", *((body, headers) for body in bodies)) == [[413, "body_too_large"], OK]
    assert len(upstream.requests) == 1


def needs_keys(keys):
    return route() + f'[[route.rules]]\nrequest = "POST /slow"\nbody.required = {json.dumps(keys)}\n'


@pytest.mark.parametrize(
    "before, after, answer",
    [
        (route("POST /slow", secret="api"), route("POST /slow"), [403, "route_changed"]),
        (needs_keys(["a"]), needs_keys(["a", "b"]), [403, "route_changed"]),
        (route("POST /slow", "GET /"), route("GET /"), [403, "not_allowed"]),
        (route("POST /slow", "GET /"), route("POST /slow"), OK),
        (needs_keys(["a"]) + route("GET /", host="b.test"), needs_keys(["a"]), OK),
    ],
    ids=["its secret", "its condition", "its grant", "another grant", "another route"],
)
def test_only_an_update_that_concerns_it_ends_a_request_under_way(box, upstream, before, after, answer):
    release = threading.Event()
    upstream.handler = lambda request: release.wait(PATIENCE) and (200, {}, "")
    box.configure(upstream.network(), secret(box), '[approvals]\napprover = "allow"', before)
    run = box.start_run(
        *client("""report(ask("POST", "/slow", '{"a": 1}', {"Content-Type": "application/json"}))""")
    )
    wait_for(lambda: upstream.requests, "the request")
    box.cli("policy", "update", box.write(box.root / "update.toml", after))
    release.set()
    assert json.loads(run.stdout.readline()) == answer
    assert paths(upstream) == ["/slow"]
