"""HTTP/2 and gRPC through the broker, with real peers and with peers that misbehave."""

import contextlib
import socketserver
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from support.routes import TOKEN, inside, redirect, route, secret

DATA, HEADERS, RST_STREAM, SETTINGS = 0, 1, 3, 4


@pytest.fixture
def grpc_port(authority):
    def shout(messages, context):
        context.set_trailing_metadata([("x-seen", dict(context.invocation_metadata())["authorization"])])
        for message in messages:
            yield message.upper()

    def who(message, context):
        context.set_compression(grpc.Compression.Gzip)
        return dict(context.invocation_metadata())["authorization"].encode() + b" " * 500

    def missing(message, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")

    server = grpc.server(ThreadPoolExecutor(2))
    server.add_generic_rpc_handlers(
        [
            grpc.method_handlers_generic_handler(
                "test.Echo",
                {
                    "Shout": grpc.stream_stream_rpc_method_handler(shout),
                    "Who": grpc.unary_unary_rpc_method_handler(who),
                    "Missing": grpc.unary_unary_rpc_method_handler(missing),
                },
            )
        ]
    )
    pem = authority.issue("api.test").read_bytes()
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(pem, pem)]))
    server.start()
    yield port
    server.stop(0)


def test_grpc_streams_both_ways_with_trailers(box, authority, grpc_port):
    box.configure(redirect(authority, grpc_port), secret(box), route("POST /test.Echo/*", secret="api"))
    outcome = inside(
        box,
        """
        import grpc, queue
        channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())
        outbox, replies = queue.Queue(), []
        call = channel.stream_stream("/test.Echo/Shout")(iter(outbox.get, None), timeout=60)
        for message in (b"one", b"two" * 200000):
            outbox.put(message)
            replies.append(next(call) == message.upper())
        outbox.put(None)
        def code_of(method):
            try:
                channel.unary_unary(method)(b"x", timeout=60)
            except grpc.RpcError as error:
                return error.code().name
        report([replies, list(call), dict(call.trailing_metadata()),
                code_of("/test.Echo/Missing"), code_of("/test.Other/X")])
    """,
    )
    assert outcome == [
        [True, True],
        [],
        {"x-seen": "Bearer " + "*" * len(TOKEN)},
        "NOT_FOUND",
        "PERMISSION_DENIED",
    ]


def test_a_grpc_message_arrives_whole_whatever_it_ends_in(box, authority, grpc_port):
    box.configure(redirect(authority, grpc_port), secret(box), route("POST /test.Echo/*", secret="api"))
    script = """
        import grpc, queue
        channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())
        outbox, intact = queue.Queue(), 0
        call = channel.stream_stream("/test.Echo/Shout")(iter(outbox.get, None), timeout=30)
        for last in range(256):
            outbox.put(message := b"id " + bytes([last]))
            intact += next(call) == message.upper()
        outbox.put(None)
        report([intact, list(call)])  # This client can deadlock if it exits with a call open.
    """
    assert inside(box, script) == [256, []]


def test_grpc_compression_does_not_carry_a_secret_in(box, authority, grpc_port):
    box.configure(redirect(authority, grpc_port), secret(box), route("POST /test.Echo/*", secret="api"))
    script = """
        import grpc
        channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())
        try:
            report(channel.unary_unary("/test.Echo/Who")(b"x", timeout=60).decode().strip())
        except grpc.RpcError as error:
            report(error.code().name)
    """
    # A server may heed the request not to compress, or not.
    assert inside(box, script) in ("Bearer " + "*" * len(TOKEN), "UNAVAILABLE")
    assert [event["status"] for event in box.events("response")] == [200]


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


@contextlib.contextmanager
def raw_server(authority, reply):
    """Answers each request with the frames of reply(stream). Yields its port and the streams that it saw."""
    context, seen = authority.server_context("api.test"), []
    context.set_alpn_protocols(["h2"])

    def serve(plain, *_):
        with contextlib.suppress(OSError), context.wrap_socket(plain, server_side=True) as wire:
            reader = wire.makefile("rb")
            reader.read(24)
            wire.sendall(frame(SETTINGS, 0, 0) + frame(SETTINGS, 1, 0))
            while len(header := reader.read(9)) == 9:
                reader.read(int.from_bytes(header[:3], "big"))
                if header[3] == HEADERS:
                    seen.append(int.from_bytes(header[5:], "big"))
                    wire.sendall(reply(seen[-1]))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server.server_address[1], seen
        finally:
            server.shutdown()


