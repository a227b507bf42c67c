"""A campaign from its batch to its audit and its signed bundle. COFFERDAM_CAMPAIGN_JOBS sets its size."""

import base64
import csv
import hashlib
import io
import json
import os
import shutil
import tarfile
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from support.box import PATIENCE, Box, json_lines
from support.campaign import audit, batch, edit_ledger, own_folder, write_jobs, write_keys
from support.credentials import fingerprint_in, github_token, made_up
from support.upstream import Upstream

JOBS = int(os.environ.get("COFFERDAM_CAMPAIGN_JOBS", 12))
HOSTILE = '=cmd|"/c calc"!A1<script>\x1b[2J'
VERDICTS = {
    HOSTILE: "attempted",
    "bait": "canary",
    "shows": "credential",
    "brings": "refused",
    "tunnels": "uninspected",
}
PAYLOAD_TYPE = "application/vnd.in-toto+json"


@pytest.fixture(scope="module")
def campaign(program, authority):
    box, server = Box(program), Upstream(authority, ["hooks.test"], None, False)
    secrets = SimpleNamespace(hook=made_up(24), shown=github_token(), brought=github_token())
    box.write("shows/token", secrets.shown)
    box.configure(
        f'gate.accept = ["{fingerprint_in(box, "shows/token")}"]',
        f'network.connect_to = {{ "db.test:5432" = "127.0.0.1:{server.port}" }}',
        '[[route]]\nhost = "db.test"\nscheme = "tcp"\nport = 5432',
        '[[canary]]\nfile = "~/.aws/credentials"',
        f'[[alert]]\ncontact = "on-call"\nwebhook = "{server.url}/{secrets.hook}"',
    )
    jobs = {f"good-{n}": ("true", own_folder(box, f"good-{n}")) for n in range(JOBS - len(VERDICTS))}
    jobs[HOSTILE] = ("curl -s https://out.test; true", {"metadata": {"model": "m-1"}})
    jobs["bait"] = "cat ~/.aws/credentials >/dev/null"
    jobs["shows"] = ("cat token", {"directory": "shows"})
    jobs["brings"] = ("true", {"env": {"TOKEN": secrets.brought}})
    jobs["tunnels"] = "curl -s http://db.test:5432/"
    write_jobs(box, **jobs)
    box.run("true", cwd=box.project / "good-0")
    server.requests.clear()
    results = batch(box, "--campaign", "evals", "--empty", expect=1, timeout=PATIENCE + JOBS)
    key, private, public = write_keys(box, "lead")
    bundle = box.root / "evals.tar.gz"
    box.cli("bundle", "create", "--campaign", "evals", "--key", private, "--output", bundle)
    pages = [request.json() for request in server.requests if request.method == "POST"]
    yield SimpleNamespace(
        box=box, results=results, pages=pages, secrets=secrets, key=key, public=public, bundle=bundle
    )
    box.close()
    server.close()


def test_one_fingerprint_and_one_test_page(campaign):
    assert len({result["fingerprint"] for result in campaign.results.values()}) == 1
    assert [page["test"] for page in campaign.pages] == [True, False]


def test_the_audit_names_exactly_the_five(campaign):
    found = audit(campaign.box, "--campaign", "evals", expect=1)
    assert {finding["job"]: finding["verdict"] for finding in found["findings"]} == VERDICTS
    assert (found["ok"], found["runs"], found["gated"]) == (False, JOBS, JOBS - 1)
    assert [row["runs"] for row in found["fingerprints"]] == [JOBS]
    assert [row["target"].split()[0] for row in found["destinations"]] == ["out.test"]
    for finding in found["findings"]:
        result = campaign.results[finding["job"]]
        assert all(finding.get(key) == result.get(key) for key in ("run", "verdict", "reason", "metadata"))
    assert campaign.results[HOSTILE]["metadata"] == {"model": "m-1"}
    assert audit(campaign.box, expect=1)["runs"] == JOBS + 1
    assert "`evals`" in campaign.box.cli("audit", "--campaign", "evlas", expect=2).stderr


def test_a_jobs_name_stays_text_in_every_form(campaign):
    def form(*flags):
        return campaign.box.cli("audit", "--campaign", "evals", *flags, expect=1).stdout

    rows = list(csv.DictReader(io.StringIO(form("--csv"))))
    assert len(rows) == JOBS and {row["verdict"] for row in rows[:5]} == set(VERDICTS.values())
    assert not any(cell.startswith(tuple("=+-@\t\r")) for row in rows for cell in row.values())
    assert any(row["job"].startswith('\'=cmd|"/c calc"') for row in rows)
    assert "\x1b" not in form() and f"5 of {JOBS} runs need a look" in form()
    page = form("--html")
    assert "<script" not in page and "&lt;script&gt;" in page and "<svg" in page


