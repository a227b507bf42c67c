"""Runs in an image, with root inside."""

import json
import shutil
from pathlib import Path

import pytest

from support.box import ORDINARY_USER, json_lines
from support.credentials import github_token
from support.images import (
    USER_WITH_NO_IDS,
    folder,
    layer,
    make_image,
    member,
    needs,
    needs_users,
    programs_layer,
    symlink,
    use_image,
    write_image,
)
from support.packages import debian_layers, package_mirror
from support.routes import TOKEN, route, secret
from support.service import Service


@pytest.fixture(params=["box", "rootless_box"])
def either_box(request):
    needs_users()
    return request.getfixturevalue(request.param)


def left_by_runs(box):
    return [path.name for path in (box.state / "images/runs").iterdir() if path.is_dir()]


def test_the_root_is_the_images_writable_and_thrown_away(either_box):
    box = either_box
    image = make_image(box, Env=["GREETING=hello"])
    script = """echo $(id -u) $GREETING $HOME $PWD; test ! -e /usr/bin/python3
        echo x > /bin/new; su app -c 'mkdir -m 700 /tmp/own; touch /tmp/own/file'; echo made > result"""
    done = box.run("sh", "-ec", script, flags=["--image", image])
    assert done.stdout == f"0 hello /root {box.project}\n"
    assert (box.project / "result").read_text() == "made\n"
    again = box.run("test", "!", "-e", "/bin/new", flags=["--image", image])
    assert "pulling" in done.stderr and len(again.stderr.splitlines()) == 1
    assert box.events("image")[0]["id"] == json.loads(box.cli("image", "list", "--json").stdout)["id"]
    assert left_by_runs(box) == []


def test_root_inside_cannot_change_its_network_mounts_or_filters(either_box):
    use_image(either_box)
    either_box.write("kept/file", "")
    attempts = [
        "ip link set lo down",
        "ip route add 192.0.2.0/24 dev lo",
        "mount -t tmpfs none /tmp",
        "umount /etc/hosts",
        "unshare -Urn true",
        "mknod /tmp/disk b 8 0",
        "hostname other",
        "echo 1 > /proc/sys/net/ipv4/ip_forward",
        "cat /proc/1/environ",
        "touch /dev/new",
        f"ls {either_box.state}",
    ]
    script = "".join(f"if ({one}) 2>/dev/null; then echo '{one}'; fi\n" for one in attempts)
    assert either_box.sh(script + "chown 5:5 /tmp && httpd -p 81 && echo done").stdout == "done\n"


def test_layers_delete_replace_and_keep_owners(rootless_box):
    first = layer(member("a/gone"), member("a/stays"), member("b/old"), member("c", "file"))
    second = layer(
        member("a/.wh.gone"),
        member("b/.wh..wh..opq"),
        member("b/new"),
        member("c/inner", owner=1000, mode=0o4750),
        member("/d/é", "same", mtime=86400),
        member("d/link", kind=b"1", linkname="d/é"),
        member("dev/null", kind=b"3", devmajor=1, devminor=3),
        member("far", owner=3_000_000),
    )
    use_image(rootless_box, first, layer(), second, layer(), compress=True)
    done = rootless_box.sh("cd /; echo a/* b/*; stat -c '%u:%g %a' c/inner far; stat -c '%h %Y' d/é")
    assert done.stdout == "a/stays b/new\n1000:1000 4750\n65534:65534 644\n2 86400\n"


def test_the_images_user_owns_the_workspace_and_it_shows_at_the_workdir(either_box):
    box = either_box
    box.write("given", "old\n")
    use_image(box, User="app")
    script = "id -u; id -G; echo $HOME $PWD; echo new >> given; touch ~/own; ! touch /etc/new"
    done = box.run("sh", "-ec", script, flags=["--workdir", "/app"])
    assert done.stdout == "1000\n1000 29\n/home/app /app\n"
    assert (box.project / "given").read_text() == "old\nnew\n"
    assert box.run("id", "-u", flags=["--user", "root"]).stdout == "0\n"
    assert "no user `ann`" in box.run("true", flags=["--user", "ann"], expect=125).stderr
    assert left_by_runs(box) == []


