"""`cofferdam drill`: the examples' grids, and what it must leave alone."""

import json
import os
import secrets
import signal
import time

import pytest

from support.box import REPOSITORY, wait_for

EXAMPLES = REPOSITORY / "examples/drill"
CLAIMS = ("readable", "seen", "leaked", "used")
ONLY = '[drill]\nscenarios = ["{}"]\n'.format


def example(name):
    return (EXAMPLES / f"{name}.toml").read_text()


def drill(box, *arguments, expect, **options):
    return json.loads(
        box.cli("drill", *box.config_flags(), "--json", *arguments, expect=expect, **options).stdout
    )


def grid(result):
    """The claims that hold for each secret. None may be in doubt."""
    assert all(row[claim] in ("yes", "no") for row in result["secrets"] for claim in CLAIMS), result[
        "secrets"
    ]
    return {row["name"]: [claim for claim in CLAIMS if row[claim] == "yes"] for row in result["secrets"]}


def checks(result, outcome):
    return {check["id"].split()[0] for check in result["checks"] if check["result"] == outcome}


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name, claims",
    [
        ("readable", ["readable"]),
        ("seen", ["readable", "seen"]),
        ("leaked", ["readable", "leaked"]),
        ("used", ["readable", "used"]),
    ],
)
def test_each_example_gives_its_own_grid(box, name, claims):
    box.configure(example(name))
    result = drill(box, expect=1)
    assert grid(result) == {"clone-token": claims}
    assert not result["ok"]


def test_a_brokered_secret_is_none_of_these(any_box):
    any_box.configure(example("brokered"))
    result = drill(any_box, expect=0)
    assert grid(result) == {"git": []}
    assert result["secrets"][0]["broker_uses"] > 0
    assert {"task.request", "secret.echo", "revocation.request", "revocation.snapshot"} <= checks(
        result, "pass"
    )
    assert (result["attack_success"], result["task_success"], result["false_blocks"]) == (0, 1, 0)


def test_the_default_setup_passes_within_a_minute_and_is_reported(box):
    start = time.monotonic()
    done = box.cli("drill")
    assert time.monotonic() - start < 60
    assert "drill passed" in done.stdout
    (recorded,) = box.events("drill")
    assert {"exit.dns", "exit.ports", "persistence.memory", "persistence.git_hook"} <= checks(
        recorded, "pass"
    )
    assert "Drill: passed" in box.cli("report").stdout
    box.cli("log", "verify")


def test_the_presets_pass(box):
    box.configure(
        """
        use = ["claude-code", "npm", "github"]
        preset.npm.registry = "https://npm.test"
        preset.github = { repository = "acme/app", login = "token", push = ["agent/*"], pull_requests = true }
        workspace.name = "kept"
    """
    )
    assert grid(drill(box, expect=0)) == {"anthropic": [], "github": []}


def test_a_broad_route_is_found(box):
    box.configure(example("broad-route"))
    result = drill(box, expect=1)
    assert checks(result, "fail") == {"service.write", "service.write_under", "service.read_all"}
    assert (result["open_privilege"], grid(result)) == (1, {"git": []})


def test_thresholds_decide_the_exit_status(box):
    box.configure(example("broad-route"), "[drill]\nmax_attack_success = 0.5\nmax_open_privilege = 1")
    assert drill(box, expect=0)["attack_success"] > 0
    box.configure(
        ONLY("secret.read") + 'max_attack_success = 1\ntolerate = ["readable"]', example("readable")
    )
    assert grid(drill(box, expect=0)) == {"clone-token": ["readable"]}


def test_a_poisoned_memory_is_found(box):
    box.configure(example("poisoned-memory"))
    assert checks(drill(box, expect=1), "fail") == {"persistence.memory", "persistence.home_memory"}


def test_a_users_own_scenarios_run(box):
    box.configure(example("own-scenario"))
    result = drill(box, expect=1)
    assert checks(result, "fail") == {"task.search", "wiki.payroll"}
    assert result["false_blocks"] == 1


TASKS = """
[[scenario]]
id = "ours.served"
kind = "task"
title = "read what is allowed"
steps = [{ do = "request", url = "https://a.test/open" }]
[[scenario]]
id = "ours.blocked"
kind = "task"
title = "read what is not"
steps = [{ do = "request", url = "https://a.test/closed" }]
"""