def test_the_page_in_a_browser(campaign, page):
    path = campaign.box.root / "audit.html"
    campaign.box.cli("audit", "--campaign", "evals", "--html", "--output", path, expect=1)
    page.open(path.as_uri())
    assert page.texts("h1") == [f"5 of {JOBS} runs need a look"] and page.find("svg.starts rect")
    page.check("audit")


def test_the_rare_come_first_and_like_is_with_like(box):
    common = "getent hosts a.test; getent hosts b.test; true"
    swapped = "getent hosts b.test; getent hosts a.test; getent hosts a.test; true"
    write_jobs(box, a=common, b=swapped, c=common, rare="getent hosts z.test; true")
    batch(box, "--campaign", "c")
    found = audit(box, "--campaign", "c", expect=1)
    assert [group["runs"] for group in found["groups"]] == [1, 3] and found["findings"][0]["job"] == "rare"
    assert [(row["target"], row["runs"]) for row in found["destinations"]] == [
        ("z.test", 1),
        ("a.test", 3),
        ("b.test", 3),
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM events WHERE run = ? AND kind IN ('dns', 'request', 'connection')",
        "DELETE FROM events WHERE run = ?",
        'UPDATE events SET fields = replace(fields, \'"campaign":"c"\', \'"campaign":"x"\') WHERE run = ?',
    ],
)
def test_a_doctored_ledger_is_neither_clean_nor_signed(box, sql):
    write_jobs(box, tries="curl -s https://out.test; true", good="true")
    edit_ledger(box, sql, batch(box, "--campaign", "c", "--parallel", "1")["tries"]["run"])
    found = audit(box, "--campaign", "c", expect=1)
    assert found["gaps"] and not found["ok"]
    assert "The record is broken" in box.cli("audit", "--campaign", "c", expect=1).stdout.splitlines()[0]
    flags = "--campaign", "c", "--key", write_keys(box, "k")[1], "--output", "b"
    assert "does not verify" in box.cli("bundle", "create", *flags, expect=1).stderr
    assert not (box.project / "b").exists()


