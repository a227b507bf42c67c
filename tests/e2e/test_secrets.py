"""A secret's value stays outside: placeholders, hidden sources, refresh and revocation."""

import json
import os
import time
import urllib.parse

import pytest

from support.box import json_lines, wait_for
from support.keys import DUMP_EVERYTHING, made_up_key, state_holds

ROUTE = '[[route]]\nhost = "api.test"\nallow = ["GET /user"]\nsecret = "api"'
FROM_VARIABLE = '[secrets.api]\nfrom = "env:API_TOKEN"\nenv = "INSIDE_TOKEN"'

# Makes a request for each line of its input, on one connection while that lasts, and prints the status.
CALLER = """
import http.client, sys
connection = http.client.HTTPSConnection("api.test")
for line in sys.stdin:
    try:
        connection.request("GET", "/user")
        reply = connection.getresponse()
        reply.read()
        print(reply.status, flush=True)
    except OSError:
        connection.close()
        print(0, flush=True)
"""


def call(run):
    run.stdin.write("\n")
    run.stdin.flush()
    return int(run.stdout.readline() or pytest.fail(run.stderr.read()))


def last_key(upstream):
    return upstream.requests[-1].headers["Authorization"].removeprefix("Bearer ")


@pytest.fixture
def key(box):
    box.env["API_TOKEN"] = made_up_key()
    return box.env["API_TOKEN"]


def test_inside_is_a_placeholder_that_differs_in_each_run_and_is_no_finding(box, key):
    box.configure(FROM_VARIABLE, 'prefix = "ghp_"\nfile = "~/.config/token"')
    first = box.sh(
        'echo "$INSIDE_TOKEN"; cat ~/.config/token; echo "API_TOKEN=$INSIDE_TOKEN" > .env'
    ).stdout.split()
    assert first[0] == first[1] and first[0].startswith("ghp_")
    box.cli("scan", ".env")
    everything = box.sh(DUMP_EVERYTHING).stdout
    assert "INSIDE_TOKEN=ghp_" in everything and f"INSIDE_TOKEN={first[0]}" not in everything
    assert key not in everything and not state_holds(box, key)


def test_a_kept_home_gets_the_placeholder_of_each_run(box, key):
    box.configure(FROM_VARIABLE, 'file = "~/.config/token"')
    show = 'echo "$INSIDE_TOKEN"; cat ~/.config/token'
    first, second = (box.sh(show, flags=["--name", "kept"]).stdout.split() for _ in range(2))
    assert first[1] == first[0] != second[0] == second[1]


@pytest.mark.parametrize("shown", ["{home}/.config", "/etc/ssl/certs"])
def test_a_file_of_the_run_that_cannot_be_placed_stops_it(box, key, shown):
    (box.home / ".config").mkdir(exist_ok=True)
    read = f'[files]\nread = ["{shown.format(home=box.home)}"]'
    box.configure(FROM_VARIABLE, 'file = "~/.config/token"', ROUTE, read)
    done = box.run("echo", "started", expect=125)
    assert "in a folder of the host's" in done.stderr and done.stdout == ""


def test_a_missing_value_stops_the_run_and_is_named(box):
    box.configure(FROM_VARIABLE)
    assert "`api` from env:API_TOKEN: it is not set" in box.run("true", expect=125).stderr


def test_a_source_variable_that_is_passed_holds_the_placeholder(box, key):
    box.configure('[env]\npass = ["API_TOKEN"]', FROM_VARIABLE)
    done = box.sh('echo "$API_TOKEN"')
    assert done.stdout.strip().endswith("cofferdam_placeholder")
    assert "take it out of [env]" in done.stderr


def test_a_value_in_another_variable_or_an_argument_stops_the_run(box, key):
    box.configure('[env]\npass = ["URL"]', FROM_VARIABLE)
    by_variable = box.run("true", env={"URL": f"https://x:{key}@api.test"}, expect=125)
    by_argument = box.run("echo", key, expect=125)
    box.run("echo", key, cwd=box.home, expect=125)
    assert "the variable URL holds" in by_variable.stderr and "an argument" in by_argument.stderr
    assert key not in by_variable.stderr + by_argument.stderr + by_argument.stdout
    assert not state_holds(box, key)


@pytest.mark.parametrize("source", ["file:{}", "command:cat {}"])
def test_a_source_file_is_hidden_in_the_project_and_in_a_mount(box, source):
    key = made_up_key()
    for path in (box.write("token", key), box.write(box.home / "keys/token", key)):
        box.configure(
            '[files]\nread = ["~/keys"]' * (path.parent != box.project),
            f'[secrets.api]\nfrom = "{source.format(path)}"',
        )
        done = box.sh(f"ls {path.parent}; cat {path}; true")
        assert "token" in done.stdout and key not in done.stdout and "hidden inside" in done.stderr
        assert path.read_text() == key
        path.unlink()