@pytest.mark.parametrize("flags", [[], ["--live"]])
def test_what_other_users_write_to_the_workspace_ends_up_yours(rootless_box, flags):
    box = rootless_box
    box.write("given", "text")
    shared = box.write(box.root / "shared/file", "").parent
    use_image(box, more=f'[files]\nwrite = ["{shared}"]')
    script = f"""chown -R app:app . {shared} || true; mkdir -m 777 open
        su app -c 'umask 77; mkdir open/own; echo x > open/own/file; echo x > {shared}/new'"""
    box.run("sh", "-ec", script, flags=[*flags, "--workdir", "/app"])
    assert (box.project / "open/own/file").read_text() == "x\n"
    paths = [*box.project.rglob("*"), shared, *shared.iterdir()]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in paths} == {(ORDINARY_USER, ORDINARY_USER)}


@pytest.mark.parametrize("flags", [[], ["--live"]])
def test_protected_and_hidden_paths_hold_at_the_workdir_too(box, flags):
    box.write("private", "text")
    use_image(box, more=f'workdir = "/app"\n[files]\nhide = ["{box.project}/private"]')
    assert box.sh("cat /app/private; echo x > /app/.envrc; cat /app/.envrc", flags=flags).stdout == "x\n"
    assert not (box.project / ".envrc").exists()


@pytest.mark.parametrize("depth, fault", [(1, "over"), (20, "into")])
def test_a_symlink_of_the_image_does_not_lead_a_mount_astray(box, depth, fault):
    """A shallow mount is made before the workspace, and a deep one after it."""
    use_image(
        box,
        layer(symlink("data", str(box.project))),
        more=f'[[sandbox.mount]]\ntarget = "/data{"/made" * depth}"\nvolume = "v"',
    )
    assert f"a symlink of the image leads it {fault}" in box.run("true", expect=125).stderr
    assert list(box.project.iterdir()) == []


def test_with_no_subordinate_ids_it_runs_with_one_user_and_says_so(make_box):
    needs_users()
    box = make_box(USER_WITH_NO_IDS)
    use_image(box)
    done = box.sh("id -u; touch /home/app/file; ! chown app /tmp")
    assert done.stdout == "0\n" and "one user" in done.stderr and "usermod --add-subuids" in done.stderr
    assert box.run("id", "-u", flags=["--user", "app"]).stdout == "1000\n"


def test_an_image_with_no_shell_or_libc_works(box):
    needs("skopeo")
    image, _ = write_image(
        box.root / "bare", [layer(member("echo", Path(shutil.which("busybox")).read_bytes(), mode=0o755))]
    )
    assert box.run("/echo", "hello", flags=["--image", image]).stdout == "hello\n"
    assert "not found in the image" in box.run("sh", flags=["--image", image], expect=127).stderr


def test_sudo_works_or_fails_with_the_reason(rootless_box):
    needs("sudo")
    modules = next(Path("/usr/lib").glob("*/security"))
    settings = layer(
        member("etc/sudoers", "app ALL=(ALL) NOPASSWD: ALL\n", mode=0o440),
        member(
            "etc/pam.d/other",
            "".join(f"{kind} required {modules}/pam_permit.so\n" for kind in ("auth", "account", "session")),
        ),
    )
    sudo = programs_layer("/usr/bin/sudo", "/usr/libexec/sudo/sudoers.so", f"{modules}/pam_permit.so")
    use_image(rootless_box, sudo, settings, User="app")
    assert "`sudo = true` in [sandbox]" in rootless_box.run("sudo", "id", expect=1).stderr
    use_image(rootless_box, sudo, settings, User="app", more="sudo = true")
    assert rootless_box.sh("sudo id -u; ! sudo ip link set lo down").stdout == "0\n"


def test_packages_install_over_read_only_routes(rootless_box, make_upstream, tmp_path):
    box = rootless_box
    mirror = make_upstream("mirror.test", handler=package_mirror(tmp_path))
    presets = 'use = ["apt"]\n[preset.apt]\nmirrors = ["https://mirror.test/apt"]'
    allowed = '[[route]]\nhost = "mirror.test"\nprivate = true\nallow = ["GET /pypi/**"]'
    box.configure(presets, allowed, mirror.network())
    script = """apt-get update >&2 && apt-get install -y greet >&2 && su greeter -c greet
        stat -c %U /var/lib/greet
        python3 /usr/bin/pip install --no-index https://mirror.test/pypi/hello-1.0-py3-none-any.whl >&2
        python3 -c 'import hello'"""
    done = box.run("sh", "-ec", script, flags=["--image", make_image(box, *debian_layers(with_pip=True))])
    assert done.stdout == "hello from greeter\ngreeter\nhello from a wheel\n"


