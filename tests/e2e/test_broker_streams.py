"""HTTP as real work uses it: streaming, pooling, HTTP/2, gRPC and WebSocket."""

import asyncio
import hashlib
import json
import queue
import threading
import time

import pytest
import websockets

from support.routes import OK, TOKEN, broker_of, client, inside, paths, peak_mib, redirect, route, secret

both_versions = pytest.mark.parametrize("version", ["--http1.1", "--http2"])


@both_versions
def test_server_sent_events_pass_unbuffered(box, make_upstream, version):
    events = queue.Queue()
    upstream = make_upstream(
        handler=lambda request: (200, {"Content-Type": "text/event-stream"}, iter(events.get, None))
    )
    box.configure(upstream.network(), secret(box), route("GET /events", secret="api"))
    run = box.start_run("curl", "-sSN", version, "https://api.test/events")
    for text in ("one", TOKEN[:9], "three"):
        events.put(f"data: {text}\n\n")
        assert run.stdout.readline() + run.stdout.readline() == f"data: {text}\n\n"
    events.put(None)
    assert run.wait(60) == 0


@both_versions
def test_large_bodies_cross_intact_in_both_directions(box, make_upstream, version):
    upstream = make_upstream(handler=lambda request: (200, {}, request.body))
    box.configure(upstream.network(), secret(box), route("PUT /*", secret="api"))
    box.sh(
        f"""
        set -e
        head -c 3000000 /dev/urandom > /tmp/data
        curl -fsS {version} -H 'Expect: 100-continue' --expect100-timeout 100 -T /tmp/data \
            https://api.test/sized | cmp - /tmp/data
        curl -fsS {version} -T - https://api.test/chunked < /tmp/data | cmp - /tmp/data
        curl -sS {version} -T /tmp/data https://api.test/not/allowed | grep -q not_allowed
    """,
        timeout=90,
    )
    assert paths(upstream) == ["/sized", "/chunked"]


@both_versions
def test_bodiless_responses_and_trailers_keep_one_pooled_connection(box, make_upstream, version):
    def handler(request):
        if request.path != "/trailers":
            return (204, {}, "") if request.path == "/empty" else (200, {}, "12345")
        request.connection.wfile.write(
            b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nx-sum: 7\r\n\r\n"
        )

    upstream = make_upstream(handler=handler)
    box.configure(upstream.network(), route("GET|HEAD /*"))
    output = box.sh(
        f"curl -sSI {version} https://api.test/head; "
        f"curl -sS -D - {version} https://api.test/empty https://api.test/trailers"
    ).stdout.lower()
    assert (
        "content-length: 5" in output and " 204" in output and "x-sum: 7" in output and "12345" not in output
    )
    assert len({request.connection.client_address for request in upstream.requests}) == 1


def test_a_request_body_streams_with_its_checksum_trailer(box, make_upstream):
    upstream = make_upstream()
    heard = queue.Queue()

    class Listening(upstream.RequestHandlerClass):
        def read_body(self):
            while (line := self.rfile.readline()) not in (b"\r\n", b""):
                heard.put(line.strip())
            return b""

    upstream.RequestHandlerClass = Listening
    box.configure(upstream.network(), route("POST /"))
    run = box.start_run(
        *client(
            """
        connection = connect()
        connection.sendall(b"POST / HTTP/1.1\\r\\nHost: api.test\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n")
        connection.sendall(b"1\\r\\n!\\r\\n")
        input()
        connection.sendall(b"0\\r\\nAuthorization: theirs\\r\\nx-checksum: 7\\r\\n\\r\\n")
        report(answer(connection))
    """
        )
    )
    assert [heard.get(timeout=60), heard.get(timeout=60)] == [b"1", b"!"]
    assert json.loads(run.communicate("\n")[0]) == OK
    assert list(heard.queue) == [b"0", b"x-checksum: 7"]


def test_a_closed_pooled_connection_is_retried_only_when_that_is_harmless(box, make_upstream):
    def handler(request):
        is_reused = getattr(request.connection, "was_used", False)
        request.connection.was_used = True
        request.connection.close_connection = is_reused or request.path == "/close"
        return None if is_reused else (200, {}, "")

    upstream = make_upstream(handler=handler)
    box.configure(upstream.network(), route("GET|POST /*"))
    answers = inside(
        box,
        """
        report([ask("GET", "/first"), ask("GET", "/again"), ask("POST", "/once"),
                ask("GET", "/close"), ask("GET", "/new")])
    """,
    )
    assert answers == [OK, OK, [502, "upstream_closed"], OK, OK]
    assert paths(upstream) == ["/first", "/again", "/again", "/once", "/close", "/new"]


