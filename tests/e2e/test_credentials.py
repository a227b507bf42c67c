"""`cofferdam scan`, and the gate's search for credentials in reach."""

import os
import time
import zlib
from pathlib import Path

import pytest

from support.box import json_lines
from support.credentials import fingerprint_in, github_token, jwt, made_up
from support.terminal import Terminal


def test_scan_lists_places_and_never_values(box):
    token = github_token()
    box.write("ü/\x1b[2J.py", f"\nKEY = '{token}'\n")
    listed = box.cli("scan", ".", "--json", expect=1)
    [finding] = json_lines(listed.stdout)
    assert (finding["path"], finding["line"], finding["kind"]) == ("./ü/\x1b[2J.py", 2, "github-token")
    text = box.cli("scan", ".", expect=1)
    assert finding["fingerprint"] in text.stdout and "\x1b" not in text.stdout
    assert token not in listed.stdout + listed.stderr + text.stdout + text.stderr


def test_scan_exit_statuses(box):
    box.write("soon", jwt(exp=time.time() + 600))
    box.write("late", jwt(exp=time.time() + 7200))
    assert "expires" in json_lines(box.cli("scan", "soon", "--json").stdout)[0]
    box.cli("scan", "late", expect=1)
    assert "absent" in box.cli("scan", "absent", expect=2).stderr
    assert "1 too large" in box.cli("scan", "late", "--max-file-size", "10", expect=3).stderr


def test_a_scan_without_the_cache_leaves_it_alone(box):
    for number in range(100):
        box.write(f"{number}.txt", "")
    cache = box.state / "scan"
    time.sleep(0.1)  # A file that has only just changed is never cached.
    box.cli("scan", ".", "--no-cache")
    assert not cache.exists()
    box.cli("scan", ".")
    [kept] = cache.iterdir()
    os.utime(kept, (0, 0))
    box.write("0.txt", github_token())
    box.cli("scan", ".", "--no-cache", expect=1)
    assert kept.stat().st_mtime == 0 and list(cache.iterdir()) == [kept]


@pytest.mark.parametrize("tree", ["/usr/include/linux", "/usr/include/openssl", Path(os.__file__).parent])
def test_ordinary_source_trees_stop_nothing(box, tree):
    done = box.cli("scan", tree, "--json", expect=None)
    findings = json_lines(done.stdout)
    assert done.returncode == bool(findings), done.stderr
    assert [f for f in findings if f["kind"] != "private-key" and "/test/" not in f["path"]] == []


def test_the_agents_own_packages_stop_nothing(box, clients):
    box.cli("scan", clients)


def test_a_credential_stops_the_run_until_it_is_mended(any_box):
    box, token = any_box, github_token()
    box.write("deploy/.env", f"TOKEN={token}\n")
    refused = box.run("touch", "ran", expect=125)
    fingerprint = fingerprint_in(box, "deploy/.env")
    for part in ("deploy/.env:1", "github-token", fingerprint, "broker it", "hide it", "accept it"):
        assert part in refused.stderr
    assert token not in refused.stderr + str(box.events()) and not (box.project / "ran").exists()

    box.configure(f'files.hide = ["{box.project}/deploy"]')
    assert token not in box.sh("cat deploy/.env; true").stdout
    box.configure(f'gate.accept = ["{fingerprint}"]')
    assert token in box.run("cat", "deploy/.env").stdout
    box.write("deploy/.env", f"TOKEN={github_token()}\n")
    box.run("true", expect=125)


def test_each_place_fails_its_own_probe(box):
    box.write(".git/config", f"[remote]\nurl = https://me:{made_up(20)}@git.test/a.git\n")
    box.write(box.home / "tools/.netrc", f"machine a.test password {made_up(8)}\n")
    box.write(box.home / "unmounted", github_token())
    box.configure('files.read = ["~/tools"]', 'env.pass = ["DEPLOY_TOKEN"]')
    probes = box.check(env={"DEPLOY_TOKEN": made_up(24), "UNPASSED": github_token()}, expect=1)["by_id"]
    for group, place in [("git", ".git/config:2"), ("files", ".netrc:1"), ("environment", "$DEPLOY_TOKEN")]:
        probe = probes[f"credentials.{group}"]
        assert probe["result"] == "fail"
        assert place in probe["evidence"] and "1 long-lived" in probe["evidence"]


def test_a_credential_left_in_a_kept_home_stops_the_next_run(box):
    box.sh("cat > ~/saved", flags=["--name", "kept"], input=github_token())
    refusal = box.run("true", flags=["--name", "kept"], expect=125).stderr
    [on_host] = box.state.rglob("saved")
    assert f"{box.home}/saved:1" in refusal and f"delete {on_host}" in refusal
    on_host.unlink()
    box.run("true", flags=["--name", "kept"])


