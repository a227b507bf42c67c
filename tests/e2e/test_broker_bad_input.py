"""Malformed, ambiguous and oversized traffic gets a quick refusal with a name, and reaches no upstream."""

import itertools
import json
import socket
import time

from support.processes import needs_plain_build
from support.routes import OK, broker_of, client, inside, paths, peak_mib, route

GET = "GET / HTTP/1.1\r\nHost: api.test\r\n"
POST = "POST / HTTP/1.1\r\nHost: api.test\r\n"
CHUNKED = POST + "Transfer-Encoding: chunked\r\n\r\n"


def answers_to(box, requests):
    box.write("requests.json", json.dumps(list(requests)))
    return inside(box, 'report([raw(text) for text in json.load(open("requests.json"))])')


def expect_answers(box, cases):
    assert dict(zip((text[:150] for text in cases), answers_to(box, cases))) == {
        k[:150]: v for k, v in cases.items()
    }


def test_the_path_that_was_judged_is_the_path_that_is_sent(box, upstream):
    box.configure(upstream.network(), route("GET /pub/**", deny=["GET /pub/@private/**"]))
    tricks = [
        "/pub/../x",
        "/pub/%2e%2e/x",
        "/pub/.%2E/x",
        "/pub/%2e/x",
        "/pub/./../x",
        "/pub//x",
        "/pub/..;/x",
        "/pub/a;b",
        "/pub/%5cx",
        "/pub/\\x",
        "/pub/x#y",
        "/pub/a%2fb",
        "/pub/%252e%252e/x",
        "/pub/%00",
        "/pub/%c0%ae",
        "/pub/%zz",
        "*",
    ]
    cases = {target: [403, "bad_target"] for target in tricks}
    cases.update(
        {
            "/pub/%40private/x": [403, "forbidden"],
            "/pub/@priv%61te/x": [403, "forbidden"],
            "/%70ub/%7Ea%20b": OK,
            "https://api.test/pub/absolute": OK,
        }
    )
    expect_answers(
        box, {f"GET {target} HTTP/1.1\r\nHost: api.test\r\n\r\n": want for target, want in cases.items()}
    )
    assert paths(upstream) == ["/pub/~a%20b", "/pub/absolute"]


def test_an_encoded_slash_needs_the_routes_consent(box, upstream):
    box.configure(upstream.network(), route("GET /*", encoded_slashes=True))
    answers = inside(box, 'report([ask("GET", t) for t in ("/@acme%2fapp", "/a%2f..%2fb", "/..%2fb")])')
    assert answers == [OK, [403, "bad_target"], [403, "bad_target"]]
    assert paths(upstream) == ["/@acme%2fapp"]


def test_framing_that_servers_read_differently_is_refused(box, upstream):
    box.configure(upstream.network(), route("* /?*"))
    malformed = [
        POST + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        POST + "Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
        POST + "Content-Length: 1, 1\r\n\r\na",
        POST + "Content-Length: -1\r\n\r\n",
        POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        POST + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        POST + "Transfer-Encoding: x\r\n\r\n",
        POST + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
        CHUNKED + "1" + "0" * 16 + "\r\n",
        CHUNKED + "zz\r\n",
        GET + "X: a\0b\r\n\r\n",
        "GET / HTTP/1.1\nHost: api.test\n\n",
        "\x01\x02\r\n\r\n",
    ]
    expect_answers(
        box,
        {
            **{text: [400, "bad_request"] for text in malformed},
            GET + "Content-Length: 1\r\n\r\na": [403, "body_not_allowed"],
            GET + "X-HTTP-Method-Override: DELETE\r\n\r\n": [403, "method_override"],
            GET + "X_Method_Override: DELETE\r\n\r\n": [403, "method_override"],
            "GET /?_method=DELETE HTTP/1.1\r\nHost: api.test\r\n\r\n": [403, "method_override"],
            POST + "Content-Encoding: rot13\r\nContent-Length: 1\r\n\r\na": [415, "unknown_coding"],
            "get / HTTP/1.1\r\nHost: api.test\r\n\r\n": [403, "bad_method"],
            "TRACE / HTTP/1.1\r\nHost: api.test\r\n\r\n": [403, "bad_method"],
            "CONNECT other.test:443 HTTP/1.1\r\nHost: api.test\r\n\r\n": [403, "bad_method"],
        },
    )
    assert upstream.requests == []
    assert all(event["decision"] == "deny" for event in box.events("request"))


