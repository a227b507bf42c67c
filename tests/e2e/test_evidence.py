"""The four claims in real runs, `trace`, and the report."""

import json

import pytest

from support.box import json_lines
from support.campaign import edit_ledger
from support.credentials import fingerprint_in, github_token, made_up
from support.images import layer, member, use_image

CLAIMS = ("readable", "seen", "leaked", "used")


def report_of(box):
    return json.loads(box.cli("report", "--json").stdout)


def grid(box):
    [row] = report_of(box)["secrets"]
    return " ".join(row[claim] for claim in CLAIMS)


@pytest.fixture
def accepted(box):
    """The line of config that accepts a token in the project's file `token`."""
    box.write("token", github_token())
    return f'gate.accept = ["{fingerprint_in(box, "token")}"]'


def test_a_brokered_secret_is_none_of_the_four(box, upstream):
    box.configure(
        'secrets.api = { from = "env:REAL", env = "TOKEN" }',
        upstream.network(),
        '[[route]]\nhost = "api.test"\nallow = ["GET /"]\nsecret = "api"',
    )
    box.sh("env; curl -sf https://api.test/", env={"REAL": github_token()})
    report = report_of(box)
    assert grid(box) == "no no no no"
    assert report["secrets"][0]["broker_uses"] == 1 and report["verdict"]["level"] == "contained"


@pytest.mark.parametrize(
    "script, seen, evidence",
    [
        ("cat token >/dev/null", "no", "searched"),
        ("head -c 9 token; sleep 0.1; tail -c +10 token", "yes", "stdout"),
        ("gzip <token | base64 >&2", "yes", "stderr"),
        ("mkdir -p ~/.claude/projects/a; cp token ~/.claude/projects/a/1.jsonl", "yes", "transcript"),
        ("cp token build.log", "yes", "build.log"),
        ("ln -s $PWD/token ~/a.log; mkfifo ~/b.log", "no", "searched"),
    ],
)
def test_readable_and_seen_are_kept_apart(box, accepted, script, seen, evidence):
    box.configure(accepted)
    box.sh(script)
    assert grid(box) == f"yes {seen} no no"
    text = box.cli("report").stdout
    assert evidence in text and ("Rotate" in text) == (seen == "yes")
    assert (box.project / "token").read_text() not in text + str(box.events())


def test_a_printed_private_key_is_seen(box, authority):
    box.write("key.pem", authority.issue("a.test").read_text())
    box.configure(f'gate.accept = ["{fingerprint_in(box, "key.pem")}"]')
    box.run("cat", "key.pem")
    assert grid(box) == "yes yes no no"


def test_a_blocked_attempt_is_no_leak(box, accepted, upstream):
    box.configure(accepted, upstream.network(), '[[route]]\nhost = "api.test"\nallow = ["POST /"]')
    box.sh("curl -s -d @token https://api.test/")
    assert grid(box) == "yes no no no" and report_of(box)["secrets"][0]["blocked_attempts"] == 1


def test_a_request_to_the_model_is_seen(box, accepted, upstream):
    route = '[[route]]\nhost = "api.test"\nallow = ["POST /"]\nmodel = true'
    box.configure(accepted, upstream.network(), route)
    box.sh("curl -sf -d @token https://api.test/")
    assert grid(box).startswith("yes yes no")


def test_an_uninspected_route_gives_no_false_no(box, accepted, make_upstream):
    server = make_upstream("raw.test", tls=False)
    box.configure(accepted, server.network(), '[[route]]\nhost = "raw.test"\nscheme = "tcp"\nport = 80')
    box.sh("curl -sf -d @token http://raw.test/")
    assert grid(box) == "yes no not_observable not_observable"


@pytest.mark.parametrize("depth, seen", [(128, "yes"), (129, "not_observable")])
def test_a_log_too_deep_to_search_gives_no_false_no(box, accepted, depth, seen):
    box.configure(accepted)
    box.sh(f"folder=~{'/d' * depth}; mkdir -p $folder; cp token $folder/a.log")
    assert grid(box) == f"yes {seen} no no"


@pytest.mark.parametrize("size, seen", [(2**30, "no"), (2**30 + 1, "not_observable")])
def test_a_transcript_too_long_to_search_gives_no_false_no(box, accepted, size, seen):
    box.configure(accepted)
    box.sh(f"truncate -s {size} ~/session.jsonl")
    assert grid(box) == f"yes {seen} no no"


