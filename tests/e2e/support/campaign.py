"""Batches with a campaign's name, their audits, and the keys that sign their bundles."""

import json
import sqlite3
from contextlib import closing

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from support.box import json_lines


def write_jobs(box, **scripts):
    """Each is a shell script, or a script and more keys."""
    pairs = {name: job if isinstance(job, tuple) else (job, {}) for name, job in scripts.items()}
    jobs = [{"id": name, "command": ["sh", "-c", script], **more} for name, (script, more) in pairs.items()]
    return box.write("jobs.jsonl", "".join(json.dumps(job) + "\n" for job in jobs))


def own_folder(box, name):
    (box.project / name).mkdir()
    return {"directory": name}


def batch(box, *flags, expect=0, **options):
    done = box.cli("batch", "jobs.jsonl", "--json", *box.config_flags(), *flags, expect=expect, **options)
    return {result["id"]: result for result in json_lines(done.stdout)}


def audit(box, *flags, expect):
    return json.loads(box.cli("audit", "--json", *flags, expect=expect).stdout)


def edit_ledger(box, sql, *values):
    with closing(sqlite3.connect(box.state / "ledger.db")) as ledger, ledger:
        assert ledger.execute(sql, values).rowcount > 0


def write_keys(box, name, kind="ed25519"):
    """Returns the private key, and the paths of both halves."""
    key = ed25519.Ed25519PrivateKey.generate() if kind == "ed25519" else ec.generate_private_key(kind)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return key, box.write(box.root / f"{name}.pem", private), box.write(box.root / f"{name}.pub", public)
