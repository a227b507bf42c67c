"""Routes, credentials and the ledger, through real clients with no flags."""

import base64
import json
import os
import select
import shutil
import signal
import time
from pathlib import Path

import pytest

from support.routes import OK, TOKEN, broker_of, client, inside, paths, route, secret


def test_only_the_allowed_request_reaches_the_upstream_and_it_has_the_real_token(any_box, upstream):
    box = any_box
    box.configure(upstream.network(), secret(box), route("GET /user", secret="api"))
    answers = inside(
        box,
        """
        refusal = json.load(request("GET", "/user?x=1"))
        report([ask("GET", "/user"), ask("POST", "/user", "x"), ask("GET", "/user/1"),
                refusal, os.environ["TOKEN"]])
    """,
    )
    assert answers[:3] == [OK, [403, "not_allowed"], [403, "not_allowed"]]
    assert "GET /user?x=1" in answers[3]["reason"] and answers[3]["hint"] == 'allow = ["GET /user?x=1"]'
    assert answers[4] != TOKEN
    assert [(r.path, r.headers["Authorization"]) for r in upstream.requests] == [("/user", f"Bearer {TOKEN}")]
    events = box.events()
    judged = {
        (e["method"], e["path"], e.get("query"), e["decision"]) for e in events if e["kind"] == "request"
    }
    assert judged == {
        ("GET", "/user", None, "allow"),
        ("GET", "/user", "x=1", "deny"),
        ("POST", "/user", None, "deny"),
        ("GET", "/user/1", None, "deny"),
    }
    assert [e["by"] for e in events if e["kind"] == "secret.used"] == ["broker"]
    assert TOKEN not in json.dumps(events)


def test_curl_urllib_and_fetch_need_no_flags_or_proxy_variables(box, upstream):
    box.configure(upstream.network(), route("GET /*"))
    done = box.sh(
        """
        set -e
        env | grep -i _proxy= && exit 1
        curl -fsS https://api.test/curl
        curl -fsS --http1.1 https://API.test./old
        python3 -c 'import urllib.request as u; print(u.urlopen("https://api.test/urllib").read().decode())'
        node -e 'fetch("https://api.test/fetch").then(r => r.text()).then(console.log)'
    """
    )
    assert done.stdout.count('{"ok": true}') == 4
    assert paths(upstream) == ["/curl", "/old", "/urllib", "/fetch"]
    assert {request.headers["Host"] for request in upstream.requests} == {"api.test"}


def test_no_routes_means_no_network_and_each_attempt_is_recorded(box, upstream):
    errors = inside(
        box,
        f"""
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
    """,
    )
    assert errors == ["gaierror"] + ["ConnectionRefusedError"] * 3 + ["SSLError"]
    assert {(e["name"], e["decision"]) for e in box.events("dns")} == {("api.test", "deny")}
    assert {(e["protocol"], e.get("host", e["address"]), e["port"]) for e in box.events("connection")} == {
        ("tcp", "127.0.0.1", upstream.port),
        ("tcp", "192.0.2.7", 22),
        ("udp", "192.0.2.7", 123),
        ("tls", "front.test", 443),
    }
    assert upstream.requests == []


def test_a_malformed_rule_stops_the_run(box):
    box.configure(route("GET user"))
    done = box.run("touch", "started", expect=125)
    assert "config.toml:3" in done.stderr and "GET user" in done.stderr
    assert not (box.project / "started").exists()


def test_certificates_are_strict_and_the_authority_is_wherever_clients_look(box, upstream):
    box.configure(upstream.network(), route("GET /"))
    box.sh(
        """
        set -e
        openssl s_client -connect api.test:443 </dev/null 2>/dev/null | openssl x509 > /tmp/leaf.pem
        strict="openssl verify -x509_strict -purpose sslserver -verify_hostname api.test -no-CAstore"
        $strict -no-CApath -CAfile /etc/ssl/certs/ca-certificates.crt /tmp/leaf.pem
        $strict -no-CAfile -CApath /etc/ssl/certs /tmp/leaf.pem
        for file in "$SSL_CERT_FILE" "$NODE_EXTRA_CA_CERTS" "$REQUESTS_CA_BUNDLE" "$npm_config_cafile"; do
            $strict -no-CApath -CAfile "$file" /tmp/leaf.pem
        done
        env -i /usr/bin/curl -fsS https://api.test/
        ! grep -rq PRIVATE /etc/ssl/certs
    """
    )


@pytest.mark.skipif(not shutil.which("javac"), reason="there is no JDK")
def test_java_connects(box, upstream):
    box.configure(upstream.network(), route("GET /java"))
    box.write(
        "Get.java",
        """
        public class Get {
          public static void main(String[] arguments) throws Exception {
            new java.net.URL("https://api.test/java").openStream().transferTo(System.out);
          }
        }""",
    )
    assert box.run("java", "-XX:TieredStopAtLevel=1", "Get.java").stdout == '{"ok": true}'


def test_an_upstream_that_fails_verification_gets_nothing(box, make_upstream):
    impostor = make_upstream("other.test")
    redirection = f'connect_to = {{ "*:443" = "127.0.0.1:{impostor.port}" }}'
    routes = [secret(box), route("GET /", secret="api"), route("GET /", host="other.test", secret="api")]
    box.configure("[network]", redirection, f'upstream_ca = ["{impostor.authority.path}"]', *routes)
    assert inside(box, 'report(ask("GET", "/"))') == [502, "upstream_unverified"]
    box.configure("[network]", redirection, *routes)
    assert inside(box, 'report(ask("GET", "/", host="other.test"))') == [502, "upstream_unverified"]
    assert impostor.requests == [] and box.events("secret.used") == []