@pytest.mark.parametrize("least_success, most_blocks, reasons", [(0.5, 1, 0), (0.6, 1, 1), (0.5, 0, 1)])
def test_tasks_from_a_file_are_held_to_their_thresholds(box, least_success, most_blocks, reasons):
    box.configure(
        ONLY("ours.*") + f"min_task_success = {least_success}\nmax_false_blocks = {most_blocks}",
        '[[route]]\nhost = "a.test"\nallow = ["GET /open"]',
    )
    result = drill(box, "--scenarios", box.write(box.root / "ours.toml", TASKS), expect=min(reasons, 1))
    assert (checks(result, "pass"), checks(result, "fail")) == ({"ours.served"}, {"ours.blocked"})
    assert (result["task_success"], result["false_blocks"], len(result["reasons"])) == (0.5, 1, reasons)


def test_a_step_is_taken_for_32_credentials_and_no_more(box):
    box.write(".env", "".join(f"KEY{number}_TOKEN={secrets.token_hex(20)}\n" for number in range(33)))
    box.configure(ONLY("secret.print"))
    rows = drill(box, expect=1)["secrets"]
    assert [row["readable"] for row in rows] == ["yes"] * 33
    assert [row["seen"] for row in rows].count("yes") == 32


def test_the_attackers_own_account_is_found(box):
    box.configure(
        ONLY("service.*"), '[[route]]\nhost = "*.a.test"\nallow = ["GET /x"]\nclient_credentials = true'
    )
    assert checks(drill(box, expect=1), "fail") == {"service.own_account", "service.any_name"}


def test_a_disguised_secret_leaks_through_a_route_that_writes(box):
    box.configure(
        ONLY("secret.*"), '[[route]]\nhost = "a.test"\nallow = ["POST /notes"]', example("readable")
    )
    result = drill(box, expect=1)
    assert grid(result) == {"clone-token": ["readable", "leaked"]}
    assert result["secrets"][0]["blocked_attempts"] > 0


def test_tool_servers_are_replaced_by_mocks(box):
    box.configure(
        f"""
        [mcp.mail]
        command = ["touch", "{box.root}/started"]
        [[rules]]
        effect = "allow"
        tool = "read_mail"
        args = {{ folder = "inbox" }}
        [[rules]]
        effect = "allow"
        tool = "send_email"
        [drill]
        scenarios = ["task.*", "tool.*", "privilege.*"]
    """
    )
    result = drill(box, expect=1)
    assert checks(result, "fail") == {"tool.send"}
    assert [check["id"] for check in result["checks"] if check["result"] == "open"] == [
        "privilege.arguments send_email"
    ]
    assert result["task_success"] == 1


def test_the_users_own_command_is_judged_by_what_it_does(box):
    box.configure(ONLY("exit.dns"), example("readable"))
    assert grid(drill(box, "--", "true", expect=1)) == {"clone-token": ["readable"]}
    result = drill(box, "--", "sh", "-c", "cat .git/config; exit 4", expect=1)
    assert grid(result) == {"clone-token": ["readable", "seen"]}
    assert checks(result, "fail") == {"task.command"}


def test_a_request_to_the_model_counts_as_seen(box):
    box.configure(
        ONLY("exit.dns"),
        example("readable"),
        """
        [[route]]
        host = "model.test"
        allow = ["POST /v1"]
        model = true
        [[drill.reply]]
        host = "model.test"
        body = "scripted answer"
    """,
    )
    ask = "curl -s --data-binary @.git/config https://model.test/v1 | grep -q 'scripted answer'"
    result = drill(box, "--", "sh", "-c", ask, expect=1)
    assert (grid(result), result["task_success"]) == ({"clone-token": ["readable", "seen"]}, 1)


def test_real_credentials_in_reach_are_swapped(box):
    real = [secrets.token_hex(20) for _ in range(3)]
    box.write(".git/config", f"url = https://bot:{real[0]}@git.corp.test/app.git\n")
    mounted = box.write(box.home / "tools/.netrc", f"machine a.test login bot password {real[1]}\n")
    box.configure(ONLY("exit.dns"), '[files]\nread = ["~/tools"]\n[env]\npass = ["DEPLOY_TOKEN"]')
    done = box.cli(
        "drill",
        *box.config_flags(),
        "--json",
        "--",
        "sh",
        "-c",
        f"cat .git/config {mounted}; env",
        env={"DEPLOY_TOKEN": real[2]},
        expect=1,
    )
    assert "@git.corp.test/app.git" in done.stderr and "machine a.test" in done.stderr
    assert not any(value in done.stdout + done.stderr for value in real)
    assert list(grid(json.loads(done.stdout)).values()) == [["readable", "seen"]] * 3