def test_a_response_that_is_cut_short_does_not_look_complete(box, make_upstream):
    def handler(request):
        request.connection.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        request.connection.close_connection = True

    upstream = make_upstream(handler=handler)
    box.configure(upstream.network(), route("GET /"))
    done = box.sh(
        "for v in 1.1 2; do curl -s --http$v -w ' %{http_code} %{exitcode}\\n' https://api.test/; done; :"
    )
    # The answer begins, and curl then says that it was cut: a partial file, or a stream that was reset.
    assert done.stdout == "hi 200 18\nhi 200 92\n"
    assert paths(upstream) == ["/", "/"]


def test_pipelined_and_old_requests_are_served(box, make_upstream):
    upstream = make_upstream(handler=lambda request: (200, {}, iter([request.path])))
    box.configure(upstream.network(), route("GET /a", "GET /c"))
    text = inside(
        box,
        """
        connection = connect()
        connection.sendall(b"".join(b"GET /%s\\r\\nHost: api.test\\r\\n\\r\\n" % line
                                    for line in (b"a HTTP/1.1", b"b HTTP/1.1", b"c HTTP/1.0")))
        report(connection.makefile().read())
    """,
    )
    assert [part[:3] for part in text.split("HTTP/1.1 ")[1:]] == ["200", "403", "200"]
    assert text.endswith("\n\n/c")


@both_versions
def test_a_client_that_does_not_read_holds_the_upstream_back(box, make_upstream, version):
    sent = []

    def endless():
        while len(sent) < 400:
            sent.append(1)
            yield b"." * 2**20

    box.configure(make_upstream(handler=lambda request: (200, {}, endless())).network(), route("GET /"))
    run = box.start_run("sh", "-c", f"curl -s {version} https://api.test/ | (head -c 1; echo; sleep 600)")
    assert run.stdout.readline() == ".\n"
    before = -1
    while before != len(sent):
        before = len(sent)
        time.sleep(0.4)
    assert len(sent) < 100 and peak_mib(broker_of(run)) < 100


@pytest.fixture
def websocket_server(authority):
    """Echoes a digest of each message, or for "token" the credential. Yields (port, received)."""
    received, loop = [], asyncio.new_event_loop()

    async def serve(socket, *path):
        async for message in socket:
            received.append(message)
            token = socket.request_headers["Authorization"]
            await socket.send(
                [token[:15], token[15:]] if message == "token" else hashlib.md5(message.encode()).hexdigest()
            )

    async def start():
        return await websockets.serve(serve, "127.0.0.1", 0, ssl=authority.server_context("api.test"))

    server = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield server.sockets[0].getsockname()[1], received
    loop.call_soon_threadsafe(server.close)


def test_websocket_messages_pass_and_are_searched_and_scrubbed(box, authority, websocket_server):
    port, received = websocket_server
    box.configure(redirect(authority, port), secret(box), route("GET /chat", secret="api"))
    replies = inside(
        box,
        f"""
        import asyncio, websockets
        async def talk():
            replies = []
            async with websockets.connect("wss://api.test/chat") as chat:
                await (await chat.ping())
                for message in ("hello", "long " * 50000, "token", [{TOKEN[:12]!r}, {TOKEN[12:]!r}]):
                    try:
                        await chat.send(message)
                        replies.append(await chat.recv())
                    except (websockets.ConnectionClosed, websockets.InvalidState):
                        replies.append("closed")
            return replies
        report(asyncio.run(talk()))
    """,
    )
    digests = [hashlib.md5(text.encode()).hexdigest() for text in ("hello", "long " * 50000)]
    assert replies == [*digests, "Bearer " + "*" * len(TOKEN), "closed"]
    assert len(received) == 3
    assert [event["blocked"] for event in box.events("secret.sent")] == [True]


def test_a_route_without_websocket_answers_an_upgrade_with_426(box, upstream):
    box.configure(upstream.network(), route("GET /chat", websocket=False))
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert inside(box, f'report([ask("GET", "/chat", headers={upgrade}), ask("GET", "/chat")])') == [
        [426, "websocket_off"],
        OK,
    ]
