"""Known values neither leave in a request nor come back in a response, and revocation is immediate."""

import base64
import gzip
import json
import queue
import zlib

import pytest

from support.routes import OK, TOKEN, client, inside, paths, route, secret

MASK = "*" * len(TOKEN)
LEAK = [403, "secret_in_request"]


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_an_echoed_secret_is_scrubbed_across_chunks_and_when_compressed(box, make_upstream, version):
    text = f"<{TOKEN}>"
    replies = {
        "/whole": (200, {"X-Echo": TOKEN}, text),
        "/chunks": (200, {}, iter(text)),
        "/gzip": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"." * 10**6 + text.encode())),
        "/deflate": (
            200,
            {"Content-Encoding": "deflate"},
            (bytes([byte]) for byte in zlib.compress(text.encode())),
        ),
        "/unknown": (200, {"Content-Encoding": "rot13"}, text),
    }
    upstream = make_upstream(handler=lambda request: replies[request.path])
    box.configure(upstream.network(), secret(box), route("GET /*", secret="api"))
    urls = [f"https://api.test{path}" for path in replies]
    output = box.run("curl", "-sSi", "--compressed", version, *urls).stdout
    assert TOKEN not in output and output.count(f"<{MASK}>") == 4 and "." * 10**6 in output
    assert f"x-echo: {MASK}" in output.lower() and "bad_response" in output
    assert box.events("secret.scrubbed") and not box.events("secret.seen")


def test_a_request_that_carries_a_secret_is_refused_and_recorded(box, make_upstream):
    upstream = make_upstream("api.test", "paste.test")
    box.configure(
        upstream.network(), secret(box), route("GET /", secret="api"), route("* /**?*", host="paste.test")
    )
    answers = inside(
        box,
        f"""
        import base64, gzip
        token = {TOKEN[::-1]!r}[::-1].encode()
        spellings = [token, base64.b64encode(b"x" + token), token.hex().encode(), gzip.compress(token),
                     b"".join(b"%%%02x" % byte for byte in token),
                     b"".join(b"\\\\u%04x" % byte for byte in token)]
        def send(*arguments):
            return ask(*arguments, host="paste.test")
        report([send("POST", "/", body) for body in spellings] + [
            send("POST", "/", gzip.compress(token), {{"Content-Encoding": "gzip"}}),
            send("GET", "/" + token.decode()), send("GET", "/?q=" + token.hex()),
            send("GET", "/", None, {{"X-Note": token}}), send("GET", "/", None, {{"Authorization": token}}),
            send("POST", "/streamed", iter([b"." * 500000, token[:9], token[9:]])),
            send("POST", "/clean", "hello")])
    """,
    )
    assert answers == [LEAK] * 12 + [OK]
    assert paths(upstream) == ["/clean"]
    events = box.events()
    sent = [event for event in events if event["kind"] == "secret.sent"]
    assert sum(event.get("count", 1) for event in sent) == 12
    assert {(e["secret"], e["host"], e["blocked"], e["approved"]) for e in sent} == {
        ("api", "paste.test", True, False)
    }
    assert TOKEN.lower() not in json.dumps(events).lower()


def test_an_attempt_is_recorded_even_where_the_request_is_refused_anyway(box, upstream):
    box.configure(upstream.network(), secret(box), route("GET /", secret="api"))
    box.python(
        client(
            f"""
        token = {TOKEN[::-1]!r}[::-1]
        ask("POST", "/", token)
        try:
            socket.gethostbyname(token + ".evil.test")
        except OSError:
            pass
    """
        )[-1]
    )
    events = box.events()
    assert {e["host"] for e in events if e["kind"] == "secret.sent"} == {"api.test", "[secret api].evil.test"}
    assert TOKEN.lower() not in json.dumps(events).lower()


def test_a_secret_in_a_request_to_the_model_is_seen_and_not_leaked(box, upstream):
    box.configure(upstream.network(), secret(box), route("POST /v1/messages", model=True))
    assert inside(box, f'report(ask("POST", "/v1/messages", {TOKEN[::-1]!r}[::-1]))') == OK
    assert upstream.requests[0].body == TOKEN.encode()
    assert [event["place"] for event in box.events("secret.seen")] == ["model_request"]
    assert box.events("secret.sent") == []


def test_revocation_ends_open_streams_and_refuses_requests_on_open_connections(box, make_upstream):
    events = queue.Queue()
    events.put("first\n")
    upstream = make_upstream(
        handler=lambda request: (200, {}, iter(events.get, None) if request.path == "/s" else "")
    )
    box.configure(upstream.network(), secret(box), route("GET /*", secret="api"))
    run = box.start_run(
        *client(
            """
        kept, stream = connect(), request("GET", "/s")
        def again():
            kept.sendall(b"GET /user HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
            return answer(kept)
        stream.readline()
        report(again())
        try:
            stream.read()
        except (OSError, http.client.IncompleteRead):
            report(again())
    """
        )
    )
    assert json.loads(run.stdout.readline()) == OK
    box.cli("secret", "revoke", "api")
    assert json.loads(run.stdout.readline()) == [403, "secret_revoked"]
    events.put(None)
    assert paths(upstream) == ["/s", "/user"]


def test_aws_requests_are_signed_as_curl_signs_them(box, upstream):
    key_id, key = "AKID" + "MADEUP" * 2, base64.b64encode(b"made up for this test only").decode()
    box.configure(
        upstream.network(),
        secret(box, value=f"{key_id}:{key}"),
        route("POST /items?*", secret="api", auth="aws-sigv4:eu-west-1/execute-api"),
    )
    call = [
        "curl",
        "-fsS",
        "--http1.1",
        "--aws-sigv4",
        "aws:amz:eu-west-1:execute-api",
        "-H",
        "Content-Type: text/plain",
        "-d",
        "hello",
        "https://api.test/items?a=1&b=2",
    ]
    box.run(*call, "--user", "placeholder:placeholder")
    moment = upstream.requests[0].headers["X-Amz-Date"]
    box.host(
        *call,
        "--user",
        f"{key_id}:{key}",
        "-H",
        f"X-Amz-Date: {moment}",
        "--cacert",
        upstream.authority.path,
        "--connect-to",
        f"::127.0.0.1:{upstream.port}",
    )
    ours, curls = (request.headers["Authorization"] for request in upstream.requests)
    assert ours == curls


@pytest.mark.parametrize("spell", [str.lower, str.upper])
def test_a_secret_spread_over_the_labels_of_a_routed_name_does_not_leave(box, make_upstream, spell):
    digits = TOKEN.encode().hex()
    name = f"{digits[:40]}.{digits[40:]}.corp.test"
    upstream = make_upstream("*.corp.test", name)
    box.configure(upstream.network(), secret(box), route("GET /", host="*.corp.test"))
    assert inside(box, f'report(ask("GET", "/", host="{spell(name)}"))') == [403, "secret_in_request"]
    assert not upstream.requests
    assert digits[:40] not in json.dumps([e for e in box.events() if e["kind"] != "run.start"]).lower()


def test_a_refusal_of_a_response_does_not_quote_its_headers(box, make_upstream):
    upstream = make_upstream(handler=lambda r: (200, {"Content-Encoding": r.headers["Authorization"]}, "x"))
    box.configure(upstream.network(), secret(box), route("GET /", secret="api"))
    body = box.run("curl", "-sS", "https://api.test/").stdout
    assert "bad_response" in body and TOKEN not in body