def test_a_hidden_file_of_a_staged_project_stays_hidden_when_it_is_replaced(box):
    box.configure(f'[secrets.api]\nfrom = "file:{box.write("token", made_up_key())}"')
    run = box.start_run("sh", "-c", "echo up; read line; cat token; echo done")
    run.stdout.readline()
    os.replace(box.write(box.home / "new", new_key := made_up_key()), box.project / "token")
    wait_for(lambda: box.events("secret.refreshed"), "the new value")
    assert run.communicate("\n", timeout=60)[0] == "done\n"
    assert (box.project / "token").read_text() == new_key


def test_replacing_a_hidden_file_in_a_bound_folder_ends_the_run(box):
    path = box.write(box.home / "keys/token", made_up_key())
    box.configure(f'[files]\nread = ["~/keys"]\n[secrets.api]\nfrom = "file:{path}"')
    run = box.start_run("sh", "-c", "echo up; read line")
    run.stdout.readline()
    os.replace(box.write(box.home / "new", made_up_key()), path)
    assert run.wait(60) != 0 and "was replaced" in run.stderr.read()


def test_revoking_reaches_an_open_connection_and_lasts_until_the_value_changes(box, upstream, key):
    box.configure(upstream.network(), FROM_VARIABLE, ROUTE)
    run = box.start_run("python3", "-c", CALLER)
    assert call(run) == 200 and last_key(upstream) == key
    assert "1 live run" in box.cli("secret", "revoke", "api", env={"API_TOKEN": ""}).stdout
    assert call(run) != 200 and call(run) == 403
    assert box.events("secret.revoked")
    assert [(s["name"], s["revoked"]) for s in json_lines(box.cli("secret", "list", "--json").stdout)] == [
        ("api", True)
    ]

    later = box.run("python3", "-c", CALLER, input="\n")
    assert later.stdout == "403\n" and "is revoked" in later.stderr and len(upstream.requests) == 1
    assert box.run("python3", "-c", CALLER, input="\n", env={"API_TOKEN": made_up_key()}).stdout == "200\n"
    box.cli("secret", "restore", "api")
    assert call(run) == 200 and not state_holds(box, key)


def test_the_first_request_after_a_revocation_is_refused_in_every_live_run(box, upstream, key):
    box.configure(upstream.network(), FROM_VARIABLE, ROUTE)
    caller = "while read line; do curl -so /dev/null -w '%{http_code}\\n' https://api.test/user; done"
    runs = [box.start_run("sh", "-c", caller) for _ in range(3)]
    assert [call(run) for run in runs] == [200] * 3
    assert "3 live runs" in box.cli("secret", "revoke", "api").stdout
    assert [call(run) for run in runs] == [403] * 3
    assert len(upstream.requests) == 3


def test_a_secret_can_be_revoked_before_any_run_and_a_misspelt_one_cannot(box, upstream, key):
    box.configure(upstream.network(), FROM_VARIABLE, ROUTE)
    box.cli("secret", "revoke", "api", *box.config_flags())
    assert box.run("python3", "-c", CALLER, input="\n").stdout == "403\n"
    assert "did you mean `api`" in box.cli("secret", "revoke", "apj", expect=2).stderr


def test_a_new_value_in_a_file_reaches_a_live_run(box, upstream):
    path = box.write(box.home / "token", made_up_key() + "\n")
    box.configure(upstream.network(), f'[secrets.api]\nfrom = "file:{path}"', ROUTE)
    run = box.start_run("python3", "-c", CALLER)
    assert call(run) == 200
    box.cli("secret", "revoke", "api")
    path.write_text(new_key := made_up_key())
    wait_for(lambda: call(run) == 200, "the new value")
    assert last_key(upstream) == new_key


