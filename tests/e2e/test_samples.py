"""The gate stops for real keys only: samples and keys made inside are counted, and the rest is found."""

import base64
import os
import shutil

import pytest

from support.box import json_lines
from support.credentials import github_token, jwt, made_up
from support.routes import OK, inside, route

GIT = "git -c user.name=A -c user.email=a@example.test"
SPLIT = "git -c splitIndex.maxPercentChange=100"


def private_key():
    text = base64.encodebytes(os.urandom(120)).decode()
    return "-----BEGIN {0}-----\n{1}-----END {0}-----\n".format("PRIVATE KEY", text)


def commit(box, files, init=""):
    for name, content in files.items():
        box.write(name, content)
    box.host("sh", "-ec", f"git init -q {init}; git add -Af; {GIT} commit -qm x")


def scanned(box, path=".", expect=None):
    """For each file with a finding, what it is a sample of, or None."""
    findings = json_lines(box.cli("scan", path, "--json", expect=expect).stdout)
    return {os.path.normpath(finding["path"]): finding.get("sample_of") for finding in findings}


def test_a_committed_test_key_is_counted_and_starts(any_box):
    box = any_box
    commit(box, {"tests/certs/server.key": box.host("openssl", "genpkey", "-algorithm", "ed25519").stdout})
    assert "; 1 sample" in box.run("true").stderr
    assert not box.events("secret.readable")
    [sample] = box.check()["samples"]
    assert (sample["path"], sample["kind"]) == (f"{box.project}/tests/certs/server.key", "private-key")
    listed = box.cli("scan", ".")
    assert f"{sample['fingerprint']} (sample" in listed.stdout and "and 1 sample" in listed.stderr
    box.cli("scan", ".", "--samples", "stop", expect=1)
    box.configure('gate.samples = "stop"')
    assert 'samples = "stop"' in box.run("true", expect=125).stderr
    box.configure('gate.samples = "ignore"')
    assert "count" in box.run("true", expect=125).stderr


def test_only_what_anybody_could_make_is_a_sample_and_only_in_its_place(box):
    key, password = private_key(), f"postgres://app:{made_up(16)}@db.corp.test/a\n"
    account = {"type": "service_account", "client_email": "a@b.iam.gserviceaccount.com", "private_key": key}
    samples = {"docs/auth.md": jwt(sub="a"), "src/url_test.go": password, "spec/fixtures/key.pem": key}
    real = {
        "deploy/key.pem": key,
        "src/db.py": password,
        "tests/token.py": github_token(),
        "tests/.netrc": f"machine a.test password {made_up(12)}",
        "tests/.kube/config": f"client-key-data: {base64.b64encode(key.encode()).decode()}",
        "tests/account.json": str(account).replace("'", '"'),
        "tests/edited.py": "",
    }
    commit(box, {**samples, **real})
    later = {
        "tests/edited.py": private_key(),
        "tests/untracked.key": private_key(),
        "tests/intended.key": private_key(),
        "target/other.pem": private_key(),
        "node_modules/loose.key": private_key(),
        "node_modules/.cache/built.js": password,
        "node_modules/a/token.js": github_token(),
        "node_modules/a/.npmrc": f"_authToken={made_up(20)}",
    }
    for name, content in later.items():
        box.write(name, content)
    box.host("git", "add", "-N", "tests/intended.key")
    box.write("src/url_test.go", "// An edit elsewhere in the file.\n" + password)
    box.write("target/test-classes/key.pem", key)
    box.write("app.egg-info/PKG-INFO", samples["docs/auth.md"])
    box.write("node_modules/a/test/key.pem", private_key())
    assert scanned(box, expect=1) == {
        **dict.fromkeys([*real, *later]),
        **dict.fromkeys(samples, "tests or docs"),
        "target/test-classes/key.pem": "build",
        "app.egg-info/PKG-INFO": "build",
        "node_modules/a/test/key.pem": "package",
    }
    refusal = box.run("true", expect=125).stderr
    assert f"{len({**real, **later})} long-lived" in refusal and "`git add`" in refusal


def test_the_folders_above_a_repository_do_not_count_and_no_repository_has_no_samples(box):
    box.write("tests/key.pem", private_key())
    box.write("tests/app/key.pem", private_key())
    box.host("sh", "-ec", "git init -q; git add -A", cwd=box.project / "tests/app")
    assert scanned(box) == {"tests/key.pem": None, "tests/app/key.pem": None}


def test_a_configured_secret_is_never_a_sample(box):
    token, key = jwt(sub="a"), private_key()
    commit(box, {"tests/token": token, "node_modules/a/key.pem": key})
    box.configure('secrets.a.from = "env:A"', 'secrets.b.from = "env:B"')
    refusal = box.run("true", env={"A": token, "B": key.split("\n")[1]}, expect=125).stderr
    assert "tests/token:1" in refusal and "key.pem:1: private-key" in refusal


@pytest.mark.parametrize(
    "init, script, folder",
    [
        ("", "git repack -qadf", "."),
        ("--object-format=sha256", "git -c repack.useDeltaBaseOffset=0 repack -qadf", "."),
        ("", "git update-index --index-version 4", "tests"),
        ("", f"{SPLIT} update-index --split-index; echo >>tests/a.py; {SPLIT} add -u", "."),
        ("", "git worktree add -q ../linked", "../linked"),
        ("", "git clone -q --shared . ../borrowing", "../borrowing"),
    ],
)
def test_a_sample_is_known_however_git_stores_it(box, init, script, folder):
    lines = "".join(f"line {number}\n" for number in range(9000))
    commit(box, {"tests/a.py": lines + jwt(sub="old") + "\n" + lines, "tests/b.py": "", "z": ""}, init)
    commit(box, {"tests/a.py": lines + jwt(sub="new")}, init)  # The smaller version is stored as a delta.
    box.host("sh", "-ec", script)
    assert list(scanned(box, folder, expect=0).values()) == ["tests or docs"]
    box.host("git", "rm", "-qf", "--cached", ":/tests/a.py", cwd=box.project / folder)
    assert list(scanned(box, folder, expect=1).values()) == [None]


