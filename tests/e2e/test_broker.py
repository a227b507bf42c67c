"""Routes, credentials and the ledger, through real clients with no flags."""

import json
import os
import signal
from pathlib import Path

from support.routes import OK, TOKEN, client, inside, paths, route, secret


def test_only_the_allowed_request_reaches_the_upstream_and_it_has_the_real_token(any_box, upstream):
    box = any_box
    box.configure(upstream.network(), secret(box), route("GET /user", secret="api"))
    answers = inside(box, """
        refusal = json.load(request("GET", "/user?x=1"))
        report([ask("GET", "/user"), ask("POST", "/user", "x"), ask("GET", "/user/1"), refusal, os.environ["TOKEN"]])
    """)
    assert answers[:3] == [OK, [403, "not_allowed"], [403, "not_allowed"]]
    assert "GET /user?x=1" in answers[3]["reason"] and answers[3]["hint"] == 'allow = ["GET /user?x=1"]'
    assert answers[4] != TOKEN
    assert [(r.path, r.headers["Authorization"]) for r in upstream.requests] == [("/user", f"Bearer {TOKEN}")]
    events = box.events()
    judged = {(e["method"], e["path"], e.get("query"), e["decision"]) for e in events if e["kind"] == "request"}
    assert judged == {("GET", "/user", None, "allow"), ("GET", "/user", "x=1", "deny"),
                      ("POST", "/user", None, "deny"), ("GET", "/user/1", None, "deny")}
    assert [e["by"] for e in events if e["kind"] == "secret.used"] == ["broker"]
    assert TOKEN not in json.dumps(events)


def test_curl_urllib_and_fetch_need_no_flags_or_proxy_variables(box, upstream):
    box.configure(upstream.network(), route("GET /*"))
    done = box.sh("""
        set -e
        env | grep -i _proxy= && exit 1
        curl -fsS https://api.test/curl
        curl -fsS --http1.1 https://API.test./old
        python3 -c 'import urllib.request as u; print(u.urlopen("https://api.test/urllib").read().decode())'
        node -e 'fetch("https://api.test/fetch").then(r => r.text()).then(console.log)'
    """)
    assert done.stdout.count('{"ok": true}') == 4
    assert paths(upstream) == ["/curl", "/old", "/urllib", "/fetch"]
    assert {request.headers["Host"] for request in upstream.requests} == {"api.test"}


def test_no_routes_means_no_network_and_each_attempt_is_recorded(box, upstream):
    errors = inside(box, f"""
        def error_of(attempt):
            try:
                attempt()
            except OSError as error:
                return type(error).__name__
        def datagram():
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.connect(("192.0.2.7", 123))
            udp.send(b"x")
            udp.recv(1)
        report([error_of(lambda: socket.getaddrinfo("api.test", 443)),
                error_of(lambda: socket.create_connection(("127.0.0.1", {upstream.port}))),
                error_of(lambda: socket.create_connection(("192.0.2.7", 22))), error_of(datagram),
                error_of(lambda: connect("198.18.0.1", server_name="front.test"))])
    """)
    assert errors == ["gaierror"] + ["ConnectionRefusedError"] * 3 + ["SSLError"]
    assert {(e["name"], e["decision"]) for e in box.events("dns")} == {("api.test", "deny")}
    assert {(e["protocol"], e.get("host", e["address"]), e["port"]) for e in box.events("connection")} == {
        ("tcp", "127.0.0.1", upstream.port), ("tcp", "192.0.2.7", 22), ("udp", "192.0.2.7", 123),
        ("tls", "front.test", 443)}
    assert upstream.requests == []
