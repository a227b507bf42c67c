"""Where routes lead: wildcards, raw TCP, the host's own ports, a company's proxy and published ports."""

import base64
import json
import select
import socket
import socketserver
import threading

import pytest

from support.routes import OK, TOKEN, client, inside, paths, route, secret


@pytest.fixture
def tcp_server():
    """tcp_server(handle) serves each connection with handle(socket), and returns the port."""
    servers = []

    def start(handle):
        server = socketserver.ThreadingTCPServer(
            ("127.0.0.1", 0), lambda connection, *rest: handle(connection)
        )
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        servers.append(server)
        return server.server_address[1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_wildcard_takes_names_beneath_it_on_its_own_port(box, make_upstream):
    upstream = make_upstream("a.corp.test", "b.c.corp.test")
    box.configure(
        upstream.network().split("connect_to")[0],
        f'connect_to = {{ "*.corp.test:8443" = "127.0.0.1:{upstream.port}" }}',
        route("GET /", host="*.corp.test", port=8443),
    )
    answers = inside(
        box,
        """
        def attempt(host):
            try:
                return ask("GET", "/", host=host)
            except OSError as error:
                return type(error).__name__
        report([attempt(host) for host in ("a.corp.test:8443", "b.c.corp.test:8443", "a.corp.test",
                                           "corp.test:8443",
                                           "evilcorp.test:8443", "a.corp.test.evil.test:8443")] +
               [raw("GET / HTTP/1.1\\r\\nHost: b.c.corp.test:8443\\r\\n\\r\\n",
                    host="a.corp.test", port=8443)])
    """,
    )
    assert answers == [OK, OK, "ConnectionRefusedError"] + ["gaierror"] * 3 + [[403, "host_mismatch"]]
    assert [request.headers["Host"] for request in upstream.requests] == [
        "a.corp.test:8443",
        "b.c.corp.test:8443",
    ]


def run_with_names(box, hosts, name_server, *command, certificates=None):
    """Runs in a mount namespace whose hosts file, name server and system authorities are the test's own."""
    texts = {"hosts": hosts, "resolv.conf": f"nameserver {name_server}\noptions timeout:1 attempts:1\n"}
    sources = {name: box.write(box.root / name, text) for name, text in texts.items()}
    if certificates:
        sources["ssl/certs"] = certificates
    script = "".join(f"mount --bind {source} /etc/{name}; " for name, source in sources.items()) + 'exec "$@"'
    run = [box.program, "run", *box.config_flags(), "--", *command]
    return box.host("unshare", "--mount", "sh", "-ec", script, "sh", *run)


@pytest.mark.parametrize("is_hashed", [True, False])
def test_an_upstream_is_resolved_and_verified_by_the_systems_own_means(box, upstream, is_hashed):
    name = "test.pem" if is_hashed else "ca-certificates.crt"
    folder = box.write(box.root / "certs" / name, upstream.authority.path.read_bytes()).parent
    if is_hashed:
        box.host("openssl", "rehash", folder)
    box.configure(f'[network]\nconnect_to = {{ "*:443" = "real.test:{upstream.port}" }}', route("GET /"))
    command = ["curl", "-s", "https://api.test/"]
    done = run_with_names(box, "127.0.0.1 real.test\n", "127.53.0.2", *command, certificates=folder)
    assert done.stdout == '{"ok": true}'


def test_no_query_leaves_until_a_request_is_allowed(box):
    with socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind(("127.53.0.1", 53))
        box.configure(route("GET /allowed", host="*.corp.test"))
        done = run_with_names(
            box,
            "",
            "127.53.0.1",
            "sh",
            "-c",
            """
            getent hosts denied.evil.test; getent ahostsv4 lookup.corp.test
            curl -s https://refused.corp.test/other https://control.corp.test/allowed
        """,
        )
        assert (
            "198.18." in done.stdout and "not_allowed" in done.stdout and "upstream_unresolved" in done.stdout
        )
        queries = []
        while select.select([name_server], [], [], 0)[0]:
            queries.append(name_server.recv(512))
    assert queries and all(b"\x07control\x04corp" in query for query in queries)


def test_a_name_that_resolves_to_loopback_is_refused(box, make_upstream):
    upstream = make_upstream(tls=False)
    box.configure(route("GET /", scheme="http", port=upstream.port, private=True))
    done = run_with_names(
        box, "127.0.0.1 api.test\n", "127.53.0.2", "curl", "-s", f"http://api.test:{upstream.port}/"
    )
    assert "address_refused" in done.stdout and upstream.requests == []


def test_a_route_to_the_host_opens_only_the_port_that_it_names(box, make_upstream):
    named, other = make_upstream(tls=False), make_upstream(tls=False)
    box.configure(route("GET /", host="localhost", scheme="http", port=named.port))
    box.sh(
        f"""
        curl -fsS http://localhost:{named.port}/ http://127.0.0.1:{named.port}/ &&
        ! curl -fs http://localhost:{other.port}/ &&
        ! curl -fs -H 'Host: localhost:{other.port}' http://localhost:{named.port}/
    """
    )
    assert (paths(named), paths(other)) == (["/", "/"], [])


def test_raw_tcp_carries_any_bytes_and_is_recorded_as_uninspected(box, tcp_server):
    def database(connection):
        connection.sendall(b"ready;")
        connection.sendall(b"%d" % len(connection.makefile("rb").read()))

    box.configure(
        f'[network]\nconnect_to = {{ "db.test:5432" = "127.0.0.1:{tcp_server(database)}" }}',
        route(host="db.test", scheme="tcp", port=5432),
    )
    assert (
        inside(
            box,
            """
        connection = socket.create_connection(("db.test", 5432), timeout=60)
        greeting = connection.recv(6)
        connection.sendall(bytes(5000000))
        connection.shutdown(socket.SHUT_WR)
        report((greeting + connection.makefile("rb").read()).decode())
    """,
        )
        == "ready;5000000"
    )
    assert {(event["host"], event["port"]) for event in box.events("route.uninspected")} == {
        ("db.test", 5432)
    }


@pytest.fixture
def proxied(box, make_upstream, tcp_server):
    """Configures routes behind a proxy. Returns the HTTPS upstream, and the heads that the proxy saw."""
    secure, plain, heads = make_upstream(), make_upstream(tls=False), []

    def proxy(connection):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += connection.recv(1)
        heads.append(head.decode())
        tunnels = head.startswith(b"CONNECT")
        with socket.create_connection(("127.0.0.1", (secure if tunnels else plain).port)) as onward:
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n") if tunnels else onward.sendall(head)
            while data := (source := select.select([connection, onward], [], [])[0][0]).recv(65536):
                (onward if source is connection else connection).sendall(data)

    box.configure(
        f'[network]\nupstream_ca = ["{secure.authority.path}"]\nproxy = "env"\nproxy_secret = "proxy"',
        secret(box),
        secret(box, "proxy", "me:made-up-password"),
        route("GET /", secret="api"),
        route("GET /", scheme="http"),
    )
    box.env["HTTPS_PROXY"] = f"http://127.0.0.1:{tcp_server(proxy)}"
    return secure, heads


def test_revoking_the_proxys_password_closes_the_tunnels_that_it_opened(box, proxied):
    run = box.start_run(*client('report(ask("GET", "/")); input(); report(ask("GET", "/"))'))
    assert json.loads(run.stdout.readline()) == OK
    box.cli("secret", "revoke", "proxy")
    assert json.loads(run.communicate("\n")[0]) == [403, "secret_revoked"]


def test_upstreams_are_reached_through_the_companys_proxy(box, proxied):
    secure, heads = proxied
    box.run("curl", "-fsS", "https://api.test/", "http://api.test/")
    assert [head.split("\r\n")[0] for head in heads] == [
        "CONNECT api.test:443 HTTP/1.1",
        "GET http://api.test/ HTTP/1.1",
    ]
    assert all(
        base64.b64encode(b"me:made-up-password").decode() in head and TOKEN not in head for head in heads
    )
    assert secure.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert secure.requests[0].headers["Proxy-Authorization"] is None


def test_a_published_port_is_offered_on_the_hosts_loopback(box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        box.configure(f"[network]\npublish = [{port}]")
        assert f"port {port} is taken" in box.run("true").stderr
    box.write("index.html", "from inside")
    run = box.start_run("python3", "-u", "-m", "http.server", "--bind", "127.0.0.1", str(port))
    run.stdout.readline()
    assert box.host("curl", "-fsS", f"http://127.0.0.1:{port}/").stdout == "from inside"
