"""Named sandboxes, snapshots and their archives."""

import io
import json
import tarfile
import time

import pytest

from support.box import json_lines
from support.images import layer
from support.service import Service
from support.trees import listing, paused_run

TOKEN = "gh" + "p_" + "Zq3Lm8Xv1Rt6Yb4Nc9Kd2Hs7Wf5Gj0PaEuTi"
NAMED = ["--name", "work"]


def save(box, *flags):
    return box.cli("snapshot", "save", "work", *flags).stdout.strip()


def test_a_name_keeps_a_home(any_box):
    process = paused_run(any_box, "echo kept >~/note", NAMED)
    assert "in use" in any_box.cli("snapshot", "save", "work", expect=1).stderr
    process.communicate()
    assert any_box.sh("ls -A ~").stdout == ""
    any_box.configure('[workspace]\nname = "work"')
    assert any_box.sh("cat ~/note").stdout == "kept\n"
    assert any_box.cli("snapshot", "list").stdout == ""
    assert "cannot name a sandbox" in any_box.run("true", flags=["--name", "../x"], expect=125).stderr


def test_a_run_starts_from_a_snapshot_only_when_asked(any_box):
    box = any_box
    box.sh("echo one >~/note; touch /tmp/scratch in-workspace; mkdir -m 0 ~/closed", flags=NAMED)
    first = save(box)
    box.sh("echo two >~/note", flags=NAMED)
    box.configure('[workspace]\nname = "work"')
    restored = box.sh("ls -A ~; cat ~/note; echo three >~/note", flags=["--from", first])
    assert restored.stdout == "closed\nnote\none\n"
    assert box.events("gate")[0]["ok"] and box.events("snapshot.restored")[0]["id"] == first
    assert box.sh("cat ~/note").stdout == "two\n"
    assert box.sh("cat ~/note", flags=[*NAMED, "--from", first]).stdout == "one\n"
    box.cli("snapshot", "delete", first)
    assert "no snapshot" in box.run("true", flags=["--from", first], expect=125).stderr


def listed(box, *flags):
    return [row["id"] for row in json_lines(box.cli("snapshot", "list", "--json", *flags).stdout)]


def test_forgetting_a_name_removes_its_home_and_keeps_its_snapshots(box):
    process = paused_run(box, "echo kept >~/note", NAMED)
    assert "in use" in box.cli("snapshot", "forget", "work", expect=1).stderr
    process.communicate()
    saved = save(box)
    box.cli("snapshot", "forget", "work")
    assert list(box.state.rglob("note")) == [] and box.sh("ls -A ~", flags=NAMED).stdout == ""
    assert box.sh("cat ~/note", flags=["--from", saved]).stdout == "kept\n"


def test_a_snapshot_expires_after_the_lifetime_that_it_was_saved_with(box):
    saved = {}
    for lifetime in ("never", "1h", "1s"):
        box.configure(f'snapshots.expire = "{lifetime}"')
        box.sh(f"echo {lifetime} >~/note", flags=NAMED)
        saved[lifetime] = save(box, *box.config_flags())
    time.sleep(1.1)
    assert "no snapshot" in box.run("true", flags=["--from", saved["1s"]], expect=125).stderr
    assert set(listed(box)) == {saved["never"], saved["1h"]}
    expired = json_lines(box.cli("log", "--all", "--kind", "snapshot.expired", "--json").stdout)
    assert [event["id"] for event in expired] == [saved["1s"]]


def test_owner_reaches_the_snapshots_and_memory_of_one_user_of_the_service(box):
    box.configure('rules = [{effect = "allow", tool = "*"}]')
    ann = Service(box).user("ann")
    ann.create()
    ann.post("/v1/sandboxes/work/results", {"tool": "read", "result": "from a stranger"})
    ann.sh("mkdir ~/.claude; echo poison >~/.claude/CLAUDE.md")
    ann.post("/v1/sandboxes/work/stop")

    def remembered(*flags):
        return [row["id"] for row in json_lines(box.cli("memory", "list", "--json", *flags).stdout)]

    anns, others = ["--owner", "ann"], [[], ["--owner", "bob"]]
    saved = save(box, *anns)
    [entry] = remembered(*anns)
    assert listed(box, *anns) == [saved] and "+poison" in box.cli("memory", "show", entry, *anns).stdout
    for other in others:
        assert listed(box, *other) == remembered(*other) == []
        box.cli("snapshot", "delete", saved, *other, expect=2)
        box.cli("memory", "trust", entry, *other, expect=2)
    box.cli("memory", "trust", entry, *anns)
    box.cli("snapshot", "delete", saved, *anns)
    assert listed(box, *anns) == remembered(*anns) == []


def test_a_credential_is_saved_only_if_accepted_and_then_meets_the_gate(box):
    box.sh("cat >~/token", flags=NAMED, input=TOKEN)
    refusal = box.cli("snapshot", "save", "work", expect=1).stderr
    assert "~/token" in refusal and TOKEN not in refusal
    saved = save(box, "--accept", refusal.split("github-token ")[1].split()[0])
    assert json_lines(box.cli("snapshot", "list", "--json").stdout)[0]["exposed"][0]["path"] == "token"
    assert "token" in box.run("true", flags=["--from", saved], expect=125).stderr


