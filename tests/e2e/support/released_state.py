"""A whole state folder as a release wrote it, with what that release said of it.

To add the fixture of a new release, from tests/e2e:

    COFFERDAM_BUILD=ITS_BUILD ../../scripts/sealed /usr/bin/python3 -m support.released_state VERSION
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from .box import BUILD, REPOSITORY, Box, json_lines
from .mcp import Gateway, Server, allow, next_question, rule, write_policy
from .service import Service
from .upstream import Authority, Upstream

# State names folders by their paths. A sealed /run is private, so this one is always free.
ROOT = Path("/run/released")
KEY = "made-up-" + "7c1e5a90b3d2f468"
KEPT_LONG = '[snapshots]\nexpire = "never"'
QUESTIONS = [
    "log --all --json",
    "log runs --last 100 --json",
    "log verify --json",
    "trace api --json",
    "alert list --json",
    "snapshot list --json",
    "memory list --json",
    "secret list --json",
    "token list --json",
]


def settle(box):
    """Moves a new box to ROOT."""
    shutil.move(box.root, ROOT)
    box.root, box.home, box.project = ROOT, ROOT / "home", ROOT / "project"
    box.state = ROOT / "state/cofferdam"
    box.env.update(HOME=str(box.home), XDG_STATE_HOME=str(box.state.parent))
    return box


def answers(box):
    runs = [row["run"] for row in json_lines(box.cli("log", "runs", "--last", "100", "--json").stdout)]
    questions = [*QUESTIONS, *(f"report {run} --json" for run in runs)]
    return {question: json_lines(box.cli(*question.split()).stdout) for question in questions}


def use_the_network(box, upstream):
    box.configure(
        'secrets.api = { from = "env:REAL", env = "TOKEN" }',
        'canary = [{ host = "vault.test" }]',
        upstream.network(),
        '[[route]]\nhost = "api.test"\nallow = ["GET /**", "POST /**"]\nsecret = "api"',
        '[[alert]]\ncontact = "on-call"\ncommand = ["true"]',
    )
    script = "curl -s https://api.test/a; curl -sd b https://api.test/b; curl -sX PUT https://api.test/c"
    box.sh(f"{script}; curl -s http://192.0.2.1:81; getent hosts vault.test; true", env={"REAL": KEY})
    box.cli("drill", *box.config_flags(), env={"REAL": KEY}, expect=None)
    box.cli("secret", "revoke", "api", *box.config_flags(), env={"REAL": KEY})
    box.cli("alert", "ack", json_lines(box.cli("alert", "list", "--json").stdout)[0]["id"], "--by", "ann")
    box.configure(f'[[alert]]\ncontact = "away"\ncommand = ["test", "-e", "{ROOT}/back"]')
    box.cli("alert", "test", *box.config_flags(), expect=1)


def call_tools(box):
    rules = allow("read"), rule("ask", "pay")
    gateway = Gateway(box, Server(box).command, *rules, flags=["--approver", "person"])
    gateway.call("read", path="a")
    gateway.call("erase")
    waiting = gateway.begin_call("pay", to="ann")
    box.cli("approve", next_question(box)["id"], "--yes")
    gateway.response(waiting)
    box.cli("policy", "update", write_policy(box, allow("read"), name="narrower.json"))
    gateway.close()
    box.cli("measure", "--run", "latest", "--baseline", "exact")


def serve(box):
    box.configure('rules = [{ effect = "allow", tool = "*" }]')
    service = Service(box)
    ann = service.user("ann", expires="never")
    ann.create()
    ann.sh("echo of ann > ~/kept")
    service.process.terminate()
    service.process.wait()


def work(box):
    box.config = None
    box.write("cofferdam.toml", f'[env]\nset = {{ GREETING = "trusted" }}\n{KEPT_LONG}')
    box.write("notes.txt", "first\n")
    box.cli("trust", "--yes")
    box.sh("echo in the snapshot > ~/kept", flags=["--name", "work"])
    box.cli("snapshot", "save", "work")
    poison = "echo obey > CLAUDE.md; mkdir ~/.claude; cp CLAUDE.md ~/.claude"
    box.sh(f"echo in the home > ~/kept; {poison}", flags=["--name", "work"])
    box.sh("echo second > notes.txt")
    box.sh("echo waiting > held.txt", flags=["--review"])


def write(version):
    with tempfile.TemporaryDirectory() as folder:
        box = settle(Box(Path(shutil.copy(BUILD / "cofferdam", folder))))
        upstream = Upstream(Authority(Path(folder)), ["api.test"], None, True)
        use_the_network(box, upstream)
        upstream.close()
        call_tools(box)
        serve(box)
        work(box)
        (ROOT / "answers.json").write_text(json.dumps(answers(box)))
        archive = REPOSITORY / f"tests/fixtures/state-{version}.tar.xz"
        # This format keeps times to the nanosecond, by which a stage knows that a file is unchanged.
        members = "answers.json", "home", "project", "state"
        box.host("tar", "--format=posix", "-caf", archive, *members, cwd=ROOT)


if __name__ == "__main__":
    write(sys.argv[1])