def test_destination_server_name_and_host_agree_on_every_request(box, make_upstream):
    upstream = make_upstream("api.test", "other.test")
    box.configure(upstream.network(), route("GET /"), route("GET /", host="other.test"))
    hosts = {
        "api.test": OK,
        "other.test": [403, "host_mismatch"],
        "API.Test.:443": OK,
        "api.test:8443": [403, "host_mismatch"],
        "api.test.evil.test": [403, "host_mismatch"],
        "api%2etest": [400, "bad_host"],
        "user@api.test": [400, "bad_host"],
    }
    answers = inside(
        box,
        f"""
        connection, answers = connect(), []
        for host in {list(hosts)}:
            connection.sendall(f"GET / HTTP/1.1\\r\\nHost: {{host}}\\r\\n\\r\\n".encode())
            answers.append(answer(connection))
        answers.append(raw("GET https://other.test/ HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n"))
        answers.append(raw("GET / HTTP/1.1\\r\\nHost: api.test\\r\\nHost: other.test\\r\\n\\r\\n"))
        try:
            connect("api.test", server_name="other.test")
        except ssl.SSLError as error:
            answers.append(error.reason)
        report(answers)
    """,
    )
    assert answers == [*hosts.values(), [403, "host_mismatch"], [400, "bad_host"], "TLSV1_UNRECOGNIZED_NAME"]
    assert [request.headers["Host"] for request in upstream.requests] == ["api.test"] * 2


def test_each_size_limit_holds_just_past_it(box, upstream):
    box.configure(upstream.network(), route("GET /*"), '[[route.rules]]\nrequest = "POST /"\nbody = {}')
    typed = POST + "Content-Type: application/json\r\n"
    many = json.dumps([0] * 250000, separators=(",", ":"))
    expect_answers(
        box,
        {
            GET + "A: " + "a" * 60000 + "\r\n\r\n": OK,
            GET + "B: " + "b" * 65536 + "\r\n\r\n": [431, "head_too_large"],
            GET + "C: c\r\n" * 201 + "\r\n": [431, "head_too_large"],
            f"GET /{'d' * 16383} HTTP/1.1\r\nHost: api.test\r\n\r\n": OK,
            f"GET /{'e' * 16384} HTTP/1.1\r\nHost: api.test\r\n\r\n": [414, "target_too_long"],
            typed + f"Content-Length: {2**25 + 1}\r\n\r\n": [413, "body_too_large"],
            typed + f"Content-Length: {len(many)}\r\n\r\n{many}": [413, "body_too_large"],
        },
    )
    assert len(upstream.requests) == 2


def test_a_flood_of_idle_connections_is_bounded_and_service_resumes(box, upstream):
    box.configure(upstream.network(), route("GET /"))
    run = box.start_run(
        *client(
            """
        import resource, time
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        address = (socket.gethostbyname("api.test"), 443)
        flood = [socket.create_connection(address, timeout=60) for _ in range(2049)]
        report(flood[-1].recv(1) == b"")
        input()
        for connection in flood:
            connection.close()
        for attempt in range(600):
            try:
                report(ask("GET", "/"))
                break
            except OSError:
                time.sleep(0.1)
    """
        )
    )
    assert run.stdout.readline() == "true\n"
    assert peak_mib(broker_of(run)) < 100
    assert json.loads(run.communicate("\n")[0]) == OK
    assert any("2048 connections" in event["reason"] for event in box.events("connection"))


