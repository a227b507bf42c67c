"""The host's /etc and /sys inside, and the system's own programs that need them."""

import os
import shutil
import textwrap

import pytest

from support.keys import made_up_key, state_holds


def made_up_token():
    return "ghp_" + os.urandom(18).hex()


def under(box, script, *command, **options):
    """Runs the program in a mount namespace that the script has prepared."""
    prepare = ["unshare", "--mount", "sh", "-ec", textwrap.dedent(script) + '\nexec "$@"', "sh"]
    return box.host(*prepare, box.program, "run", *box.config_flags(), "--", *command, **options)


@pytest.fixture
def etc(box):
    """A made-up /etc. `etc.sh` runs a script in a sandbox on a host that has it."""

    class Etc:
        folder = box.root / "etc"

        def write(self, name, content, mode=0o644):
            return box.write(self.folder / name, content, mode)

        def sh(self, script, more="", **options):
            return under(box, f"mount --bind {self.folder} /etc\n{more}", "sh", "-c", script, **options)

    Etc.folder.mkdir()
    return Etc()


def test_etc_shows_what_is_public_and_harmless(box, etc):
    token = made_up_token()
    etc.write("tool/tool.conf", "colour = yes\n")
    etc.write("tool/hook", "#!/bin/sh\necho ran\n", 0o755)
    (etc.folder / "link").symlink_to("tool/tool.conf")
    etc.write("tool/owners-only", "x", 0o640)
    etc.write("closed/readable", "x").parent.chmod(0o754)
    etc.write("tool/remote.conf", f"url = x\nauth = {token}\n")
    etc.write("tool/database", f"password = {os.urandom(9).hex()}Zq\n")
    etc.write("handed-in/value", "x")
    for name in (
        "machine-id",
        "hostname",
        "passwd-",
        "ssh/config",
        "profile",
        "tool/db-password",
        ".git/HEAD",
    ):
        etc.write(name, "x")
    etc.write("passwd", "somebody:x:7:7::/:/bin/sh\n")
    mounted = "mount -t tmpfs -o mode=755 none /etc/handed-in; echo x > /etc/handed-in/value"
    done = etc.sh(
        "cd /etc; cat link; tool/hook; ! grep somebody passwd && ! touch tool/new && find .", mounted
    )
    runs_own = {
        ".",
        "./passwd",
        "./group",
        "./hosts",
        "./resolv.conf",
        "./nsswitch.conf",
        "./mtab",
        "./gitconfig",
    }
    lines = done.stdout.splitlines()
    assert lines[:2] == ["colour = yes", "ran"]
    assert set(lines[2:]) - runs_own == {"./link", "./tool", "./tool/hook", "./tool/tool.conf"}
    assert token not in done.stderr and not state_holds(box, token)


def test_changes_to_etc_arrive_and_a_live_run_keeps_its_copy(box, etc):
    etc.write("tool/conf", "one\n")
    prepare = ["unshare", "--mount", "sh", "-ec", f'mount --bind {etc.folder} /etc; exec "$@"', "sh"]
    box.program, program = "env", box.program
    live = box.start(*prepare, program, "run", "--", "sh", "-c", "echo up; read _; cat /etc/tool/conf")
    box.program = program
    assert live.stdout.readline() == "up\n"
    etc.write("tool/conf", "two\n")
    etc.write("new", "")
    assert etc.sh("cat /etc/tool/conf /etc/new").stdout == "two\n"
    assert live.communicate("\n")[0] == "one\n"

    etc.write("tool/conf", "six\n")
    os.utime(box.state / "system/current", (0, 0))
    assert etc.sh("cat /etc/tool/conf").stdout == "six\n"
    assert len(list(box.state.glob("system/*/etc"))) == 1


def test_a_configured_secret_in_etc_is_not_in_reach(box, etc):
    key = made_up_key()
    etc.write("app/value", key)
    box.configure('secrets.app.from = "file:/etc/app/value"')
    assert etc.sh("cat /etc/app/value").stdout == ""
    etc.write("copy", f"was {key}\n")
    for _ in range(2):
        stopped = etc.sh("true", expect=125).stderr
        assert "/etc/copy" in stopped and key not in stopped
    box.configure('secrets.app.from = "file:/etc/app/value"\nfiles.hide = ["/etc/copy"]')
    assert etc.sh("cat /etc/copy").stdout == ""
    box.configure('secrets.app.from = "file:/etc/app/value"')
    etc.sh("true", expect=125)


def test_etc_is_there_where_no_overlay_can_be_made(box, etc):
    etc.write("tool/conf", "one\n")
    # The kernel stacks two overlays and no third.
    stacked = f"""
        mkdir -p {box.root}/layers {box.state}; mount -t tmpfs none {box.root}/layers; cd {box.root}/layers
        mkdir low up1 work1 mid up2 work2
        mount -t overlay -o lowerdir=low,upperdir=up1,workdir=work1 none mid
        mount -t overlay -o lowerdir=mid,upperdir=up2,workdir=work2 none {box.state}; cd {box.project}
    """
    box.configure("files.live = true")
    assert etc.sh("cat /etc/tool/conf; stat -f -c %T /etc", stacked).stdout == "one\ntmpfs\n"


def test_lscpu_and_man_give_what_they_give_outside(any_box):
    script = "lscpu -p=cpu,core,socket,node,cache; getconf _NPROCESSORS_ONLN; man -w ls || echo $?"
    assert any_box.sh(script).stdout == any_box.host("sh", "-c", script).stdout
    assert any_box.sh("ls /sys /sys/devices/system/cpu/../..").stdout.split()[1::2] == ["devices", "system"]


def test_the_jvm_sizes_its_heap_within_the_limit_and_maven_starts(user_box):
    if not shutil.which("mvn"):
        pytest.skip("Maven is not installed")
    user_box.configure('limits.memory = "1G"\nenv.set.JAVA_TOOL_OPTIONS = "-Dmine=yes"')
    script = """
        cat /sys/fs/cgroup/memory.max; echo $JAVA_TOOL_OPTIONS
        java -XX:+PrintFlagsFinal -version | awk '$2 == "MaxHeapSize" { print $4 }'; mvn -B -v
    """
    limit, options, heap, maven, *_ = user_box.sh(script).stdout.splitlines()
    assert (int(limit), int(heap)) == (1 << 30, 1 << 28)
    assert options.endswith(" -Dmine=yes") and "Apache Maven" in maven


BROWSE = """
const {chromium} = require(process.argv[1]);
(async () => {
  const browser = await chromium.launch({executablePath: "/usr/bin/chromium"});
  const page = await browser.newPage();
  await page.goto("https://site.test/");
  console.log(await page.title());
  await browser.close();
})();
"""


def test_chromium_under_playwright_trusts_the_runs_authority(box, clients, make_upstream):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    page = (200, {"Content-Type": "text/html"}, "<title>Inspected</title>")
    site = make_upstream("site.test", handler=lambda request: page)
    playwright = clients / "playwright-core"
    box.configure(
        f'files.programs = ["{playwright}"]\nworkspace.name = "kept"',
        'route = [{ host = "site.test", allow = ["GET /"] }]',
        site.network(),
    )
    # Each run has another authority, and a kept home must not hold on to an earlier one.
    box.sh("echo stale > ~/.pki/nssdb/key4.db")
    assert not list(box.state.glob("sandboxes/*/kept/home/.pki/nssdb/*"))
    assert box.run("node", "-e", BROWSE, playwright).stdout == "Inspected\n"