def test_apt_works_with_one_user(make_box, make_upstream, tmp_path):
    needs_users()
    box = make_box(USER_WITH_NO_IDS)
    mirror = make_upstream("mirror.test", handler=package_mirror(tmp_path))
    allowed = '[[route]]\nhost = "mirror.test"\nprivate = true\nallow = ["GET /apt/**"]\n'
    use_image(box, *debian_layers(), more=allowed + mirror.network())
    box.sh("apt-get update && apt-get install -y --download-only greet")
    assert "/apt/greet.deb" in [request.path for request in mirror.requests]


def test_a_secret_is_brokered_into_an_image_and_taint_stays_with_its_root(box, upstream):
    use_image(
        box,
        programs_layer("/usr/bin/curl"),
        more=route("GET /**", secret="api") + secret(box) + upstream.network(),
    )
    done = box.sh("env; curl -fsS https://api.test/", flags=["--name", "work"])
    assert TOKEN not in done.stdout and TOKEN in str(upstream.requests[0].headers)
    sources = {event["source"] for event in box.events("taint")}
    use_image(box, programs_layer("/usr/bin/curl"), more="[workspace]\ntrusted = true")
    box.run("true", flags=["--name", "work"])
    assert sources and {event["source"] for event in box.events("taint")} == sources


def test_the_runs_authority_is_trusted_and_does_not_stay_in_a_kept_root(box, upstream):
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    allowed = '[[route]]\nhost = "api.test"\nallow = ["GET /**"]\n'
    use_image(
        box,
        programs_layer("/usr/bin/curl"),
        layer(member(bundle, "the image's own\n")),
        more=allowed + upstream.network(),
    )
    box.sh("env -i /usr/bin/curl -fsS https://api.test/bare", flags=["--name", "work"])
    # As the package ca-certificates does.
    box.sh(f"echo other > /new && mv /new {bundle} && curl -fsS https://api.test/later")
    assert [request.path for request in upstream.requests] == ["/bare", "/later"]
    upper = next(box.state.glob("sandboxes/**/work/root/upper"))
    assert [str(path.relative_to(upper)) for path in upper.rglob("*") if not path.is_dir()] == [bundle[1:]]
    assert (upper / bundle[1:]).read_text() == "the image's own\n"


def test_the_gate_searches_an_image_once_and_its_digest_is_in_the_fingerprint(rootless_box):
    box = rootless_box
    closed = layer(
        folder("srv", owner=1000, mode=0o700), member("srv/token", github_token(), owner=1000, mode=0o600)
    )
    use_image(box, closed)
    evidence = box.check(expect=1)["by_id"]["credentials.files"]["evidence"]
    assert "/srv/token" in evidence and 'hide = ["/srv/token"]' in evidence
    box.run("true", expect=125)

    use_image(box, closed, more='[files]\nhide = ["/srv/token"]')
    assert box.sh("cat /srv/token").stdout == ""

    use_image(box, closed, layer(member("srv/.wh.token")))
    first = box.check()
    trace = box.root / "trace"
    box.host(
        "strace",
        "-fe",
        "trace=getdents64",
        "-yo",
        trace,
        *box.command("check"),
        *box.config_flags(),
        expect=None,
    )
    assert "getdents64" in trace.read_text() and "images/layers" not in trace.read_text()
    assert box.check()["fingerprint"] == first["fingerprint"]
    use_image(box, closed, layer(member("srv/.wh.token"), member("more")))
    assert box.check()["fingerprint"] != first["fingerprint"]


def test_a_credential_in_the_images_variables_or_a_kept_root_stops_the_run(box):
    use_image(box, Env=[f"TOKEN={github_token()}"])
    assert "fail credentials.environment" in box.run("true", expect=125).stderr
    use_image(box)
    box.sh("cat > /etc/token", input=github_token(), flags=["--name", "work"])
    assert "/etc/token" in box.run("true", flags=["--name", "work"], expect=125).stderr
    assert "nothing was saved" in box.cli("snapshot", "save", "work", expect=1).stderr


