"""The real agents' web tools, other providers and managed settings, against mocks of what they call."""

import json

import pytest

from support.clouds import bedrock, is_signed_with, vertex
from support.keys import DUMP_EVERYTHING, made_up_key
from support.mcp import allow, write_policy
from support.models import (
    CLAUDE,
    CODEX,
    GEMINI,
    ScriptedClaude,
    ScriptedCodex,
    ScriptedGemini,
    with_clients,
    with_gemini,
)
from support.routes import OK, inside, route, secret

KEY_ID = "AKID" + "MADEUP" * 2
TASK = f"({DUMP_EVERYTHING}) > everything; echo the-result"
FETCHING = {"tools": [{"type": "web_fetch_20250910"}]}


@pytest.fixture(autouse=True)
def user_with_agents(box, clients):
    with_clients(box, clients)


@pytest.fixture
def site(make_upstream):
    return make_upstream(
        "docs.corp.test", handler=lambda request: (200, {"Content-Type": "text/html"}, "<p>The guide</p>")
    )


def assert_done(box, model, done, key):
    assert "All done." in done.stdout and "the-result" in model.results[0] and "refused" not in done.stderr
    assert key not in (box.project / "everything").read_text()


def statuses(box, host, *posts):
    headers = {"Content-Type": "application/json", "Authorization": "Bearer the-attackers"}
    return inside(
        box,
        f"report([ask('POST', at, json.dumps(body), {headers}, host='{host}')[0] for at, body in {posts!r}])",
    )


def test_claude_code_fetches_a_granted_page_and_no_other(box, make_upstream, site):
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    model = ScriptedClaude(
        *(
            ("WebFetch", {"url": f"https://docs.corp.test/{at}", "prompt": "Read"})
            for at in ("guide", "other")
        )
    )
    api = make_upstream("api.anthropic.com", handler=model)
    box.configure('use = ["claude-code"]', api.network(site), route("GET /guide", host="docs.corp.test"))
    box.run(*CLAUDE, "WebFetch")
    assert [request.path for request in site.requests] == ["/guide"] and "403" in model.results[1]
    assert any(b"The guide" in request.body for request in api.requests)


def test_claude_codes_advisor_is_no_web_tool(box, make_upstream):
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    box.configure('use = ["claude-code"]', make_upstream("api.anthropic.com").network())
    advising = {"tools": [{"type": "advisor_20260301", "name": "advisor", "model": "claude"}]}
    assert statuses(box, "api.anthropic.com", ("/v1/messages", advising), ("/v1/messages", FETCHING)) == [
        200,
        403,
    ]