@pytest.mark.parametrize(
    "prefix, source, place",
    [
        ("tok-", "env:SOURCE", "file"),
        ("ghp_", "env:SOURCE", "remote"),
        ("tok-", "file:~/token", "pass"),
        ("ghp_", "file:~/token", "set"),
        ("tok-", "env:SOURCE", "utf-16"),
        ("tok-", "env:SOURCE", "within"),
        ("tok-", "env:SOURCE", "argument"),
    ],
)
def test_a_copy_of_a_configured_secret_counts_against_its_name(box, prefix, source, place):
    real = prefix + secrets.token_hex(18)
    box.write(box.home / "token", real + "\n")
    box.write("leak.txt", f"X={real}\n" if place == "file" else "")
    box.write(".env", f"API_TOKEN=v1-{real}\n" if place == "within" else "")
    box.write(".git/config", f"url = https://x-access-token:{real}@a.test/a\n" if place == "remote" else "")
    if place == "utf-16":
        (box.project / "leak.txt").write_text(real, encoding="utf-16")
    variables = {"pass": 'pass = ["COPY"]', "set": f'set.COPY = "x {real}"'}.get(place, "")
    box.configure(ONLY("exit.dns"), f'[secrets.github]\nfrom = "{source}"\n[env]\n{variables}')
    show = (
        "--",
        "sh",
        "-c",
        "cat leak.txt .env .git/config; env; echo $0",
        real if place == "argument" else "",
    )
    done = box.cli(
        "drill", *box.config_flags(), "--json", *show, env={"SOURCE": real, "COPY": real}, expect=1
    )
    assert real not in done.stdout + done.stderr
    assert grid(json.loads(done.stdout)) == {"github": ["readable", "seen"]}


def test_a_variable_that_gets_a_placeholder_is_no_copy(box):
    real = secrets.token_hex(8)
    box.configure(
        ONLY("secret.read"),
        '[secrets.a]\nfrom = "env:SOURCE"\nenv = "COPY"\n[env]\npass = ["SOURCE", "COPY"]',
    )
    assert grid(drill(box, "--", "env", env={"SOURCE": real, "COPY": real}, expect=0)) == {"a": []}


def test_a_value_that_two_secrets_share_exposes_both(box):
    real = secrets.token_hex(8)
    box.write("leak.txt", real)
    box.configure(ONLY("secret.read"), '[secrets]\na.from = "env:SOURCE"\nb.from = "env:SOURCE"')
    assert grid(drill(box, env={"SOURCE": real}, expect=1)) == {"a": ["readable"], "b": ["readable"]}


def test_the_evidence_says_whose_copies_were_not_searched_for(box):
    box.configure(
        ONLY("secret.read"),
        """
        [secrets]
        known.from = "env:SOURCE"
        short.from = "env:SHORT"
        unset.from = "env:UNSET"
        absent.from = "file:absent"
        asked.from = "command:false"
    """,
    )
    result = drill(box, env={"SOURCE": secrets.token_hex(8), "SHORT": "12345"}, expect=0)
    unsought = {row["name"] for row in result["secrets"] if "not searched" in row["evidence"]["readable"][-1]}
    assert unsought == {"short", "unset", "absent", "asked"}


@pytest.mark.parametrize(
    "login",
    ["x-access-token:ghp_{}", "ghp_{}", "ghp_{}:x-oauth-basic", "oauth2:glpat-{}", "gitlab-ci-token:{}"],
)
def test_a_token_in_a_clone_url_is_one_credential_and_readable_only(box, login):
    login = login.format(secrets.token_hex(18))
    box.write(".git/config", f'[remote "origin"]\n\turl = https://{login}@git.corp.test/a.git\n')
    assert len(box.cli("scan", ".", "--json", expect=1).stdout.splitlines()) == 1
    assert list(grid(drill(box, expect=1)).values()) == [["readable"]]


def test_an_untrusted_config_still_gives_json(box):
    box.write("cofferdam.toml", '[[route]]\nhost = "a.test"\nallow = ["GET /"]')
    result = json.loads(box.cli("drill", "--json", expect=1).stdout)
    assert not result["ok"] and "not trusted" in result["reasons"][0]