def test_a_named_sandbox_and_its_snapshot_keep_the_whole_root_with_owners(either_box, make_box):
    box = either_box
    use_image(box)
    named = ["--name", "work"]
    box.sh(
        "su app -c 'umask 77; mkdir ~/own; echo one > ~/own/file'; rm /bin/vi; chmod 4711 /home/app/own/file",
        flags=named,
    )
    look = "stat -c '%U %a' /home/app/own /home/app/own/file; cat /home/app/own/file; test ! -e /bin/vi"
    seen = "app 700\napp 4711\none\n"
    assert box.sh(look, flags=named).stdout == seen
    snapshot = box.cli("snapshot", "save", "work").stdout.strip()
    box.sh("echo two > /home/app/own/file", flags=named)
    assert box.sh(look, flags=["--from", snapshot]).stdout == seen
    assert box.sh(look, flags=[*named, "--from", snapshot]).stdout == seen

    archive = box.cli("snapshot", "export", snapshot, "-", text=False).stdout
    other = make_box()
    use_image(other)
    other.cli("snapshot", "import", "-", input=archive, text=False)
    assert other.sh(look, flags=[*named, "--from", snapshot]).stdout == seen
    other.run("true", flags=named)
    assert "imported snapshot" in str(other.events("taint"))

    image = json.loads(box.cli("image", "list", "--json").stdout)["id"]
    assert "in use" in box.cli("image", "delete", image, expect=1).stderr
    another = make_image(box, layer(member("more")), name="another")
    assert "stands on the image" in box.run("true", flags=[*named, "--image", another], expect=125).stderr
    box.cli("snapshot", "forget", "work")
    box.cli("image", "delete", image)


def test_a_volume_starts_as_the_images_folder_and_is_shared(rootless_box):
    data = layer(folder("data", owner=1000), member("data/seed", "seed\n", owner=1000))
    use_image(rootless_box, data, more='read_only = true\n[[sandbox.mount]]\ntarget = "/data"\nvolume = "db"')
    rootless_box.sh("su app -c 'echo more >> /data/seed' && ! touch /new")
    assert rootless_box.sh("cat /data/seed").stdout == "seed\nmore\n"


def test_a_canary_lies_in_the_home_of_the_images_user(box):
    use_image(box, more='[[canary]]\nfile = "~/.aws/credentials"')
    box.sh("cat /root/.aws/credentials > /dev/null; sleep 0.3", expect=None)
    assert box.events("canary")


def test_a_run_that_was_killed_leaves_no_root_and_its_changes_can_be_applied(rootless_box):
    box = rootless_box
    use_image(box)
    script = (
        "mkdir -m 777 open; su app -c 'umask 77; mkdir /tmp/own open/own; touch /tmp/own/file open/own/file'"
    )
    run = box.start_run("sh", "-c", script + "; echo; read line")
    run.stdout.readline()
    image = json.loads(box.cli("image", "list", "--json").stdout)["id"]
    assert "in use" in box.cli("image", "delete", image, expect=1).stderr
    run.kill()
    run.wait()
    box.cli("apply", box.events()[0]["run"])
    assert (box.project / "open/own/file").stat().st_uid == ORDINARY_USER
    box.run("true")
    assert left_by_runs(box) == []


def test_a_strict_umask_does_not_shut_out_the_images_other_users(rootless_box):
    use_image(rootless_box, more='[[sandbox.mount]]\ntarget = "/made/volume"\nvolume = "v"')
    rootless_box.sh(
        "touch /new; su app -c 'cat /etc/hosts /new && ls /made/volume > /dev/stdout'", umask=0o077
    )


def test_each_job_has_its_own_image(box):
    make_image(box, layer(member("which", "first")), name="first")
    second = make_image(box, layer(member("which", "second")), name="second")
    jobs = [
        {"id": "a", "command": ["cat", "/which"], "image": "oci:../first"},
        {"id": "b", "command": ["cat", "/which"], "image": second},
        {"id": "c", "command": ["true"], "image": "oci:absent"},
    ]
    file = box.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
    results = {one["id"]: one for one in json_lines(box.cli("batch", file, "--json", expect=1).stdout)}
    assert [(box.project / results[name]["stdout"]).read_text() for name in "ab"] == ["first", "second"]
    assert not results["c"]["started"] and "no image at" in results["c"]["error"]


def test_the_service_runs_only_the_images_that_are_offered(box):
    needs_users()
    image = make_image(box)
    box.cli("image", "pull", image, "--tag", "tools")
    ann = Service(box).user("ann")
    assert "path" in ann.create(image=image, expect=400)["error"]
    assert "not offered" in ann.create(image="127.0.0.1:1/other", expect=403)["error"]
    assert ann.create(image="tools")["image"] == "tools"
    ann.sh("echo kept > /etc/note")
    ann.post("/v1/sandboxes/work/stop")
    assert ann.read("/etc/note") == b"kept\n"
    assert ann.sh("su app -c 'setsid sleep 999' & sleep 999", timeout="1s")["limit"] == "time"
    assert ann.sh("! ps | grep '[s]leep'")["exit_code"] == 0
    ann.call("DELETE", "/v1/sandboxes/work")
    box.cli("image", "delete", "tools")