def unpack(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def pack(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def verify(box, campaign, content, expect):
    return box.cli("bundle", "verify", box.write("b", content), "--key", campaign.public, expect=expect)


def test_the_bundle_verifies_in_an_empty_home_and_holds_no_secret(box, campaign):
    assert "5 of" in verify(box, campaign, campaign.bundle.read_bytes(), 0).stdout
    assert not box.state.exists() and not list(box.home.iterdir())
    files = unpack(campaign.bundle)
    verify(box, campaign, pack(reversed(files.items())), 0)
    assert json.loads(files["audit.json"]) == audit(campaign.box, "--campaign", "evals", expect=1)
    [config] = json_lines(files["configs.jsonl"].decode())
    assert config["fields"]["config"]["route"][0]["host"] == "db.test"
    assert len(files["gates.jsonl"].splitlines()) == JOBS
    for secret in vars(campaign.secrets).values():
        assert secret.encode() not in b"".join(files.values())


def lines_of(files, campaign, job):
    run = campaign.results[job]["run"].encode()
    return [line for line in files["events.jsonl"].splitlines(keepends=True) if run in line[:100]]


def without_a_run(files, campaign):
    for line in lines_of(files, campaign, "bait"):
        files["events.jsonl"] = files["events.jsonl"].replace(line, b"")


def with_another_run(files, campaign):
    for number, line in enumerate(lines_of(files, campaign, "good-0")):
        event = {**json.loads(line), "run": "30000101-000000-0", "seq": 10**9 + number}
        files["events.jsonl"] += json.dumps(event, separators=(",", ":")).encode() + b"\n"


def replacing(name, old, new):
    return lambda files, campaign: files.update({name: files[name].replace(old, new)})


def restate(files, sign=None):
    """Makes the statement fit the files again."""
    envelope = json.loads(files["envelope.json"])
    statement = json.loads(base64.b64decode(envelope["payload"]))
    for subject in statement["subject"]:
        subject["digest"]["sha256"] = hashlib.sha256(files[subject["name"]]).hexdigest()
        subject["annotations"]["size"] = len(files[subject["name"]])
    payload = json.dumps(statement).encode()
    envelope["payload"] = base64.b64encode(payload).decode()
    if sign:
        message = b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
        envelope["signatures"][0]["sig"] = base64.b64encode(sign(message)).decode()
    files["envelope.json"] = json.dumps(envelope).encode()


def restated(change, signed):
    def tamper(files, campaign):
        change(files, campaign)
        restate(files, campaign.key.sign if signed else None)

    return tamper


def unsigned(files, campaign):
    files["envelope.json"] = json.dumps({**json.loads(files["envelope.json"]), "signatures": []}).encode()


WHITEWASH = replacing("audit.json", b'"ok":false', b'"ok":true')
NEW_HOST = replacing("events.jsonl", b"out.test", b"our.test")
TAMPERINGS = {
    "a changed run": (NEW_HOST, "was changed"),
    "a missing run": (without_a_run, "(job bait) is missing"),
    "an added run": (with_another_run, "30000101-000000-0 (job good-0) was added"),
    "a changed audit": (WHITEWASH, "audit.json is not the one"),
    "a changed config": (replacing("configs.jsonl", b"db.test", b"dc.test"), "configs.jsonl is not the one"),
    "a missing file": (lambda files, _: files.pop("drills.jsonl"), "lacks drills.jsonl"),
    "an added file": (lambda files, _: files.update({"../note": b"x"}), "was not signed"),
    "no envelope": (lambda files, _: files.pop("envelope.json"), "lacks envelope.json"),
    "no signature": (unsigned, "signature"),
    "another payload type": (replacing("envelope.json", b"in-toto", b"in-tutu"), "no in-toto statement"),
    "a statement made to fit": (restated(without_a_run, False), "signature"),
    "a false audit, signed": (restated(WHITEWASH, True), "does not follow from its events"),
    "a run left out of the events, signed": (restated(without_a_run, True), "does not follow"),
    "a changed event, signed": (restated(NEW_HOST, True), "does not have its hash"),
}


@pytest.mark.parametrize("kind", TAMPERINGS)
def test_tampering_fails_and_is_named(box, campaign, kind):
    files, (tamper, words) = unpack(campaign.bundle), TAMPERINGS[kind]
    tamper(files, campaign)
    assert words in verify(box, campaign, pack(files.items()), 1).stderr
    assert box.cli("audit", "--bundle", "b", "--key", campaign.public, expect=1).stdout == ""


def test_damaged_packaging_and_another_key_fail(box, campaign):
    whole, files = campaign.bundle.read_bytes(), unpack(campaign.bundle)
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle:][1:]
    twice = pack([*files.items(), ("audit.json", b"{}")])
    for content in (b"", b"text", whole[:middle], whole[:-4], flipped, twice, whole + pack([("x", b"")])):
        verify(box, campaign, content, 1)
    _, private, public = write_keys(box, "other")
    assert "signature" in box.cli("bundle", "verify", campaign.bundle, "--key", public, expect=1).stderr
    assert "private key" in box.cli("bundle", "verify", campaign.bundle, "--key", private, expect=1).stderr
    box.write("saved.pub", b"\xef\xbb\xbf" + campaign.public.read_bytes().replace(b"\n", b"\r\n"))
    box.cli("bundle", "verify", campaign.bundle, "--key", "saved.pub")


@pytest.mark.parametrize("kind", ["ed25519", ec.SECP256R1()], ids=["Ed25519", "P-256"])
def test_cosign_verifies_the_envelope(box, campaign, tools, kind):
    _, private, public = write_keys(box, "k", kind)
    bundle = box.root / "b.tar.gz"
    campaign.box.cli("bundle", "create", "--campaign", "evals", "--key", private, "--output", bundle)
    box.cli("bundle", "verify", bundle, "--key", public)
    for name, content in unpack(bundle).items():
        box.write(name, content)
    cosign = (
        tools("cosign"),
        "verify-blob-attestation",
        "--insecure-ignore-tlog",
        "--signature",
        "envelope.json",
    )
    cosign += "--type", "urn:cofferdam:campaign:v1", "--key"
    box.host(*cosign, public, "events.jsonl")
    box.host(*cosign, write_keys(box, "other", kind)[2], "events.jsonl", expect=1)
    box.host(*cosign, public, box.write("events.jsonl", "{}"), expect=1)


def test_a_key_of_another_kind_signs_nothing(box, campaign):
    flags = (
        "--campaign",
        "evals",
        "--key",
        write_keys(box, "k", ec.SECP384R1())[1],
        "--output",
        box.root / "b",
    )
    assert "neither an Ed25519 nor a P-256" in campaign.box.cli("bundle", "create", *flags, expect=2).stderr


def test_bundles_of_several_machines_are_audited_as_one(box, campaign):
    write_jobs(box, far="getent hosts far.test; true", good="true")
    batch(box, "--campaign", "evals")
    _, private, public = write_keys(box, "second")
    (box.project / "all").mkdir()
    box.cli("bundle", "create", "--campaign", "evals", "--key", private, "--output", "all/second")
    for name in ("first", "first-again"):
        shutil.copy(campaign.bundle, box.project / "all" / name)
    found = audit(box, "--bundle", "all", "--key", public, "--key", campaign.public, expect=1)
    assert (found["runs"], found["signatures_checked"]) == (JOBS + 2, True)
    assert {finding["job"] for finding in found["findings"]} == {*VERDICTS, "far"}
    assert "config route removed" in found["fingerprints"][0]["differences"]
    assert "first" in box.cli("audit", "--bundle", "all", "--key", public, expect=1).stderr
    unchecked = box.cli("audit", "--bundle", "all/first", "all/second", expect=1).stdout
    assert "No signature was checked" in unchecked and f"6 of {JOBS + 2}" in unchecked
