"""Commits are signed by a key that stays outside, and nothing but git's objects is."""

import hashlib
import re
import shutil

import pytest

from support.keys import DUMP_EVERYTHING
from support.repositories import app_with_history, host_sh

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
ASK = "/run/cofferdam/git/cofferdam git-sign"


def sign_with(box, *keys):
    box.configure("[agent]\ngit_identity = true\n[agent.signing]", *keys)


@pytest.fixture
def app(box):
    app_with_history(box)
    host_sh(
        box,
        """
        ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "ann@home.test $(cat ~/key.pub)" >~/signers
        git config --global gpg.ssh.allowedSignersFile ~/signers
        """,
    )
    sign_with(box, 'key = "~/key"')
    return box


def test_each_commit_is_signed_and_recorded_and_the_key_stays_outside(app):
    done = app.sh(
        f"git commit --allow-empty -qm two && git commit --allow-empty -qm 'three \033[2J'"
        f" && ({DUMP_EVERYTHING})"
    )
    assert (app.home / "key").read_text().splitlines()[
        2
    ] not in done.stdout and "SSH_AUTH_SOCK" not in done.stdout
    assert host_sh(app, "git log --format=%G?") == "G\nG\nN\n" and "signed 2 git objects" in done.stderr
    first, second = app.events("git.signed")
    unsigned = re.sub(
        r"gpgsig .*?END SSH SIGNATURE-----\n", "", host_sh(app, "git cat-file commit HEAD~"), flags=re.S
    )
    assert (first["subject"], first["sha256"]) == ("two", hashlib.sha256(unsigned.encode()).hexdigest())
    assert (
        second["parents"] == host_sh(app, "git rev-parse HEAD~").split() and "\033" not in second["subject"]
    )


def test_a_tag_is_signed_only_if_that_is_granted(app):
    assert "`tags = true`" in app.sh("git tag -sm One v1", expect=128).stderr and not host_sh(app, "git tag")
    sign_with(app, 'key = "~/key"\ntags = true')
    app.sh(
        "git tag -sm One v1 && git switch -qc side && git commit --allow-empty -qm side && git tag -sm Two v2"
    )
    app.sh("git switch -q main && git merge -q --no-ff --no-edit v2")
    host_sh(app, "git verify-tag v1; git verify-commit HEAD; git cat-file commit HEAD | grep -q ^mergetag")


def test_nothing_else_is_signed(app):
    script = f"""
        ask() {{ {ASK} >/dev/null && echo signed || echo no; }}
        git cat-file commit HEAD | ask
        echo 'any text' | ask; ask </dev/null
        printf '\\0\\0\\0\\001\\013' | ask
        printf 'certificate version 0.1\\npusher A <a@b> 1 +0000\\n\\n' | ask
        git cat-file commit HEAD | sed 's/^committer/other x\\n&/' | ask
        git cat-file commit HEAD | sed '1s/.$//' | ask
        (git cat-file commit HEAD; head -c 5000000 /dev/zero | tr '\\0' x) |
          curl -s telnet://127.0.0.1:27718 >/dev/null
        git cat-file commit HEAD | ask
    """
    assert app.sh(script).stdout.split() == ["signed", *["no"] * 6, "signed"]
    assert len(app.events("git.signed")) == 2 and len(app.events("git.unsigned")) == 7


def test_trust_names_the_key_and_where_presets_lead(box):
    presets = 'preset = { github.repository = "a/b", anthropic.api = "https://gateway.test" }'
    box.write("cofferdam.toml", f'use = ["github", "opencode"]\n{presets}\nagent.signing.key = "~/key"')
    shown = box.cli("trust", "--check", expect=1).stderr
    assert "have any commit signed with your key ~/key" in shown
    assert "reaches gateway.test" in shown and "codeload.github.com if redirected" in shown


def test_a_key_that_was_made_inside_signs_for_itself(app):
    app.sh(
        "ssh-keygen -q -t ed25519 -N '' -f /tmp/own"
        " && git -c user.signingKey=/tmp/own.pub commit --allow-empty -qm two"
    )
    assert host_sh(app, "git log -1 --format=%G?") == "U\n" and not app.events("git.signed")


def test_a_locked_or_misplaced_key_is_named(app):
    host_sh(app, "ssh-keygen -q -p -N passphrase -f ~/key; cp ~/key.pub .")
    errors = app.sh("for try in 1 2 3 4 5 6; do git commit --allow-empty -qm two; done", expect=128).stderr
    assert "unlock the key" in errors and "is off for this run" in errors
    for key, cause in {"~/absent": "No such file", app.project / "key.pub": "the run can change"}.items():
        sign_with(app, f'key = "{key}"')
        assert cause in app.run("true", expect=125).stderr


def test_a_key_in_the_users_ssh_agent_signs(app):
    sign_with(app, 'key = "~/key.pub"')
    script = 'ssh-add -q ~/key; rm ~/key; exec "$@"'
    run = [app.program, "run", *app.config_flags(), "--", "git", "commit", "--allow-empty", "-qm", "two"]
    app.host("ssh-agent", "-a", app.root / "agent", "sh", "-ec", script, "sh", *run)
    host_sh(app, "git verify-commit HEAD")


@pytest.mark.skipif(not shutil.which("gpg-agent"), reason="needs GnuPG")
def test_an_openpgp_key_signs(app):
    try:
        host_sh(app, "gpg -q --batch --passphrase '' --quick-generate-key ann@home.test ed25519")
        sign_with(app, 'key = "ann@home.test"\nformat = "openpgp"')
        app.sh("git commit --allow-empty -qm two")
        assert host_sh(app, "git log -1 --format=%G?") == "G\n"
    finally:
        app.host("gpgconf", "--kill", "gpg-agent")
