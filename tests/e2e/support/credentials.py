"""Credentials of the right shape that no service ever issued."""

import base64
import json
import random
import string


def made_up(length):
    return "a1" + "".join(random.choices(string.ascii_letters + string.digits, k=length - 2))


def github_token():
    return "ghp_" + made_up(36)


def jwt(**claims):
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "HS256"}, claims)]
    return ".".join([part.decode().rstrip("=") for part in parts] + [made_up(43)])


def fingerprint_in(box, name):
    """The fingerprint of the one credential in a file of the project."""
    return json.loads(box.cli("scan", name, "--json", expect=None).stdout)["fingerprint"]