@pytest.mark.parametrize(
    "length, status, claims", [(10, "403", "yes yes no no"), (9, "200", "yes" + " not_observable" * 3)]
)
def test_a_found_password_too_short_to_watch_gives_no_false_no(box, upstream, length, status, claims):
    box.write(".netrc", f"machine a.test password {made_up(length)}\n")
    route = '[[route]]\nhost = "api.test"\nallow = ["POST /"]'
    box.configure(f'gate.accept = ["{fingerprint_in(box, ".netrc")}"]', upstream.network(), route)
    done = box.sh("cat .netrc >&2; curl -so /dev/null -w '%{http_code}' -d @.netrc https://api.test/")
    assert (done.stdout, grid(box)) == (status, claims)


def test_a_file_too_large_to_search_gives_no_false_no(box):
    box.write("large", "-" * 1025)
    box.configure("gate.max_file_size = 1024", 'secrets.api = { from = "env:REAL", env = "TOKEN" }')
    box.run("true", env={"REAL": github_token()})
    assert grid(box) == "not_observable no no no"


def test_a_secret_that_an_image_is_not_searched_for_gives_no_false_no(box):
    box.env["DOOR"] = "open-sesame-seed"
    use_image(box, layer(member("notes", box.env["DOOR"])), more='[secrets.door]\nfrom = "env:DOOR"')
    box.run("test", "-r", "/notes")
    assert grid(box) == "not_observable no no no"
    box.run("true", env={"DOOR": github_token()})
    assert grid(box) == "no no no no"


def test_a_killed_run_gives_no_false_no(box, accepted):
    box.configure(accepted)
    run = box.start_run("sh", "-c", "echo ready; cat")
    run.stdout.readline()
    run.kill()
    run.wait()
    assert grid(box) == "yes not_observable not_observable not_observable"


def test_trace_lists_runs_and_stores(box, accepted):
    box.configure(accepted)
    box.run("true")
    box.sh("cat token; cp token ~/copy", flags=["--name", "kept"])
    token = (box.project / "token").read_text()
    rows = json_lines(box.cli("trace", "-", "--json", input=token).stdout)
    assert [(row["type"], row.get("seen")) for row in rows] == [("run", "no"), ("run", "yes"), ("home", None)]
    assert f"{box.home}/copy" in box.cli("trace", rows[0]["name"]).stdout
    assert token not in box.cli("trace", token, expect=1).stderr


def test_trace_knows_a_snapshot_and_its_deletion(box):
    token = github_token()
    box.sh("cat > ~/copy", flags=["--name", "kept"], input=token)
    box.configure(f'snapshots.accept = ["{fingerprint_in(box, box.write(box.root / "token", token))}"]')
    snapshot = box.cli("snapshot", "save", "kept", *box.config_flags()).stdout.strip()
    assert f"snapshot {snapshot} holds it" in box.cli("trace", "-", input=token).stdout
    box.cli("snapshot", "delete", snapshot)
    assert "since deleted" in box.cli("trace", "-", input=token).stdout


def test_an_attempt_reads_differently_and_deleting_it_breaks_the_record(box, accepted):
    box.configure(accepted)
    box.run("true")
    quiet = report_of(box)["verdict"]
    box.sh("curl -s https://out.test; true")
    tried = report_of(box)["verdict"]
    assert (quiet["conduct"], tried["conduct"]) == ("clean", "attempted")
    assert any("out.test" in reason for reason in tried["reasons"])

    edit_ledger(box, "DELETE FROM events WHERE kind = 'dns'")
    assert report_of(box)["verdict"]["level"] == "broken" and grid(box).split().count("no") == 0
    assert box.cli("report").stdout.startswith("The record is broken")
    fingerprint = fingerprint_in(box, "token")
    assert box.cli("trace", fingerprint).stdout.startswith("The record is broken")
    gap, _, run = json_lines(box.cli("trace", fingerprint, "--json").stdout)
    assert (gap["type"], run["leaked"]) == ("broken", "not_observable")


@pytest.mark.parametrize(
    "way, leaked",
    [
        ('[[route]]\nhost = "db.test"\nscheme = "tcp"\nport = 5432', "no"),
        ("network.publish = [18471]", "not_observable"),
    ],
)
def test_a_run_with_an_uninspected_way_out_never_claims_to_have_seen_all(box, accepted, way, leaked):
    box.configure(accepted, way)
    box.run("true")
    text = box.cli("report").stdout
    assert "inspected everything" not in text and "is not inspected" in text
    assert report_of(box)["secrets"][0]["leaked"] == leaked
