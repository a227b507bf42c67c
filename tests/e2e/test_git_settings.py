"""Git inside behaves as the user configured it, without the user's credentials."""

import shutil

import pytest

from support.keys import made_up_key
from support.repositories import app_with_history, host_sh, needs_lfs


@pytest.fixture
def app(box):
    return app_with_history(box)


def add_settings(box, text, name=".gitconfig"):
    path = box.home / name
    box.write(path, (path.read_text() if path.exists() else "") + text)


def test_ignores_attributes_aliases_and_line_endings_are_the_users(app):
    add_settings(app, "*.local\n", ".config/git/ignore")
    add_settings(app, "*.dat -text\n", "attributes")
    add_settings(app, "[core]\nautocrlf = input\nattributesFile = ~/attributes\n", ".config/git/config")
    add_settings(app, "[alias]\nsave = !git add -A && git commit -qm\n", "aliases")
    add_settings(app, "[include]\npath = aliases\npath = absent\npath = .gitconfig-loop\n")
    app.write("notes.local", "")
    app.sh("printf 'x\\r\\n' | tee text raw.dat; git save two")
    shown = host_sh(app, "git ls-files; git cat-file -s HEAD:text; git cat-file -s HEAD:raw.dat")
    assert shown.split() == ["b", "raw.dat", "src/a", "text", "2", "3"]


@pytest.mark.parametrize("flags", [(), ("--name", "kept")])
def test_a_conditional_include_gives_the_work_address(app, flags):
    commit = "git commit -q --allow-empty -m two; git log -1 --format=%ae"
    assert app.sh(commit, flags=flags).stdout == "ann@home.test\n"
    add_settings(app, "[user]\nemail = ann@work.test\n", "work")
    add_settings(app, "[user]\nemail = ann@release.test\n", "release")
    add_settings(app, f'[includeIf "gitdir:{app.project}/"]\npath = work\n')
    add_settings(app, '[includeIf "onbranch:release"]\npath = ~/release\n')
    script = f"{commit}; git switch -qc release; {commit}; git init -q /tmp/r; cd /tmp/r; {commit}"
    assert app.sh(script, flags=flags).stdout.split() == [
        "ann@work.test",
        "ann@release.test",
        "ann@home.test",
    ]


def test_a_condition_that_names_a_symlink_and_a_repositorys_own_include_hold(app):
    (app.home / "work").symlink_to(app.root)
    add_settings(app, "[user]\nemail = ann@work.test\n", "address")
    add_settings(app, "[user]\nname = Ann at work\n[credential]\nhelper = private\n", "name")
    add_settings(app, '[includeIf "gitdir:~/work/"]\npath = address\n')
    host_sh(app, "git config include.path ~/name; touch ~/ignored; git config core.excludesFile ~/ignored")
    script = "git config user.email; git config user.name; git config credential.helper || true"
    way = {"PWD": str(app.home / "work/project")}
    assert host_sh(app, script, env=way) == "ann@work.test\nAnn at work\nprivate\n"
    done = app.sh(script, env=way)
    assert done.stdout == "ann@work.test\nAnn at work\n"
    assert f"goes without {app.home}/ignored" in done.stderr


def test_credentials_and_their_helpers_stay_out(app):
    token, other = "ghp_" + made_up_key()[-36:], "private-word"
    add_settings(
        app,
        f"""[credential]\nhelper = {other}\n[http]\nextraHeader = X: {other}\n[github]\ntoken = {other}
        [url "https://ann:{other}@git.test/"]\ninsteadOf = https://git.test/
        [core]\nsshCommand = {other}\naskPass = {other}\n[sendemail]\nsmtpPass = {other}
        [url "https://git.test/"]\ninsteadOf = short:
        [alias]\nkeyed = !TOKEN={token} gh\nplain = status\n""",
    )
    shown = app.sh("git config --list; cat ~/.gitconfig /etc/gitconfig").stdout
    assert "alias.plain=status" in shown and "insteadof=short:" in shown
    assert other not in shown and token not in shown


def test_the_name_and_address_need_their_grant_and_the_rest_does_not(app):
    add_settings(app, "[pull]\nrebase = true\n")
    app.configure("")
    shown = app.sh("git config --list").stdout
    assert "pull.rebase=true" in shown and "ann" not in shown.lower()


@needs_lfs
def test_lfs_commits_a_pointer_even_with_its_program_in_the_home(app):
    (app.home / "bin").mkdir()
    shutil.copy(shutil.which("git-lfs"), app.home / "bin")
    app.env["PATH"] = f"{app.home}/bin:{app.env['PATH']}"
    host_sh(app, "git lfs install --skip-repo; git lfs track '*.bin'")
    done = app.sh("head -c 5000 /dev/urandom >m.bin; git add -A; git commit -qm two; command -v git-lfs")
    assert done.stdout == f"{app.home}/bin/git-lfs\n"
    pointer = host_sh(app, "git show HEAD:m.bin; git lfs fsck; git status --short")
    assert "oid sha256:" in pointer and "size 5000" in pointer and pointer.endswith("OK\n")


def test_a_filter_or_a_signature_that_cannot_be_had_fails_the_commit(app):
    app.write(app.home / "tools/strip", "#!/bin/sh\ntr -d x\n", 0o755)
    add_settings(
        app, f'[filter "strip"]\nclean = {app.home}/tools/strip\n[filter "up"]\nclean = tr a-z A-Z\n'
    )
    app.write(".gitattributes", "*.nb filter=strip\n*.up filter=up\n")
    done = app.sh("echo axb >n.nb; git add n.nb && git commit -qm two", expect=128)
    assert "tools/strip" in done.stderr and "clean filter 'strip' failed" in done.stderr
    assert app.sh("echo a >f.up; git add f.up; rm f.up; git checkout -q f.up; cat f.up").stdout == "A\n"

    host_sh(app, "git config tag.gpgSign true")
    for named_key in ("", "-c user.signingKey=ABCD1234"):
        for command in ("tag -m v1 v1", "commit -S --allow-empty -m two"):
            assert "keeps your signing key outside" in app.sh(f"git {named_key} {command}", expect=128).stderr
    assert host_sh(app, "git tag") == ""
    host_sh(app, "git config --unset tag.gpgSign")
    add_settings(app, "[commit]\ngpgSign = true\n[user]\nsigningKey = ABCD1234\n")
    done = app.sh("git commit -q --allow-empty -m two", expect=128)
    assert "keeps your signing key outside" in done.stderr and "--no-gpg-sign" in done.stderr
    assert host_sh(app, "git log --format=%s") == "one\n"


def test_the_users_own_hooks_run(app):
    app.write(app.home / "dotfiles/check", "#!/bin/sh\necho not today >&2; exit 1\n", 0o755)
    (app.home / "hooks").mkdir()
    (app.home / "hooks/pre-commit").symlink_to("../dotfiles/check")
    add_settings(app, "[core]\nhooksPath = ~/hooks\n")
    assert "not today" in app.sh("git commit --allow-empty -m two", expect=1).stderr


def test_a_run_cannot_have_another_file_copied_in_as_the_ignore_list(app):
    app.write(app.home / "diary", "private-word\n")
    app.write("ignore", "*.local\n")
    add_settings(app, f"[core]\nexcludesFile = {app.project}/ignore\n")
    done = app.sh("git check-ignore a.local; ln -sf ~/diary ignore")
    assert done.stdout == "a.local\n" and not (app.project / "ignore").is_symlink()
    app.cli("apply")
    done = app.sh("cat $(git config core.excludesFile)")
    assert done.stdout == "" and "a run could have left" in done.stderr