def fetch(box):
    return box.sh("curl -sS -m 20 --http2 -w '%{http_code}' https://api.test/").stdout


def test_a_request_that_the_upstream_turns_away_is_sent_only_once_more(box, authority):
    refused_stream = (7).to_bytes(4, "big")
    with raw_server(authority, lambda stream: frame(RST_STREAM, 0, stream, refused_stream)) as (port, seen):
        box.configure(redirect(authority, port), route("GET /"))
        assert fetch(box).endswith("502") and len(seen) == 2


def test_a_response_head_past_the_limit_is_refused_though_a_body_follows(box, authority):
    # Status 200, a header of 4,000 bytes, and twenty references to it.
    block = b"\x88\x40\x01x\x7f\xa1\x1e" + b"a" * 4000 + b"\xbe" * 20

    def reply(stream):
        return frame(HEADERS, 4, stream, block) + frame(DATA, 1, stream, b"hi")

    with raw_server(authority, reply) as (port, _):
        box.configure(redirect(authority, port), route("GET /"))
        assert "bad_response" in fetch(box)


def test_streams_whose_responses_are_not_read_are_limited_in_all(box, upstream):
    box.configure(upstream.network(), route("GET /"))
    script = """
        import h2.connection, h2.events, h2.settings
        context = ssl.create_default_context()
        context.set_alpn_protocols(["h2"])
        head = [(":method", "GET"), (":scheme", "https"), (":authority", "api.test"), (":path", "/no")]
        kept = []
        def outcomes(streams):
            plain = socket.create_connection(("api.test", 443), 60)
            kept.append(wire := context.wrap_socket(plain, server_hostname="api.test"))
            session = h2.connection.H2Connection()
            session.initiate_connection()
            session.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
            for stream in range(streams):
                session.send_headers(2 * stream + 1, head, end_stream=True)
            wire.sendall(session.data_to_send())
            seen, kinds = [], (h2.events.ResponseReceived, h2.events.StreamReset)
            while len(seen) < streams:
                events = session.receive_data(wire.recv(65536))
                seen += [type(event).__name__ for event in events if isinstance(event, kinds)]
            return set(seen)
        within = set().union(*(outcomes(128) for _ in range(32)))
        report([list(within), list(outcomes(1))])
    """
    assert inside(box, script) == [["ResponseReceived"], ["StreamReset"]]
    assert any("4096 HTTP/2 streams" in event["reason"] for event in box.events("connection"))


def test_a_client_that_resets_each_finished_stream_is_not_dropped(box, make_upstream):
    upstream = make_upstream(handler=lambda request: (204, {}, b""))
    box.configure(upstream.network(), route("POST /a/*"))
    each = "%{http_version} %{http_code} %{num_connects}\n"
    done = box.run("curl", "-s", "-X", "POST", "-w", each, "https://api.test/a/[1-1500]", expect=None)
    assert Counter(done.stdout.splitlines()) == {"2 204 1": 1, "2 204 0": 1499}
    assert box.events("connection") == []


def test_a_client_that_is_dropped_is_recorded(box, upstream):
    box.configure(upstream.network(), route("GET /"))
    # A header block that goes on with a frame of another kind, and a window that grows by nothing.
    for frames in (frame(HEADERS, 0, 1, b"\x82") + frame(DATA, 0, 1), frame(8, 0, 0, bytes(4))):
        script = f"""
            context = ssl.create_default_context()
            context.set_alpn_protocols(["h2"])
            plain = socket.create_connection(("api.test", 443))
            wire = context.wrap_socket(plain, server_hostname="api.test")
            wire.sendall(b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n" + {frame(SETTINGS, 0, 0) + frames!r})
            report(len(wire.makefile("rb").read()))
        """
        inside(box, script)
        assert any("HTTP/2" in event["reason"] for event in box.events("connection"))