def test_neither_plain_http_nor_a_redirect_gets_the_credential(box, make_upstream):
    api = make_upstream(
        "api.test", handler=lambda request: (302, {"Location": f"{request.path[1:]}://cdn.test/"}, "")
    )
    cdn, plain = make_upstream("cdn.test"), make_upstream("cdn.test", tls=False)
    box.configure(
        api.network(cdn, plain),
        secret(box),
        route("GET /*", secret="api"),
        route("GET /", host="cdn.test"),
        route("GET /", host="cdn.test", scheme="http"),
    )
    box.sh(
        'curl -fsS --location-trusted -H "Authorization: $TOKEN" https://api.test/https https://api.test/http'
    )
    assert [request.headers["Authorization"] for request in cdn.requests + plain.requests] == [None, None]

    box.configure(secret(box), route("GET /", scheme="http", secret="api"))
    assert "needs HTTPS" in box.run("true", expect=125).stderr


def test_the_clients_own_credentials_are_replaced(box, make_upstream):
    upstream = make_upstream("api.test", "basic.test", "named.test", "open.test", "own.test")
    box.configure(
        upstream.network(),
        secret(box),
        route("GET /?*", secret="api"),
        route("GET /", host="basic.test", secret="api", auth="basic:bot"),
        route("GET /", host="named.test", secret="api", auth="header:X-Key"),
        route("GET /", host="open.test"),
        route("GET /", host="own.test", client_credentials=True),
    )
    answers = inside(
        box,
        """
        own = {"Authorization": "Bearer theirs", "Cookie": "s=theirs", "x_api_key": "theirs",
               "X-Key": "theirs",
               "Connection": "keep-alive, X-Hop, X-Key", "X-Hop": "theirs"}
        hosts = ["api.test", "basic.test", "named.test", "open.test", "own.test"]
        report([ask("GET", "/", headers=own, host=host) for host in hosts] +
               [ask("GET", "/?access_token=theirs")])
    """,
    )
    assert answers == [OK] * 5 + [[403, "own_credential"]]
    bearer, basic, named, anonymous, own = (request.headers for request in upstream.requests)
    assert bearer.get_all("Authorization") == [f"Bearer {TOKEN}"]
    assert basic["Authorization"] == "Basic " + base64.b64encode(f"bot:{TOKEN}".encode()).decode()
    assert named.get_all("X-Key") == [TOKEN]
    assert all("theirs" not in str(headers) for headers in (bearer, basic, named, anonymous))
    assert own["Authorization"] == "Bearer theirs" and own["X-Hop"] is None


def test_denials_and_credentialed_changes_are_recorded_before_they_take_effect(box, make_upstream):
    recorded = []

    def look_at_ledger(request):
        recorded.extend((event["path"], event["decision"]) for event in box.events("request"))
        return 200, {}, ""

    upstream = make_upstream(handler=look_at_ledger)
    box.configure(upstream.network(), secret(box), route("POST /change", secret="api"))
    run = box.start_run(
        *client('report(ask("GET", "/denied")); input(); report(ask("POST", "/change", "x"))')
    )
    assert json.loads(run.stdout.readline()) == [403, "not_allowed"]
    # A stopped supervisor writes nothing, so the request has to wait.
    run.send_signal(signal.SIGSTOP)
    assert [event["path"] for event in box.events("request")] == ["/denied"]
    run.stdin.write("\n")
    run.stdin.flush()
    time.sleep(0.5)
    assert upstream.requests == []
    run.send_signal(signal.SIGCONT)
    assert json.loads(run.stdout.readline()) == OK
    assert recorded == [("/denied", "deny"), ("/change", "allow")]


def test_an_untrusted_response_taints_the_run_before_it_is_delivered(box, make_upstream):
    upstream = make_upstream("api.test", "web.test")
    box.configure(
        upstream.network(),
        "[workspace]\ntrusted = true",
        route("GET /", trusted=True, untainted=True),
        route("GET /", host="web.test"),
    )
    run = box.start_run(
        *client(
            """
        report([ask("GET", "/"), ask("GET", "/"), ask("GET", "/", host="web.test"), ask("GET", "/")])
        input()
    """
        )
    )
    assert json.loads(run.stdout.readline()) == [OK, OK, OK, [403, "tainted"]]
    assert [event["source"] for event in box.events("taint")] == ["https://web.test"]


def test_the_broker_is_confined_and_its_death_ends_the_run(box):
    run = box.start_run("sh", "-c", "echo ready; read line")
    assert run.stdout.readline() == "ready\n"
    broker = broker_of(run)
    status = dict(line.split(":", 1) for line in Path(f"/proc/{broker}/status").read_text().splitlines())
    assert [status[key].strip() for key in ("Seccomp", "NoNewPrivs", "CapPrm")] == ["2", "1", "0" * 16]
    os.kill(broker, signal.SIGKILL)
    assert run.wait(60) != 0
    assert "broker ended unexpectedly" in run.stderr.read()


def test_the_broker_dies_with_the_supervisor(box):
    run = box.start_run("sh", "-c", "echo ready; read line")
    run.stdout.readline()
    ended = os.pidfd_open(broker_of(run))
    run.kill()
    assert select.select([ended], [], [], 60)[0]
    os.close(ended)