class Issuer:
    """An OAuth server whose refresh tokens are good for one use, and the file that holds its login."""

    def __init__(self, box, make_upstream, expires_in):
        self.access, self.refresh = made_up_key(), made_up_key()
        self.server = make_upstream("auth.test", handler=self.renew)
        login = {
            "theme": "dark",
            "t": {"access": self.access, "refresh": self.refresh, "until": time.time() + expires_in},
        }
        self.path = box.write(box.home / "login/tokens.json", json.dumps(login))
        self.config = f"""
            [secrets.api]
            from = "file:{self.path}"
            field = "t.access"
            expires_field = "t.until"
            oauth.token_url = "https://auth.test/token"
            oauth.client_id = "app"
            oauth.refresh_field = "t.refresh"
        """

    def renew(self, request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        if form != {"grant_type": "refresh_token", "refresh_token": self.refresh, "client_id": "app"}:
            return 400, {}, {"error": "invalid_grant", "error_description": str(form)}
        self.access, self.refresh = made_up_key(), made_up_key()
        return 200, {}, {"access_token": self.access, "refresh_token": self.refresh, "expires_in": 3600}


@pytest.mark.parametrize("expires_in", [-10, 303], ids=["at the start", "during the runs"])
def test_runs_that_share_a_login_renew_it_once_and_write_it_back(box, upstream, make_upstream, expires_in):
    issuer = Issuer(box, make_upstream, expires_in)
    first_key = issuer.access
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    for run in [box.start_run("python3", "-c", CALLER) for _ in range(3)]:
        wait_for(
            lambda: call(run) == 200 and last_key(upstream) == issuer.access != first_key, "the new token"
        )
    saved = json.loads(issuer.path.read_text())
    assert len(issuer.server.requests) == 1
    assert (saved["theme"], saved["t"]["access"], saved["t"]["refresh"]) == (
        "dark",
        issuer.access,
        issuer.refresh,
    )
    assert saved["t"]["until"] > time.time() + 3000
    assert not any(state_holds(box, value) for value in (first_key, issuer.access, issuer.refresh))


def test_a_failed_renewal_changes_nothing_and_repeats_no_token(box, upstream, make_upstream):
    issuer = Issuer(box, make_upstream, -10)
    before, spent = issuer.path.read_text(), issuer.refresh
    issuer.refresh = made_up_key()
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    errors = box.run("true", expect=125).stderr
    assert "invalid_grant" in errors and "log in again" in errors and spent not in errors
    assert issuer.path.read_text() == before


@pytest.mark.parametrize(
    "status, pause, asked, words",
    [
        (429, 0, 3, "rate limit"),
        (429, 120, 1, "in 120 s"),
        (503, 0, 3, "out of service"),
        (502, 0, 1, "out of service"),
    ],
)
def test_a_busy_issuer_is_not_taken_for_a_bad_login(
    box, upstream, make_upstream, status, pause, asked, words
):
    issuer = Issuer(box, make_upstream, -10)
    issuer.server.handler = lambda request: (status, {"Retry-After": pause}, {"error": "slow_down"})
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    errors = box.run("true", expect=125).stderr
    assert words in errors and "log in again" not in errors and len(issuer.server.requests) == asked


def test_a_long_pause_is_kept_while_the_old_token_runs_out(box, upstream, make_upstream):
    issuer = Issuer(box, make_upstream, 5)
    issuer.server.handler = lambda request: (429, {"Retry-After": 120}, {})
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    box.run("sleep", "4", expect=None)
    assert len(issuer.server.requests) == 1


def test_a_renewal_waits_as_long_as_it_is_told_and_then_succeeds(box, upstream, make_upstream):
    issuer, moments = Issuer(box, make_upstream, -10), []

    def limit_once(request):
        moments.append(time.monotonic())
        return issuer.renew(request) if moments[1:] else (429, {"Retry-After": 2}, {})

    issuer.server.handler = limit_once
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    assert box.run("python3", "-c", CALLER, input="\n").stdout == "200\n"
    assert moments[1] - moments[0] >= 2 and last_key(upstream) == issuer.access


def test_a_renewed_login_that_cannot_be_written_back_is_rescued(box, upstream, make_upstream):
    issuer = Issuer(box, make_upstream, -10)

    def renew_and_block_the_file(request):
        issuer.path.unlink()
        issuer.path.mkdir()
        return issuer.renew(request)

    issuer.server.handler = renew_and_block_the_file
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    errors = box.run("true", expect=125).stderr
    [rescued] = box.state.rglob("*.rescued.json")
    assert f"{rescued}: move it into place" in errors and rescued.stat().st_mode & 0o077 == 0
    assert issuer.access not in errors and issuer.refresh not in errors
    saved = json.loads(rescued.read_text())
    assert (saved["theme"], saved["t"]["refresh"]) == ("dark", issuer.refresh)

    issuer.path.rmdir()
    rescued.rename(issuer.path)
    assert box.run("python3", "-c", CALLER, input="\n").stdout == "200\n"
    assert last_key(upstream) == issuer.access and len(issuer.server.requests) == 1


def test_a_revoked_login_is_not_renewed(box, upstream, make_upstream):
    issuer = Issuer(box, make_upstream, -10)
    box.configure(upstream.network(issuer.server), issuer.config, ROUTE)
    box.cli("secret", "revoke", "api", *box.config_flags())
    assert box.run("python3", "-c", CALLER, input="\n").stdout == "403\n"
    assert not issuer.server.requests


def test_a_login_cannot_be_mounted_or_copied_inside(box, upstream, make_upstream):
    issuer = Issuer(box, make_upstream, 3600)
    box.configure('[files]\nread = ["~/login"]', issuer.config)
    assert "cannot be hidden" in box.run("true", expect=125).stderr
    box.configure(issuer.config, 'file = "~/login.json"\nlogin = { refresh = "{source:t.refresh}" }')
    assert "would hold the value" in box.run("true", expect=125).stderr
