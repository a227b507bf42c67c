"""A secret at its issuer: revoking it there, its scopes, and the issuer's own log."""

import base64
import hashlib
import json
import time

import pytest

from support.box import json_lines
from support.credentials import github_token, jwt


@pytest.fixture
def issuer(box, make_upstream):
    """As GitHub does, it answers 401 to a token that is not valid, and states a valid one's scopes."""
    token = box.env["REAL"] = github_token()

    def answer(request):
        if request.path == "/revoke":
            server.valid.discard(request.body.decode())
            return 202, {}, ""
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in server.valid:
            return 401, {}, {"message": "Bad credentials"}
        server.log.append({"time": time.time(), "method": request.method, "path": request.path})
        return 200, {"X-OAuth-Scopes": "repo, gist, delete_repo, admin:org"}, {}

    server = make_upstream("api.test", handler=answer)
    server.token, server.valid, server.log = token, {token}, []
    server.revoke = f"curl -sf --cacert {server.authority.path} --data-binary @- {server.url}/revoke"
    return server


def configure(box, issuer, secret="", route='allow = ["GET /user"]'):
    box.configure(
        issuer.network(),
        f'[secrets.api]\nfrom = "env:REAL"\nenv = "TOKEN"\n{secret}',
        f'[[route]]\nhost = "api.test"\nsecret = "api"\n{route}',
    )


def revoke(box, issuer, command, *flags, expect):
    configure(box, issuer, f'revoke = "{command}"\ncheck = "https://api.test/user"')
    done = box.cli("secret", "revoke", "api", *box.config_flags(), "--json", *flags, expect=expect)
    assert issuer.token not in done.stdout + done.stderr + box.cli("log", "--all").stdout
    return json.loads(done.stdout)["issuer"]


def test_a_revocation_is_confirmed_by_a_refused_request(box, issuer):
    assert revoke(box, issuer, issuer.revoke, "--local", expect=0) is None and issuer.valid
    assert revoke(box, issuer, issuer.revoke, expect=0)["confirmed"] and not issuer.valid
    assert "at its issuer, confirmed" in box.cli("trace", "api").stdout


def test_a_command_that_revokes_nothing_is_not_believed(box, issuer):
    assert "200 after" in revoke(box, issuer, "true", expect=3)["evidence"]
    assert "exited with 1" in revoke(box, issuer, "cat >&2; false", expect=3)["evidence"]


def test_a_check_that_always_refuses_confirms_nothing(box, issuer):
    issuer.valid.clear()
    assert "401 before" in revoke(box, issuer, "true", expect=3)["evidence"]


def test_an_untrusted_config_runs_no_revoke_command(box, issuer):
    configure(box, issuer, f'revoke = "touch {box.root}/ran"\ncheck = "https://api.test/user"')
    box.write("cofferdam.toml", box.config.read_text())
    box.cli("secret", "revoke", "api")
    assert not (box.root / "ran").exists()


@pytest.mark.parametrize(
    "secret, allow, unneeded",
    [
        ("", '"GET /**"', "admin:org, delete_repo, gist;"),
        ("", '"GET /user", "POST /gists", "DELETE /repos/a/b/issues/*/lock"', "admin:org, delete_repo;"),
        ("", '"GET|POST|DELETE /**"', None),
        ('scopes = ["gist", "delete_repo", "admin:org"]', '"GET /user"', "need: repo;"),
    ],
)
def test_the_gate_warns_of_scopes_that_no_route_needs(box, issuer, secret, allow, unneeded):
    configure(box, issuer, secret, f'allow = [{allow}]\nexpect = ["GET /user"]')
    warnings = [warning for warning in box.check()["warnings"] if "scopes" in warning]
    assert [unneeded in warning for warning in warnings] == ([True] if unneeded else [])


def test_a_token_may_state_its_own_scopes(box, issuer):
    configure(box, issuer)
    warnings = box.check(env={"REAL": jwt(scope="files.read files.write")})["warnings"]
    assert any("need: files.write;" in warning for warning in warnings)


def test_the_issuers_log_shows_the_calls_that_did_not_pass_the_broker(box, issuer):
    def weigh(entries, secret="api", **options):
        box.write("log", "\ufeff" + "".join(json.dumps(entry) + "\r\n" for entry in entries))
        return json_lines(box.cli("trace", secret, "--issuer-log", "log", "--json", **options).stdout)[-1]

    configure(box, issuer)
    box.sh("for n in 1 2 3; do curl -sf https://api.test/user; done")
    ours = list(issuer.log)
    assert (weigh(ours)["used"], weigh(ours)["by_broker"]) == ("no", 3)
    assert weigh([])["used"] == "not_observable"
    assert weigh([{**entry, "method": "get"} for entry in ours])["used"] == "no"
    assert weigh([*ours, {**ours[0], "secret": "other"}])["used"] == "no"
    for stranger in ({}, {"path": "/keys"}, {"time": time.time() + 3600}):
        found = weigh([*ours[: 2 if stranger else 3], {**ours[0], **stranger}])
        assert (found["used"], len(found["outside"])) == ("yes", 1)

    hashed = base64.b64encode(hashlib.sha256(issuer.token.encode()).digest()).decode()
    entry = {"@timestamp": int(time.time() * 1000) + 10**7, "action": "repo.destroy"}
    entries = [{**entry, "hashed_token": hashed}, {**entry, "hashed_token": "A" * 43 + "="}, entry]
    assert [call["line"] for call in weigh(entries, "-", input=issuer.token)["outside"]] == [1]
    assert "log:1: this log names tokens" in box.cli("trace", "api", "--issuer-log", "log", expect=2).stderr
