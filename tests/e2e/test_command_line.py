"""Usage errors, help, the manual, and the layering check."""

import re
import subprocess

import pytest

from support.box import REPOSITORY
from support.keys import made_up_key
from support.mcp import Server, write_policy


def listed_commands(box, *path):
    text = box.cli(*path, "--help").stdout
    assert "Example:\n  " in text and "cofferdam" in text.partition("Example:")[2], path
    names = re.findall(r"^  (\S+)", text.partition("Commands:")[2].partition("\n\n")[0], re.M)
    return [path] + [found for name in names for found in listed_commands(box, *path, name)]


def test_every_command_has_help_with_an_example_and_is_in_the_man_page(box):
    commands = listed_commands(box)
    assert {("run",), ("log", "verify"), ("policy", "compare")} <= set(commands)
    page = box.cli("manual", "man").stdout.replace("\\-", "-")
    assert all(" ".join(("cofferdam", *command)) in page for command in commands)


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["chekc"], 2, "did you mean `check`?"),
        (["check", "--jsno"], 2, "did you mean `--json`?"),
        (["check", "--js"], 2, "unknown option --js"),
        (["check", "--json=1"], 2, "takes no value"),
        (["check", "--config"], 2, "needs a value"),
        (["check", "--config", "a", "--config", "b"], 2, "given twice"),
        (["log", "one", "two"], 2, "`two`"),
        (["manual"], 2, "FORMAT is needed"),
        (["run", "--live", "--review", "--", "true"], 125, "choose one"),
        (["run", "--config", "absent.toml", "--", "true"], 125, "absent.toml"),
    ],
)
def test_bad_usage_names_its_cause(box, arguments, status, message):
    done = box.cli(*arguments, expect=status)
    assert message in done.stderr and done.stdout == ""


@pytest.mark.parametrize(
    "config, message",
    [
        ("[files]\n\nraed = []", "config.toml:3: unknown key `raed` in [files]; did you mean `read`?"),
        ("[limts]", "config.toml:1: unknown key `limts`"),
        ("[limits]\ntime = 5", "config.toml:2: `time` in [limits] must be a duration"),
        ('[limits]\nmemory = "15M"', "at least"),
        ("[env]\nset = { CI = 1 }", "in quotes"),
        ("[files", "config.toml:1: invalid TOML"),
    ],
)
def test_a_bad_config_starts_nothing(box, config, message):
    box.configure(config)
    assert message in box.run("touch", "started", expect=125).stderr
    box.cli("check", *box.config_flags(), expect=2)
    assert not (box.project / "started").exists()


def test_the_command_may_follow_without_dashes(box):
    assert box.cli("run", "--live", "echo", "--live").stdout == "--live\n"


def test_a_result_that_cannot_be_written_is_no_success(box):
    with open("/dev/full", "w") as full:
        assert "cannot write" in box.cli("check", "--json", stdout=full, expect=3).stderr


def test_bash_completes_commands_and_options(box):
    script = (
        box.cli("manual", "bash").stdout
        + '\nCOMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cofferdam; echo "$COMPREPLY"'
    )
    for words, completed in (
        (["doc"], "doctor"),
        (["log", "ve"], "verify"),
        (["run", "--live", "--con"], "--config"),
    ):
        assert box.host("bash", "-c", script, "-", "cofferdam", *words).stdout == completed + "\n"


def test_the_layering_check_finds_an_include_from_below(box):
    box.write("CMakeLists.txt", "cofferdam_row(base)\ncofferdam_row(policy ledger)\n")
    box.write("src/base/a.cpp", '#include "base/a.hpp"\n')
    check = [REPOSITORY / "scripts/check-layers", box.project]
    for included, status in (("base", 0), ("ledger", 1)):
        box.write("src/policy/b.cpp", f'#include "{included}/a.hpp"\n')
        assert subprocess.run(check, capture_output=True).returncode == status


@pytest.mark.parametrize("exists", [True, False])
def test_the_gateways_token_is_kept_in_the_file_that_is_named(box, exists):
    path, own = box.root / "token", made_up_key()
    if exists:
        box.write(path, own + "\n", 0o600)
    flags = "--policy", write_policy(box), "--listen", "127.0.0.1:0", "--token-file", path
    url = box.start("mcp", *flags, "--", *Server(box).command).stdout.readline().strip()
    token = path.read_text().strip()
    assert (token == own) == exists and path.stat().st_mode & 0o077 == 0
    assert not (box.state / "mcp-token").exists()

    def status(bearer):
        ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
        curl = "curl", "-so", "/dev/null", "-w", "%{http_code}", "--json", ping
        return box.host(*curl, "--oauth2-bearer", bearer, url).stdout

    assert (status(token), status(made_up_key())) == ("200", "401")