def test_a_damaged_repository_has_no_samples(box):
    commit(box, {"tests/key.pem": private_key()})
    index = box.project / ".git/index"
    whole = index.read_bytes()
    index.write_bytes(whole[:-30])
    box.cli("scan", ".", expect=1)
    index.unlink()
    os.mkfifo(index)
    box.cli("scan", ".", expect=1)
    index.unlink()
    index.write_bytes(whole)
    box.cli("scan", ".")
    shutil.rmtree(box.project / ".git/objects")
    box.cli("scan", ".", expect=1)


def test_an_installation_holds_samples_but_not_where_its_user_puts_things(box):
    tool = box.write(box.home / "tool/bin/tool", "#!/bin/sh\n", 0o755)
    box.write(box.home / "tool/lib/store/3f/a1b2", private_key())
    assert "; 1 sample" in box.run(tool).stderr
    box.write(box.home / "tool/bin/deploy.key", private_key())
    assert "deploy.key:1" in box.run(tool, expect=125).stderr


def test_the_broker_watches_a_sample(box, make_upstream):
    commit(box, {"tests/a.key": private_key(), "tests/other.key": private_key()})
    upstream = make_upstream()
    box.configure(upstream.network(), route("POST /"))
    answers = inside(box, 'report([ask("POST", "/", body) for body in (open("tests/a.key").read(), "a")])')
    assert answers == [[403, "secret_in_request"], OK] and len(upstream.requests) == 1
    [declared] = box.events("secret.declared")
    [readable] = box.events("secret.readable")
    assert declared["origin"] == "sample" and readable["place"].endswith("tests/a.key:1")


def test_a_key_made_in_a_kept_home_does_not_lock_its_owner_out(any_box):
    box, named = any_box, ["--name", "w"]
    box.sh("openssl genpkey -algorithm ed25519 > ~/test.key", flags=named)
    for _ in range(2):
        assert "1 key made inside" in box.run("true", flags=named).stderr
    [key] = json_lines(box.cli("check", *named, "--json").stdout)[0]["made_inside"]
    assert (key["path"], key["kind"]) == (f"{box.home}/test.key", "private-key")
    box.configure('gate.samples = "stop"')
    box.run("true", flags=named, expect=125)


def test_a_key_that_was_brought_to_a_kept_home_is_not_made_inside(box):
    named = ["--name", "w"]
    box.sh("touch ~/mark", flags=named)
    [mark] = box.state.rglob("mark")
    box.write(mark.parent / "brought.key", private_key())
    for _ in range(2):
        assert "brought.key:1" in box.run("true", flags=named, expect=125).stderr
    [found] = json_lines(box.cli("scan", mark.parent, "--json", expect=1).stdout)
    box.configure(f'gate.accept = ["{found["fingerprint"]}"]')
    box.sh("cp ~/brought.key ~/copy.key; rm ~/brought.key", flags=named)
    box.configure("")
    assert "copy.key:1" in box.run("true", flags=named, expect=125).stderr


def test_a_key_in_an_imported_snapshot_is_not_made_inside(box):
    box.sh("cat > ~/a.key", flags=["--name", "w"], input=private_key())
    [key] = json_lines(box.cli("check", "--name", "w", "--json").stdout)[0]["made_inside"]
    accept = ["--accept", key["fingerprint"]]
    saved = json_lines(box.cli("snapshot", "save", "w", "--json", *accept).stdout)[0]["id"]
    assert "1 key made inside" in box.run("true", flags=["--name", "w", "--from", saved]).stderr
    box.cli("snapshot", "export", saved, box.root / "w.tar")
    box.env["XDG_STATE_HOME"] = str(box.root / "elsewhere")
    box.cli("snapshot", "import", box.root / "w.tar", *accept)
    assert "a.key:1" in box.run("true", flags=["--from", saved], expect=125).stderr


def test_a_token_appended_in_utf16_stops_the_gate(box):
    token = github_token()
    box.write(".env", b"PORT=3000\n" + f"GH={token}\r\n".encode("utf-16-le"))
    assert ".env:2: github-token" in box.run("true", expect=125).stderr
    box.write(".env", b"PORT=3000\n" + "DOOR=open-sésame-種\r\n".encode("utf-16"))
    box.configure('secrets.door.from = "env:DOOR"')
    assert ".env:2: configured-secret" in box.run("true", env={"DOOR": "open-sésame-種"}, expect=125).stderr


def test_scan_finds_passwords_under_ordinary_names(box):
    files = {"secrets.ini": "DB_PASSWORD", ".env-production": "DB_PASSWORD", ".env": "DB_PASSWORD_PROD"}
    for name, variable in files.items():
        box.write(name, f"{variable}={made_up(20)}\n")
    assert scanned(box, expect=1) == dict.fromkeys(files)


def test_a_key_in_der_is_the_key_in_pem(box):
    script = "openssl genpkey -algorithm ed25519 >a.pem; openssl pkey -in a.pem -outform DER >a.der"
    box.host("sh", "-ec", script + "; openssl pkey -in a.pem -pubout -outform DER >public.der")
    der, pem = json_lines(box.cli("scan", ".", "--json", expect=1).stdout)
    assert (der["path"], der["fingerprint"]) == ("./a.der", pem["fingerprint"])
