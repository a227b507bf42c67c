"""Made-up credentials, and ways to look for them."""

import base64
import json
import secrets

# Prints everything that a process inside can read of its environment, its processes and its private folders.
DUMP_EVERYTHING = (
    "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n';"
    ' find "$HOME" . /etc /run /tmp /dev/shm -xdev -type f -size -256k -not -name everything'
    " -exec cat {} + 2>/dev/null | tr -cd '[:print:]\\n'"
)


def made_up_key():
    return "made-up-" + secrets.token_hex(16)


def made_up_jwt(**claims):
    parts = [json.dumps({"alg": "RS256"}).encode(), json.dumps(claims).encode(), secrets.token_bytes(32)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def state_holds(box, value):
    """Whether any file of the state folder, the ledger among them, holds the value."""
    return any(value.encode() in path.read_bytes() for path in box.state.rglob("*") if path.is_file())