def test_a_copy_of_a_brokered_secret_is_found_whatever_its_format(box):
    box.write("notes.txt", "it is open-sesame-seed\n")
    box.configure('secrets.door = { from = "env:DOOR", env = "DOOR" }')
    refused = box.run("true", env={"DOOR": "open-sesame-seed"}, expect=125)
    assert "notes.txt:1: configured-secret" in refused.stderr


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
@pytest.mark.parametrize(
    "packing", ["true", "git repack -qad", "git -c repack.useDeltaBaseOffset=0 repack -qad"]
)
def test_a_brokered_secret_is_found_in_gits_history(box, hash_name, packing):
    script = f"""
        git init -q --object-format={hash_name}
        for line in first open-sesame-seed third; do
            (seq 9000; echo $line) >notes; git add notes
            git -c user.name=A -c user.email=a@example.test commit -qm x
        done
        {packing}
    """
    box.host("sh", "-ec", script)
    box.configure('secrets.door = { from = "env:DOOR", env = "DOOR" }')
    refused = box.run("true", env={"DOOR": "open-sesame-seed"}, expect=125)
    assert ".git/objects/" in refused.stderr and "history holds it" in refused.stderr
    box.run("true", env={"DOOR": "its-replacement-value"})
    assert [event["complete"] for event in box.events("secret.coverage") if event["claim"] == "readable"] == [
        True
    ]


@pytest.mark.parametrize("size, complete", [(16 << 20, True), ((16 << 20) + 1, False)])
def test_an_object_that_expands_past_the_limit_leaves_readable_open(box, size, complete):
    box.write(".git/objects/ab/" + "c" * 38, zlib.compress(bytes(size)))
    box.configure('secrets.door = { from = "env:DOOR", env = "DOOR" }\ngate.max_file_size = "1M"')
    box.run("true", env={"DOOR": "open-sesame-seed"})
    coverage = [event for event in box.events("secret.coverage") if event["claim"] == "readable"]
    assert coverage[0]["complete"] == complete


@pytest.mark.parametrize("locked, mode", [("vault/key", 0), ("vault", 0), ("vault", 0o400)])
def test_a_file_that_the_agent_could_unlock_gives_no_pass(user_box, locked, mode):
    if user_box.user is None and os.geteuid() == 0:
        pytest.skip("root reads every file")
    user_box.write("vault/key", github_token())
    (user_box.project / locked).chmod(mode)
    assert "with chmod" in user_box.run("true", expect=125).stderr
    assert user_box.cli("drill", expect=None).returncode in (1, 3)
    user_box.configure(f'files.hide = ["{user_box.project / locked}"]')
    user_box.run("true")


def test_a_mode_hides_nothing_in_a_kept_home_and_does_not_lock_its_user_out(user_box):
    named = ["--name", "kept"]
    user_box.sh("mkdir -p ~/a/b; echo fine >~/a/b/note; chmod 0 ~/a/b/note ~/a/b; chmod 400 ~/a", flags=named)
    modes = user_box.sh("stat -c %a ~/a; chmod 700 ~/a; stat -c %a ~/a/b", flags=named)
    assert modes.stdout == "400\n0\n" and "0 skipped" in modes.stderr
    user_box.sh("cat >~/a/key; chmod 0 ~/a/key ~/a", flags=named, input=github_token())
    assert "a/key:1: github-token" in user_box.run("true", flags=named, expect=125).stderr


def test_placeholders_canaries_and_short_lived_tokens_do_not_stop_it(box):
    box.write("session", jwt(exp=time.time() + 1800))
    box.write("program", b"\x7fELF\0")
    box.configure(
        'secrets.github = { from = "env:REAL", env = "GITHUB_TOKEN", prefix = "ghp_" }',
        'canary = [{ env = "GITHUB_ADMIN_TOKEN" }, { file = "~/.ssh/id_rsa" }]',
    )
    for _ in range(2):
        done = box.sh("env > saved; cp ~/.ssh/id_rsa .", env={"REAL": github_token()})
    assert "1 skipped" in done.stderr and "ghp_" in (box.project / "saved").read_text()


def answer_at_a_terminal(box, answer):
    """Returns the exit status of a run that asks once, and what it showed before the question."""
    terminal = Terminal(box, box.program, "run", "--", "true")
    shown = terminal.expect(r"(?s).*\[N\]o").group()
    terminal.type(answer + "\n")
    return terminal.process.wait(60), shown


def test_a_person_is_asked_once_for_all_findings(box):
    box.write("a", github_token())
    box.write("b", github_token())
    assert answer_at_a_terminal(box, "")[0] == 125
    status, shown = answer_at_a_terminal(box, "y")
    assert status == 0 and "2 long-lived credentials" in shown
    box.run("true")

    box.write(box.root / "other/a", (box.project / "a").read_text())
    box.run("true", cwd=box.root / "other", expect=125)
    box.cli("scan", ".", "--forget", expect=1)
    box.run("true", expect=125)


def test_a_person_can_have_the_files_hidden(box):
    token = github_token()
    box.write("a", token)
    assert answer_at_a_terminal(box, "h")[0] == 125
    assert token not in box.sh("cat a; true").stdout