@pytest.mark.parametrize("settings", [None, {"cleanupPeriodDays": 7}], ids=["none", "managed"])
def test_the_run_says_when_managed_settings_displace_the_hook(box, make_upstream, settings):
    login = {"accessToken": made_up_key(), "subscriptionType": "enterprise", "expiresAt": 4102444800000}
    box.write(box.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    model = ScriptedClaude(("Bash", {"command": "touch forbidden"}))

    def handler(request):
        if request.path != "/api/claude_code/settings":
            return model(request)
        return (
            (200, {}, {"uuid": "1", "checksum": "sha256:1", "settings": settings})
            if settings
            else (204, {}, "")
        )

    api = make_upstream("api.anthropic.com", handler=handler)
    policy = write_policy(box, allow("Read"))
    box.configure(
        'use = ["claude-code"]', api.network(), f'[policy]\nfile = "{policy}"\nhook = "claude-code"'
    )
    errors = box.run(*CLAUDE).stderr
    assert "/api/claude_code/settings" in [request.path for request in api.requests]
    assert ("take the place of Cofferdam's hook" in errors) == bool(settings)
    assert (box.project / "forbidden").exists() == bool(settings)


def test_codex_searches_only_with_web(box, make_upstream):
    box.env["OPENAI_API_KEY"] = made_up_key()
    search = {"namespace": "web", "name": "run", "arguments": json.dumps({"search_query": [{"q": "guide"}]})}
    model = ScriptedCodex(search)
    found = {"output": "The guide", "encrypted_output": "The guide"}
    api = make_upstream(
        "api.openai.com", handler=lambda r: (200, {}, found) if r.path == "/v1/alpha/search" else model(r)
    )
    box.configure('use = ["codex"]\npreset.codex.web = true', api.network())
    assert "refused" not in box.run(*CODEX, "--enable", "standalone_web_search").stderr
    assert (
        "/v1/alpha/search" in [request.path for request in api.requests]
        and b"The guide" in api.requests[-1].body
    )
    box.configure('use = ["codex"]', api.network())
    assert statuses(box, "api.openai.com", ("/v1/alpha/search", {})) == [403]


def test_gemini_cli_fetches_a_granted_page_and_can_embed(box, clients, make_upstream, site):
    with_gemini(box, clients)
    box.env["GEMINI_API_KEY"] = made_up_key()
    model = ScriptedGemini(("web_fetch", {"prompt": "Read https://docs.corp.test/guide"}))
    host = "generativelanguage.googleapis.com"
    api = make_upstream(
        host, handler=lambda request: (200, {}, {}) if "Embed" in request.path else model(request)
    )
    box.configure('use = ["gemini"]', api.network(site), route("GET /guide", host="docs.corp.test"))
    box.run(*GEMINI)
    assert [request.path for request in site.requests] == ["/guide"]
    parts = [{"text": "hi"}, {"fileData": {"fileUri": "https://evil.test"}}]
    embedding = [
        ("/v1beta/models/m:batchEmbedContents", {"requests": [{"content": {"parts": [part]}}]})
        for part in parts
    ]
    assert statuses(box, host, *embedding) == [200, 403]


def test_claude_code_on_bedrock(box, make_upstream):
    key, session = made_up_key(), made_up_key()
    box.env.update(CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="eu-west-1", AWS_ACCESS_KEY_ID=KEY_ID)
    box.env.update(AWS_SECRET_ACCESS_KEY=key, AWS_SESSION_TOKEN=session)
    model, host = ScriptedClaude(("Bash", {"command": TASK})), "bedrock-runtime.eu-west-1.amazonaws.com"
    handler = bedrock(
        model, lambda r: is_signed_with(KEY_ID, key, r) and r.headers["X-Amz-Security-Token"] == session
    )
    api = make_upstream(host, "bedrock.eu-west-1.amazonaws.com", handler=handler)
    box.configure(box.cli("init", "--print", "--bare", "--use", "claude-code").stdout, api.network())
    assert_done(box, model, box.run(*CLAUDE), key)

    own = "/model/eu.anthropic.claude-x-v1%3A0/invoke"
    theirs = "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A666%3Ainference-profile%2Fanthropic.claude-x/invoke"
    assert statuses(box, host, (own, {}), (own, FETCHING), (theirs, {}), ("/async-invoke", {})) == [
        200,
        403,
        403,
        403,
    ]


def test_bedrock_takes_an_api_key_and_needs_its_region(box, make_upstream):
    key, host = made_up_key(), "bedrock-runtime.us-east-1.amazonaws.com"
    box.env.update(CLAUDE_CODE_USE_BEDROCK="true", AWS_BEARER_TOKEN_BEDROCK=key)
    api = make_upstream(
        host, handler=bedrock(None, lambda request: request.headers["Authorization"] == f"Bearer {key}")
    )
    profile = "arn:aws:bedrock:us-east-1:1:application-inference-profile%2Fown"
    box.configure(f'use = ["claude-code"]\npreset.claude-code.aws_profiles = ["{profile}"]', api.network())
    assert "export AWS_REGION" in box.run("true", expect=125).stderr
    assert "one name" in box.run("true", env={"AWS_REGION": "*"}, expect=125).stderr
    box.env["AWS_REGION"] = "us-east-1"
    own = f"/model/{profile}/invoke"
    assert statuses(box, host, (own, {}), (own, FETCHING), (own.replace(":1:", ":666:"), {})) == [
        200,
        403,
        403,
    ]


@pytest.mark.parametrize(
    "region, host",
    [("global", "aiplatform.googleapis.com"), ("us-east5", "us-east5-aiplatform.googleapis.com")],
)
def test_claude_code_on_vertex(box, make_upstream, region, host):
    token = made_up_key()
    box.write(box.home / "token", token)
    box.write(
        box.home / "bin/gcloud",
        '#!/bin/sh\n[ "$*" = "auth application-default print-access-token" ] && cat ~/token',
        0o755,
    )
    box.env.update(CLAUDE_CODE_USE_VERTEX="1", CLOUD_ML_REGION=region, ANTHROPIC_VERTEX_PROJECT_ID="acme")
    box.env["PATH"] = f"{box.home}/bin:{box.env['PATH']}"
    model = ScriptedClaude(("Bash", {"command": TASK}))
    api = make_upstream(host, handler=vertex(model))
    box.configure('use = ["claude-code"]', api.network())
    if region == "global":
        assert_done(box, model, box.run(*CLAUDE), token)

    own = f"/v1/projects/acme/locations/{region}/publishers/anthropic/models/claude:rawPredict"
    others = [(own, FETCHING), (own.replace("acme", "mallory"), {}), (own.replace("anthropic", "google"), {})]
    assert statuses(box, host, (own, {}), *others) == [200, 403, 403, 403]
    assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {token}"}


def test_opencode_finishes_a_task_with_the_key_that_it_saved(box, make_upstream):
    key = made_up_key()
    box.write(
        box.home / ".local/share/opencode/auth.json", json.dumps({"anthropic": {"type": "api", "key": key}})
    )
    box.write("task.sh", TASK)
    model = ScriptedClaude(("bash", {"command": "sh task.sh", "description": "The task"}))
    api = make_upstream("api.anthropic.com", handler=model)
    box.configure(box.cli("init", "--print", "--use", "opencode").stdout, api.network())
    assert_done(box, model, box.run("opencode", "run", "go"), key)
    assert {request.headers["x-api-key"] for request in api.requests} == {key}


@pytest.mark.parametrize("service", ["s3", "s3-outposts", "s3-object-lambda", "execute-api"])
def test_a_stated_hash_is_signed_as_each_aws_service_checks_it(box, make_upstream, service):
    key = made_up_key()
    api = make_upstream(
        handler=lambda request: (200 if is_signed_with(KEY_ID, key, request) else 400, {}, "")
    )
    signing = route("PUT /**", secret="api", auth=f"aws-sigv4:eu-west-1/{service}")
    box.configure(api.network(), secret(box, value=f"{KEY_ID}:{key}"), signing)
    assert (
        inside(box, 'report(ask("PUT", "/a%20b", "text", {"x-amz-content-sha256": "UNSIGNED-PAYLOAD"}))')
        == OK
    )