def test_an_old_snapshot_brings_back_no_revoked_credential(box, upstream):
    box.env["API_TOKEN"] = TOKEN
    box.configure(
        upstream.network(),
        """
        [secrets.api]
        from = "env:API_TOKEN"
        env = "API_TOKEN"
        [[route]]
        host = "api.test"
        allow = ["GET /user"]
        secret = "api"
        """,
    )
    call = 'curl -s -o /dev/null -w %{http_code} --oauth2-bearer "$(cat ~/saved)" https://api.test/user'
    assert box.sh(f"echo $API_TOKEN >~/saved; {call}", flags=NAMED).stdout == "200"
    saved = save(box)
    box.cli("secret", "revoke", "api", *box.config_flags())
    calls = len(upstream.requests)
    assert box.sh(call, flags=["--from", saved]).stdout == "403"
    assert len(upstream.requests) == calls


def export(box):
    """The named home's id and its archive's members, as standard tools read them. No snapshot is left."""
    saved = save(box)
    box.cli("snapshot", "export", saved, "../a.tar.zst")
    box.cli("snapshot", "delete", saved)
    plain = box.host("zstd", "-dc", "../a.tar.zst", text=False).stdout
    with tarfile.open(fileobj=io.BytesIO(plain)) as archive:
        return saved, [(m, archive.extractfile(m).read() if m.isfile() else b"") for m in archive]


@pytest.fixture
def exported(box):
    box.sh("mkdir ~/d; echo text >~/d/f; ln -s d/f ~/lïnk", flags=NAMED)
    return export(box)


def member(name, kind=tarfile.REGTYPE, target="", mode=0o644, content=b""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode, info.size = kind, target, mode, len(content)
    return info, content


def refusal_of(box, archive):
    path = box.write(box.root / "hostile", archive)
    before = listing(box.root)
    refusal = box.cli("snapshot", "import", *box.config_flags(), path, expect=2).stderr
    assert listing(box.root) == before
    return refusal


def test_an_archive_is_standard_and_an_imported_one_taints(box, exported):
    saved, members = exported
    assert [info.name for info, _ in members] == ["snapshot.json", "home/d", "home/d/f", "home/lïnk"]
    imported = box.cli("snapshot", "import", "-", input=layer(*members), text=False)
    assert imported.stdout.decode().strip() == saved
    box.configure("[workspace]\ntrusted = true")
    assert box.sh("cat ~/lïnk", flags=["--from", "work"]).stdout == "text\n"
    assert [event["source"] for event in box.events("taint")] == [f"imported snapshot {saved}"]


def test_a_hostile_or_damaged_archive_is_refused_and_changes_nothing(box, exported):
    _, sound = exported
    escape = member("home/out", tarfile.SYMTYPE, str(box.project))
    for cause, extra in [
        ("outside the home", [member("home/../../x")]),
        ("outside the home", [member(f"{box.project}/x")]),
        ("behind a link", [escape, member("home/out/x")]),
        ("listed twice", [escape, member("home/out", tarfile.DIRTYPE), member("home/out/x")]),
        ("hard link", [member("home/h", tarfile.LNKTYPE, "/etc/hostname")]),
        ("not a file", [member("home/null", tarfile.CHRTYPE)]),
        ("setuid", [member("home/s", mode=0o4755)]),
        ("altered", [member("home/added", content=b"x")]),
    ]:
        assert cause in refusal_of(box, layer(*sound, *extra))
    header = json.loads(sound[0][1])
    for cause, change in [("newer", {"version": 2}), ("cannot name", {"name": "../x"})]:
        altered = json.dumps(header | change).encode()
        assert cause in refusal_of(box, layer(member("snapshot.json", content=altered)))
    packed = (box.root / "a.tar.zst").read_bytes()
    flipped = layer(*sound).replace(b"text", b"evil")
    for damaged in (packed[: len(packed) // 2], b"", b"no archive" * 100, flipped):
        assert "not imported" in refusal_of(box, damaged)


def test_an_archive_may_be_256_folders_deep_and_no_more(box):
    deepest = "/d" * 256
    box.sh(f"mkdir -p ~{deepest}", flags=NAMED)
    saved, sound = export(box)
    assert "more than 256 folders deep" in refusal_of(box, layer(*sound, member(f"home{deepest}/d/f")))
    box.cli("snapshot", "import", "../a.tar.zst")
    box.sh(f"test -d ~{deepest}", flags=["--from", saved])


def test_a_decompression_bomb_is_refused(box, exported):
    _, sound = exported
    box.write(box.root / "snapshot.json", sound[0][1])
    script = "cd ..; truncate -s 300M home/zeros; tar -c snapshot.json home/zeros | zstd -1; rm home/zeros"
    assert "bomb" in refusal_of(box, box.host("sh", "-c", script, text=False).stdout)
    box.configure("[snapshots]\nmax_import = 4")
    assert "max_import" in refusal_of(box, layer(*sound))
    box.configure("[snapshots]\nmax_import = 5")
    box.cli("snapshot", "import", *box.config_flags(), "../a.tar.zst")


def test_replacing_a_home_is_said_and_recorded_though_the_gate_then_refuses(box):
    box.run("true", flags=NAMED)
    saved = save(box)
    box.write(".env", f"KEY={TOKEN}")
    assert f"now is snapshot {saved}" in box.run("true", flags=[*NAMED, "--from", saved], expect=125).stderr
    assert [event["id"] for event in box.events("snapshot.restored")] == [saved]
