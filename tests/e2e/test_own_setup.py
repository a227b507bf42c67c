"""The user's own agent set-up inside, settings in a kept home, and a quiet start."""

import json
import os
import tomllib

import pytest

from support.keys import made_up_key
from support.models import CLAUDE, ScriptedClaude, with_clients

TOKEN = "ghp_" + os.urandom(18).hex()


def in_home(box, name, content):
    return box.write(box.home / name, content if isinstance(content, str) else json.dumps(content))


def test_the_real_claude_code_has_the_users_instructions_skills_rules_and_servers(
    box, clients, make_upstream
):
    with_clients(box, clients)
    model = ScriptedClaude(("Bash", {"command": "touch forbidden"}), ("Bash", {"command": "touch allowed"}))
    api = make_upstream("api.anthropic.com", handler=model)
    box.env["ANTHROPIC_API_KEY"] = made_up_key()
    in_home(box, ".claude/settings.json", {"permissions": {"deny": ["Bash(touch forbidden)"]}})
    (box.home / ".claude/CLAUDE.md").symlink_to(
        in_home(box, "dotfiles/claude.md", "Always answer in Frisian.")
    )
    skill = in_home(
        box, "library/tidy/SKILL.md", "---\nname: tidy\ndescription: Sweeps the porch\n---\nSweep.\n"
    )
    (box.home / ".claude/skills").mkdir()
    (box.home / ".claude/skills/tidy").symlink_to(skill.parent)
    in_home(box, ".claude.json", {"mcpServers": {"notes": {"command": "mcp-server-memory"}}})
    box.cli("init", "--yes", "--use", "claude-code", "--name", "kept")
    with open(box.project / "cofferdam.toml", "a") as config:
        config.write(api.network())
    box.cli("trust")

    done = box.run(*CLAUDE)
    sent = api.requests[-1].body.decode()
    assert "Frisian" in sent and "Sweeps the porch" in sent and "mcp__notes__" in sent
    assert (box.project / "allowed").exists() and not (box.project / "forbidden").exists()
    assert "untrusted" not in done.stderr and box.cli("memory", "list").stdout == ""


def test_logins_stay_out_of_the_config_and_of_the_settings_inside(box):
    box.env.update(ANTHROPIC_API_KEY=made_up_key(), CODEX_API_KEY=made_up_key())
    plain = made_up_key()
    rules = {"allow": ["Read", f"Bash(curl -u me:{TOKEN})"], "deny": ["WebFetch"]}
    variables = {"MAX_THINKING_TOKENS": "999", "MY_API_KEY": plain, "HTTPS_PROXY": "http://proxy.test"}
    in_home(box, ".claude/settings.json", {"permissions": rules, "env": variables, "apiKeyHelper": "pass x"})
    in_home(box, ".claude/history.jsonl", plain)
    servers = {
        "local": {"command": "cat", "args": ["-u"]},
        "switched-off": {"command": "cat"},
        "tracker": {"command": "tracker", "env": {"TRACKER_TOKEN": plain}},
        "flagged": {"command": "tool", "args": ["--api-key", "short-one"]},
        "wiki": {"type": "http", "url": f"https://wiki.test/{plain}/mcp", "headers": {"X-Key": plain}},
    }
    projects = {str(box.project): {"disabledMcpServers": ["switched-off"]}}
    in_home(box, ".claude.json", {"mcpServers": servers, "primaryApiKey": plain, "projects": projects})
    in_home(
        box,
        ".codex/config.toml",
        'model = "mine"\nsandbox_mode = "read-only"\n[mcp_servers.a]\ncommand = "cat"\n',
    )
    done = box.cli("init", "--yes", "--use", "claude-code", "--use", "codex")
    config = (box.project / "cofferdam.toml").read_text()
    assert "# [mcp.tracker]" in config and "your MCP server wiki" in done.stderr
    inside = box.sh(
        "cd; cat .claude/settings.json; echo @; cat .claude.json; echo @; cat .codex/config.toml"
    ).stdout
    for text in (config, done.stderr, inside):
        assert plain not in text and TOKEN not in text and "short-one" not in text
    claude, state, codex = inside.split("@")
    assert json.loads(claude) == {
        "permissions": {"allow": ["Read"], "deny": ["WebFetch"]},
        "env": {"MAX_THINKING_TOKENS": "999"},
        "skipWebFetchPreflight": True,
    }
    assert json.loads(state)["mcpServers"] == {"local": servers["local"]}
    codex = tomllib.loads(codex)
    assert (codex["model"], codex["sandbox_mode"]) == ("mine", "danger-full-access")
    assert codex["mcp_servers"] == {"a": {"command": "cat"}}

    in_home(box, ".claude/settings.json", '{"permissions":\n')
    assert "settings.json:" in box.run("true", expect=125).stderr


