"""What a command sees of the host's files."""

import shutil

import pytest

from support.box import can_switch_user


def test_scratch_folders_and_the_home_are_private_and_writable(any_box):
    any_box.write(any_box.home / ".ssh/id", "host key")
    any_box.write("input", "from the project\n")
    name = any_box.root.name + "-scratch"
    script = (
        f"ls -A ~; cat input; for d in /tmp /var/tmp /dev/shm ~; do touch $d/{name} || exit 1; done; whoami"
    )
    assert any_box.sh(script).stdout == "from the project\nagent\n"
    any_box.host("sh", "-c", f"! ls /tmp/{name} && ! ls /dev/shm/{name} && ! ls ~/{name}")
    any_box.sh(f"! ls /tmp/{name} && ! ls ~/{name}")


def test_the_system_is_read_only_and_etc_is_a_short_list(any_box):
    script = """
        for path in /x /usr/x /etc/x /etc/passwd /dev/x /proc/sys/kernel/hostname; do
            (echo x > $path) 2> /dev/null && echo wrote $path
        done
        chmod 666 /dev/null 2> /dev/null && echo changed a device
        ls -d /etc/shadow /etc/ssh /etc/sudoers /etc/ssl/private /root /sys/class /var/run 2> /dev/null
        find /etc -type f ! -perm -o=r
    """
    # gVisor's /dev and /sys are made up, and end with it.
    own_devices = "wrote /dev/x\nchanged a device\n/sys/class\n" if any_box.backend == "gvisor" else ""
    assert any_box.sh(script).stdout == own_devices


@pytest.mark.parametrize("where", ["home", "root", "/"])
def test_starting_in_or_above_the_home_is_refused(box, where):
    done = box.run("true", cwd=getattr(box, where, where), expect=125)
    assert "every key in reach" in done.stderr


def test_read_write_and_hide(any_box):
    docs, out = any_box.home / "docs", any_box.root / "out"
    any_box.write(docs / "a", "read me\n")
    any_box.write(docs / "private/b", "hidden\n")
    any_box.write("conf/.env", "hidden\n")
    out.mkdir()
    any_box.configure(
        '[files]\nread = ["~/docs/"]\nwrite = ["out//"]\nhide = ["~/docs/private", "project/conf/.env"]'
    )
    script = f"cat ~/docs/a conf/.env; ls ~/docs/private; ! touch ~/docs/new && echo made > {out}/c"
    assert any_box.sh(script).stdout == "read me\n"
    assert (out / "c").read_text() == "made\n"


@pytest.mark.parametrize("flags", [[], ["--live"]])
def test_a_hidden_file_cannot_be_carried_out_of_hiding(box, flags):
    box.write("conf/.env", "hidden\n")
    box.configure('[files]\nhide = ["project/conf/.env"]')
    box.python("import os; os.rename('conf', 'moved')", flags=flags, expect=1)
    assert sorted(p.name for p in box.project.rglob("*")) == [".env", "conf"]
    box.python("import os; open('f', 'w'); os.rename('f', 'conf/f')", flags=flags)
    assert (box.project / "conf/.env").read_text() == "hidden\n"


def test_read_only_holds_for_submounts(box):
    (box.root / "data/sub").mkdir(parents=True)
    box.configure('[files]\nread = ["data"]')
    sub = box.root / "data/sub"
    outside = [
        "unshare",
        "-m",
        "sh",
        "-c",
        f'mount -t tmpfs none {sub} && touch {sub}/seen && exec "$@"',
        "-",
    ]
    inside = box.command("run", *box.config_flags(), "--", "tee", sub / "seen")
    done = box.host(*outside, *inside, input="", expect=1)
    assert "Read-only file system" in done.stderr


@pytest.mark.parametrize("key", ["read", "write"])
def test_a_symlink_left_by_one_run_does_not_redirect_the_next(box, key):
    box.write(box.home / ".ssh/id", "host key")
    box.sh(f"ln -s {box.home} cache")
    box.configure(f'[files]\n{key} = ["project/cache/.ssh"]')
    assert "an earlier run could have left" in box.run("true", expect=125).stderr


@pytest.mark.parametrize(
    "path, cause", [("~", "every key"), ("/proc/1", "machine"), ("absent", "No such file")]
)
def test_what_cannot_be_shared_is_named(box, path, cause):
    box.configure(f'[files]\nwrite = ["{path}"]')
    assert cause in box.run("true", expect=125).stderr