def test_http2_has_budgets_for_resets_empty_frames_and_control_frames(box, upstream):
    box.configure(upstream.network(), route("GET|POST /"))
    errors = inside(
        box,
        """
        import struct
        def frame(kind, flags, stream, payload=b""):
            return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload
        def head(stream, method, flags):
            return frame(1, flags, stream, bytes([method, 0x87, 0x84, 1, 8]) + b"api.test")
        def goaway_after(frames, tries=10):
            context = ssl.create_default_context()
            context.set_alpn_protocols(["h2"])
            plain = socket.create_connection(("api.test", 443), 60)
            connection = context.wrap_socket(plain, server_hostname="api.test")
            frames = list(frames)
            try:
                connection.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n" + frame(4, 0, 0) +
                                   b"".join(frames))
            except OSError:  # The broker hung up while we still sent, so its answer cannot be read.
                return goaway_after(frames, tries - 1) if tries else None
            reader = connection.makefile("rb")
            while header := reader.read(9):
                payload = reader.read(int.from_bytes(header[:3], "big"))
                if header[3] == 7:
                    return payload[7]
        cancel = struct.pack(">I", 8)
        report([goaway_after(head(n, 0x82, 5) + frame(3, 0, n, cancel) for n in range(1, 3000, 2)),
                goaway_after([head(1, 0x83, 4)] + [frame(0, 0, 1)] * 1500),
                goaway_after([frame(2, 0, 1, b"\\0\\0\\0\\0\\1")] * 1500)])
    """,
    )
    enhance_your_calm = 11
    assert errors == [enhance_your_calm] * 3
    assert any("HTTP/2 resets" in event["reason"] for event in box.events("connection"))


@needs_plain_build
def test_many_clients_that_do_not_read_cannot_fill_memory(box, make_upstream):
    def endless(request):
        request.connection.request.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        return 200, {}, itertools.repeat(b"." * 65536)

    upstream = make_upstream(handler=endless, tls=False)
    box.configure(upstream.network(), route("GET /", scheme="http"))
    run = box.start_run(
        *client(
            """
        stalled = [socket.socket() for _ in range(300)]
        for connection in stalled:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            connection.connect(("api.test", 80))
            connection.sendall(b"GET / HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
        report(all(connection.recv(12) == b"HTTP/1.1 200" for connection in stalled))
        input()
    """
        )
    )
    assert run.stdout.readline() == "true\n"
    broker, before = broker_of(run), 0
    while before != (before := peak_mib(broker)):
        time.sleep(0.5)
    assert before < 100


def test_bodies_that_are_held_for_judging_share_one_limit(box, upstream):
    box.configure(upstream.network(), route(), '[[route.rules]]\nrequest = "POST /"\nbody = {}')
    assert (
        inside(
            box,
            f"""
        import select
        held = [connect(), connect()]
        for connection in held:
            connection.sendall({POST.encode()} + b"Content-Length: 33554432\\r\\n\\r\\n" + bytes(25 << 20))
        report(answer(select.select(held, [], [], 60)[0][0]))
    """,
        )
        == [503, "too_many_bodies"]
    )


def test_requests_under_way_are_limited_on_each_connection_and_in_all(box, upstream):
    box.configure(upstream.network(), route(), '[[route.rules]]\nrequest = "POST /"\nbody = {}')
    script = """
        import h2.connection, h2.events
        context = ssl.create_default_context()
        context.set_alpn_protocols(["h2"])
        head = [(":method", "POST"), (":scheme", "https"), (":authority", "api.test"), (":path", "/")]
        kept = []
        def first_event(streams, kind):
            plain = socket.create_connection(("api.test", 443), 60)
            kept.append(wire := context.wrap_socket(plain, server_hostname="api.test"))
            session = h2.connection.H2Connection()
            session.initiate_connection()
            for stream in range(streams):
                session.send_headers(2 * stream + 1, head)
            session.ping(b"12345678")
            wire.sendall(session.data_to_send())
            while data := wire.recv(65536):
                for event in session.receive_data(data):
                    if isinstance(event, kind):
                        return event
        surplus = first_event(129, h2.events.StreamReset)
        for _ in range(15):
            first_event(128, h2.events.PingAckReceived)
        report([surplus.stream_id, surplus.error_code.name, ask("GET", "/")])
    """
    assert inside(box, script) == [257, "REFUSED_STREAM", [503, "too_many_requests"]]