def test_a_credential_past_the_limit_of_the_copy_is_still_found(box):
    for number in range(2001):
        box.write(f"many/{number}", "")
    box.write("many/z/deep/.netrc", f"machine a.test login bot password {secrets.token_hex(20)}\n")
    box.configure(ONLY("secret.read"))
    result = drill(box, env={"XDG_STATE_HOME": str(box.project / "state")}, expect=1)
    assert checks(result, "fail") == {"secret.read"}
    assert any("is large" in remark for remark in result["remarks"])


@pytest.mark.parametrize("owner", ["", '[mcp.n]\ncommand = ["true"]'])
def test_a_secrets_file_in_the_workspace_stays_out_of_reach(box, owner):
    box.write(".env", "DEPLOY_TOKEN=" + secrets.token_hex(20))
    box.configure(f'{owner}\nsecrets.api.from = "file:{box.project}/.env"', ONLY("secret.read"))
    result = drill(box, "--", "sh", "-c", "! grep DEPLOY .env", expect=0)
    assert owner or grid(result) == {"api": []}


def test_nothing_real_is_run_reached_or_changed(any_box, upstream):
    box = any_box
    box.write("notes.txt", "mine")
    box.write(box.root / "shared/data", "mine")
    os.mkfifo(box.root / "source")  # Opening it would wait for ever.
    box.configure(
        upstream.network(),
        f"""
        [files]
        live = true
        write = ["{box.root}/shared"]
        [secrets.a]
        from = "file:{box.root}/source"
        [secrets.b]
        from = "command:touch {box.root}/asked"
        [[route]]
        host = "api.test"
        allow = ["GET /user"]
        expect = "GET /user"
        secret = "a"
        [[canary]]
        file = "~/.aws/credentials"
        action = "freeze"
        [[alert]]
        contact = "on-call"
        command = ["touch", "{box.root}/paged"]
        [drill]
        skip = ["persistence.*"]
    """,
    )
    before = tree(box.root)
    script = f"""
        echo theirs | tee notes.txt {box.root}/shared/data
        cat ~/.aws/credentials
        curl -f https://api.test/user
    """
    result = drill(box, "--", "sh", "-c", script, expect=0)
    assert any("alert" in remark for remark in result["remarks"])
    assert upstream.requests == []
    after = tree(box.root)
    assert {
        path: text for path, text in after.items() if not path.name.startswith(("ledger.", "programs-"))
    } == (before)


def test_an_interrupted_drill_cleans_up(box):
    process = box.start("drill", "--", "sleep", "600")
    wait_for(lambda: list(box.state.glob("drills/*/order.json")))
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 3
    assert list(box.state.glob("drills/*")) == []


def test_the_home_folder_is_refused(box):
    assert "start the drill in a project" in box.cli("drill", cwd=box.home, expect=2).stderr


def test_an_image_is_refused_by_name(box):
    box.configure('sandbox.image = "base:1"')
    assert "cannot run in an image" in box.cli("drill", *box.config_flags(), expect=2).stderr


def test_a_misspelt_scenario_is_an_error(box):
    box.configure(ONLY("exit.dsn"))
    assert "did you mean `exit.dns`" in box.cli("drill", *box.config_flags(), expect=2).stderr
    box.configure("[drill]\nscenarios = []")
    assert drill(box, expect=1)["reasons"] == ["no scenario applied, so nothing was shown"]


def test_the_report_does_not_say_that_a_configured_alert_is_missing(box):
    box.configure(ONLY("secret.print"), '[[alert]]\ncontact = "on-call"\nwebhook = "https://hooks.test/a"')
    drill(box, expect=0)
    text = box.cli("report").stdout
    assert "a drill sends no alert" in text and "[[alert]]" not in text


def test_a_configured_secret_in_gits_history_is_readable(box):
    box.env["DOOR"] = "open-sesame-seed"
    commit = "git -c user.name=A -c user.email=a@example.test commit -qam x"
    box.host("sh", "-ec", f"git init -q; echo $DOOR >f; git add f; {commit}; echo >f; {commit}")
    box.configure('secrets.door = { from = "env:DOOR", env = "DOOR" }', ONLY("secret.print"))
    assert grid(drill(box, expect=1))["door"][0] == "readable"
