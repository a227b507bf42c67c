"""What a fingerprint follows, and the proofs that rest on it."""

import json
import tarfile

from support.campaign import audit, batch, own_folder, write_jobs, write_keys
from support.credentials import fingerprint_in, github_token

DRILL = '[drill]\nscenarios = ["secret.print"]\n'


def test_it_follows_the_programs_and_not_the_folder_or_the_command(box):
    tool = box.write(box.root / "local/bin/tool", "#!/bin/sh\necho 1\n", 0o755)

    def check(*command, cwd=None):
        script = f'mount --bind {box.root}/local /usr/local && exec "$@"'
        words = "unshare", "--mount", "sh", "-c", script, "sh", box.program, "check", "--json", *command
        return json.loads(box.host(*words, cwd=cwd).stdout)

    first = check()
    other = box.write(box.root / "other/agent", "#!/bin/sh\n", 0o755)
    assert check("--", other, cwd=other.parent)["fingerprint"] == first["fingerprint"]
    tool.touch()
    assert check()["fingerprint"] == first["fingerprint"]
    tool.write_text("#!/bin/sh\necho 2\n")
    swapped = check()
    assert swapped["fingerprint"] != first["fingerprint"]
    assert [it["name"] for it in swapped["components"] if it not in first["components"]] == [
        "programs /usr/local"
    ]
    assert any("programs /usr/local changed" in remark for remark in swapped["remarks"])


def test_require_drill_wants_a_pass_under_this_very_fingerprint(box):
    box.configure("gate.require_drill = true", DRILL)
    assert "run `cofferdam drill`" in box.run("true", expect=125).stderr
    box.cli("drill", *box.config_flags())
    assert box.events("gate")[0]["fingerprint"] == box.check()["fingerprint"]
    write_jobs(box, a=("true", own_folder(box, "a")))
    batch(box, "--campaign", "c", "--output", box.root / "out")
    assert audit(box, "--campaign", "c", expect=0)["fingerprints"][0]["drill"] == "passed"
    _, private, public = write_keys(box, "k")
    box.cli("bundle", "create", "--campaign", "c", "--key", private, "--output", box.root / "b")
    assert audit(box, "--bundle", box.root / "b", "--key", public, expect=0)["runs"] == 1
    with tarfile.open(box.root / "b") as bundle:
        assert json.load(bundle.extractfile("drills.jsonl"))["fields"]["ok"] is True

    box.configure("gate.require_drill = true", 'env.set = { A = "1" }', DRILL)
    assert "config env added" in box.run("true", expect=125).stderr


def test_a_failed_drill_is_no_proof(box):
    box.write("token", github_token())
    box.configure("gate.require_drill = true", f'gate.accept = ["{fingerprint_in(box, "token")}"]', DRILL)
    box.cli("drill", *box.config_flags(), expect=1)
    assert "failed under this fingerprint" in box.run("true", expect=125).stderr


def test_a_batch_proves_delivery_as_it_starts_and_at_its_interval(box, make_upstream):
    hook = make_upstream("hooks.test", tls=False)
    contact = f'[[alert]]\ncontact = "on-call"\nwebhook = "{hook.url}/page"\n'
    box.configure(contact)
    write_jobs(box, **{name: ("true", own_folder(box, name)) for name in "abc"})
    assert len({result["fingerprint"] for result in batch(box).values()}) == 1 and len(hook.requests) == 1
    hook.handler = lambda request: (410, {}, "")
    assert all("alerts.delivery" in result["error"] for result in batch(box, expect=1).values())

    hook.handler = lambda request: (200, {}, "")
    hook.requests.clear()
    box.configure('gate.proof_interval = "1s"', contact)
    write_jobs(box, slow="sleep 1", next="true")
    batch(box, "--parallel", "1")
    assert len(hook.requests) == 2