@pytest.mark.parametrize("key", ["files.read", "agent.share"])
def test_what_is_read_only_from_the_users_home_is_not_untrusted_memory(box, key):
    in_home(box, ".claude/CLAUDE.md", "mine\n")
    (box.home / ".claude/skills").symlink_to(in_home(box, "dotfiles/skills/a", "a skill\n").parent)
    box.configure(f'{key} = ["~/.claude/CLAUDE.md", "~/.claude/skills"]\nworkspace.name = "kept"')
    done = box.sh(
        "cd ~/.claude; cat CLAUDE.md skills/a; ! echo x >> CLAUDE.md && echo planted > ../AGENTS.md"
    )
    assert done.stdout == "mine\na skill\n"
    assert [json.loads(line)["name"] for line in box.cli("memory", "list", "--json").stdout.splitlines()] == [
        "kept:~/AGENTS.md"
    ]


def test_what_is_hidden_stays_so_in_a_folder_that_is_shared_through_a_link(box):
    in_home(box, "dotfiles/open", "open")
    in_home(box, "dotfiles/private", "private")
    box.env["XDG_STATE_HOME"] = str(box.home / "dotfiles/state")
    (box.home / ".skills").symlink_to("dotfiles")
    box.configure('agent.share = ["~/.skills"]\nfiles.hide = ["~/.skills/private"]')
    assert box.sh("cd ~/.skills; cat open private; ls -A state/cofferdam").stdout == "open"


def test_a_presets_change_reaches_a_kept_home_and_the_agents_own_stays(box):
    box.env["CODEX_API_KEY"] = made_up_key()
    base = 'use = ["codex"]\nworkspace.name = "kept"\n'
    box.configure(base, '[agent.files]\n"~/edited" = "one"\n"~/untouched" = "one"\n"~/same" = "one"')
    box.sh("""cd; echo mine | tee edited > same; sed -i '1i model = "mine"' .codex/config.toml""")
    box.configure(
        base,
        'preset.codex.web = true\n[agent.files]\n"~/edited" = "two"\n"~/untouched" = "two"\n"~/same" = "one"',
    )
    done = box.sh("cd; cat edited edited.old untouched same .codex/config.toml")
    assert done.stdout.startswith("twomine\ntwomine\n") and "~/edited.old" in done.stderr
    settings = tomllib.loads(done.stdout.split("\n", 2)[2])
    assert settings["model"] == "mine" and "web_search" not in settings


def test_a_rule_changed_outside_reaches_a_kept_home_beside_the_agents_own(box):
    box.configure('workspace.name = "kept"\nagent.settings = ["~/.tool.json"]')
    in_home(box, ".tool.json", {"deny": ["old", "both"], "gone": 1})
    box.sh("cat > ~/.tool.json", input=json.dumps({"deny": ["old", "both", "inside"], "gone": 1, "own": 1}))
    in_home(box, ".tool.json", {"deny": ["both", "new"]})
    assert json.loads(box.sh("cat ~/.tool.json").stdout) == {"deny": ["both", "new", "inside"], "own": 1}


def test_a_home_from_before_seeds_were_recorded_keeps_its_settings(box):
    box.write(box.state / "sandboxes/local/kept/home/.tool.json", '{"mine": 1, "set": "old"}')
    box.configure('workspace.name = "kept"\nagent.files."~/.tool.json".set = "new"')
    assert json.loads(box.sh("cat ~/.tool.json").stdout) == {"mine": 1, "set": "new"}


def test_a_config_that_init_wrote_starts_with_one_short_line(box):
    box.env.update(ANTHROPIC_API_KEY=made_up_key(), GITHUB_TOKEN=made_up_key())
    box.host("sh", "-c", "git init -q && git remote add origin git@github.com:acme/app.git")
    box.write("package.json", "{}")
    in_home(box, ".npmrc", "registry=https://mirror.test/\n")
    assert "combines private data" in box.cli("init", "--yes", "--use", "claude-code").stderr
    [line] = box.run("true").stderr.splitlines()
    assert "gate passed" in line and len(line) <= 120
    assert "combines private data" in box.check()["warnings"][0]


def test_a_warning_that_only_states_how_things_are_is_shown_once(box):
    box.write("value", made_up_key())
    config = 'secrets.a.from = "file:project/value"\n[[route]]\nhost = "a.test"\nallow = ["POST /a"]'

    def warnings():
        return [line for line in box.run("true").stderr.splitlines() if "warning" in line]

    box.configure(config)
    assert (len(warnings()), warnings()) == (2, [])
    box.configure(config.replace("/a", "/b"))
    assert ["combines private data" in line for line in warnings()] == [True]


@pytest.mark.parametrize("full", ["project", "state"])
def test_init_with_a_full_disk_keeps_the_old_config(box, full):
    script = f"""
        mkdir -p {box.root}/{full}; mount -t tmpfs -o size=64k none {box.root}/{full}; cd {box.project}
        echo '# mine' > cofferdam.toml; cat /dev/zero > {box.root}/{full}/.filler
        {box.program} init --force; echo $?; ls; cat cofferdam.toml
    """
    done = box.host("unshare", "--mount", "sh", "-c", script)
    assert done.stdout == "3\ncofferdam.toml\n# mine\n" and "No space left" in done.stderr.splitlines()[-1]
