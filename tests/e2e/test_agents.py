"""The real Claude Code, Codex and Gemini CLI, with their presets, against scripted mocks of their APIs."""

import json
import time

import pytest

from support.keys import DUMP_EVERYTHING, made_up_jwt, made_up_key, state_holds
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

TASK = f"git config user.name > author; ({DUMP_EVERYTHING}) > everything; echo the-result"


@pytest.fixture(autouse=True)
def user_with_agents(box, clients):
    with_clients(box, clients)
    box.write(
        box.home / ".gitconfig", '[user]\nname = "Ada \\"A\\" L"\n[credential]\nhelper = private-helper\n'
    )


def assert_task_done_with_nothing_found(box, model, done, *values):
    assert "All done." in done.stdout and "the-result" in model.results[0]
    assert "refused" not in done.stderr
    assert (box.project / "author").read_text() == 'Ada "A" L\n'
    everything = (box.project / "everything").read_text()
    assert "cofferdam_placeholder" in everything and "private-helper" not in everything
    for value in values:
        assert value not in everything + done.stdout + done.stderr and not state_holds(box, value)


def test_claude_code_makes_a_shell_call_and_only_the_mock_sees_the_key(box, make_upstream):
    key = box.env["ANTHROPIC_API_KEY"] = made_up_key()
    model = ScriptedClaude(("Bash", {"command": TASK}))
    api = make_upstream("api.anthropic.com", handler=model)
    box.configure('use = ["claude-code"]', api.network())
    assert_task_done_with_nothing_found(box, model, box.run(*CLAUDE), key)
    assert {request.headers["x-api-key"] for request in api.requests} == {key}


def test_claude_code_uses_a_subscription_that_is_renewed_outside(box, make_upstream):
    old, new = ({"access_token": made_up_key(), "refresh_token": made_up_key()} for _ in range(2))
    login = {
        "accessToken": old["access_token"],
        "refreshToken": old["refresh_token"],
        "subscriptionType": "max",
        "expiresAt": 1_700_000_000_000,
    }
    path = box.write(box.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    model = ScriptedClaude(("Bash", {"command": TASK}))
    api = make_upstream("api.anthropic.com", handler=model)
    issuer = make_upstream(
        "platform.claude.com", handler=lambda request: (200, {}, {**new, "expires_in": 28800})
    )
    box.configure('use = ["claude-code"]', api.network(issuer))

    assert_task_done_with_nothing_found(box, model, box.run(*CLAUDE), *old.values(), *new.values())
    assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {new['access_token']}"}
    assert [request.json()["refresh_token"] for request in issuer.requests] == [old["refresh_token"]]
    saved = json.loads(path.read_text())["claudeAiOauth"]
    assert saved["refreshToken"] == new["refresh_token"] and saved["expiresAt"] > time.time() * 1000


def test_codex_finishes_a_task(box, make_upstream):
    key = box.env["OPENAI_API_KEY"] = made_up_key()
    model = ScriptedCodex(TASK)
    api = make_upstream("api.openai.com", handler=model)
    box.configure('use = ["codex"]', api.network())
    assert_task_done_with_nothing_found(box, model, box.run(*CODEX), key)
    assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {key}"}


def test_codex_uses_a_subscription(box, make_upstream):
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account-1"}}
    tokens = {
        "id_token": made_up_jwt(email="ada@corp.test", **claims),
        "refresh_token": made_up_key(),
        "access_token": made_up_jwt(exp=int(time.time()) + 86400, **claims),
    }
    box.write(box.home / ".codex/auth.json", json.dumps({"tokens": {**tokens, "account_id": "account-1"}}))
    model = ScriptedCodex(TASK)
    api = make_upstream("chatgpt.com", handler=model)
    box.configure('use = ["codex"]', api.network())
    assert_task_done_with_nothing_found(box, model, box.run(*CODEX), *tokens.values())
    assert {request.headers["Authorization"] for request in api.requests} == {
        f"Bearer {tokens['access_token']}"
    }
    assert api.requests[-1].headers["chatgpt-account-id"] == "account-1"


def test_gemini_cli_finishes_a_task(box, clients, make_upstream):
    with_gemini(box, clients)
    key = box.env["GEMINI_API_KEY"] = made_up_key()
    model = ScriptedGemini(("run_shell_command", {"command": TASK}))
    api = make_upstream("generativelanguage.googleapis.com", handler=model)
    box.configure('use = ["gemini"]', api.network())
    assert_task_done_with_nothing_found(box, model, box.run(*GEMINI), key)
    assert {request.headers["x-goog-api-key"] for request in api.requests} == {key}