def test_an_absent_path_to_read_or_hide_is_a_warning_with_its_line(box):
    box.configure('[files]\nread = ["~/.nvm"]\nhide = [".env"]')
    errors = box.run("true").stderr
    assert "config.toml:2: `read`" in errors and "config.toml:3: `hide`" in errors


@pytest.mark.parametrize("flags", [[], ["--live"]])
def test_the_state_folder_is_never_inside(box, flags):
    box.env["XDG_STATE_HOME"] = str(box.root / "shared/state")
    (box.root / "shared").mkdir()
    box.configure('[files]\nwrite = ["shared"]')
    script = f"cd {box.root}/shared; ls -A state/cofferdam; ! mv state other && ! touch state/cofferdam/x"
    assert box.sh(script, flags=flags).stdout == ""
    box.configure('[files]\nread = ["shared/state/cofferdam"]')
    assert "state folder" in box.run("true", expect=125).stderr


def install(box, path, script):
    return box.write(box.home / path, script, 0o755)


def test_a_program_under_nvm_runs_with_its_interpreter_and_without_the_home(any_box):
    version = ".nvm/versions/node/v20.0.0"
    install(any_box, f"{version}/bin/fakenode", '#!/bin/sh\necho "node ran $1"; ls -A ~ ~/.nvm; ! tee -a $0')
    install(any_box, f"{version}/lib/node_modules/tool/cli.js", "#!/usr/bin/env fakenode\n")
    tool = any_box.home / version / "bin/tool"
    tool.symlink_to("../lib/node_modules/tool/cli.js")
    any_box.write(any_box.home / ".npmrc", "private")
    any_box.write(any_box.home / ".nvm/notes", "private")
    done = any_box.run("tool", env={"PATH": f"{tool.parent}:/usr/bin"})
    assert done.stdout.split() == [
        "node",
        "ran",
        str(tool),
        f"{any_box.home}:",
        ".nvm",
        f"{any_box.home}/.nvm:",
        "versions",
    ]


def test_a_program_in_a_shared_prefix_brings_nothing_else(box):
    listing = "#!/bin/sh\ncd ~ && find . -type f | sort\n"
    box.write(box.home / ".local/share/keyrings/login", "private")
    box.write(box.home / ".cargo/credentials.toml", "private")
    for path in (".local/bin/tool", ".cargo/bin/tool", "bin/tool"):
        tool = install(box, path, listing)
        assert box.run("tool", env={"PATH": f"{tool.parent}:/usr/bin"}).stdout == f"./{path}\n"


def test_a_pyenv_shim_and_a_projects_link_into_pyenv_run(box):
    real = install(box, ".pyenv/versions/3.0/bin/snake", "#!/bin/sh\necho hiss\n")
    shim = install(box, ".pyenv/shims/snake", f"#!/bin/sh\nexec {real}\n")
    assert box.run("snake", env={"PATH": f"{shim.parent}:/usr/bin"}).stdout == "hiss\n"
    (box.project / "snake").symlink_to(real)
    assert box.run("./snake").stdout == "hiss\n"


def test_a_planted_link_or_first_line_mounts_nothing(box):
    private = install(box, "other/bin/deploy", "#!/bin/sh\necho private\n")
    (box.project / "link").symlink_to(private)
    box.write("script", f"#!{private}\n", 0o755)
    for command in ("./link", "./script"):
        assert box.run(command, expect=127).stdout == ""


@pytest.mark.skipif(not can_switch_user(), reason="needs root")
def test_started_by_root_the_kernels_settings_are_closed(box):
    assert (
        box.sh("! chmod 444 /proc/version && ! test -w /proc/sysrq-trigger && wc -c < /proc/keys").stdout
        == "0\n"
    )


def test_a_folder_that_was_there_before_can_be_renamed(any_box):
    any_box.write("old/deep/file", "content")
    (any_box.project / "old/deep").chmod(0o750)
    any_box.python("import os; os.rename('old/', 'new')")
    assert [p.name for p in any_box.project.iterdir()] == ["new"]
    assert (any_box.project / "new/deep/file").read_text() == "content"
    assert (any_box.project / "new/deep").stat().st_mode & 0o777 == 0o750


def test_paths_need_not_be_ascii_or_plain(box):
    odd = box.root / "pröject, with: odd\\ name"
    shutil.move(box.project, odd)
    box.project = odd
    assert box.sh("pwd; touch made").stdout == f"{odd}\n"
    assert (odd / "made").exists()
