"""`init --from` with .mcp.json and with Codex's config."""

import json
import tomllib

import pytest

from support.credentials import github_token
from support.keys import made_up_key
from support.models import with_clients


def imported(box, path):
    done = box.cli("init", "--from", path, "--bare", "--force")
    text = (box.project / "cofferdam.toml").read_text()
    return tomllib.loads(text), text + done.stdout + done.stderr


def test_servers_that_claude_code_wrote_pass_the_gate_and_their_tools_are_asked_about(box, clients):
    with_clients(box, clients)
    box.host(
        "claude",
        "mcp",
        "add",
        "--scope",
        "project",
        "memory",
        "-e",
        "COLOUR=${TINT:-blue}",
        "--",
        "mcp-server-memory",
    )
    remote = [
        "--transport",
        "http",
        "wiki",
        "https://wiki.corp.test/mcp",
        "--header",
        "Authorization: Bearer ${WIKI_TOKEN}",
    ]
    box.host("claude", "mcp", "add", "--scope", "project", *remote)
    box.env["PATH"] = box.env["PATH"].replace(f"{clients}/.bin:", "")
    config, _ = imported(box, ".mcp.json")
    assert config["mcp"] == {
        "memory": {"command": ["mcp-server-memory"], "env": {"set": {"COLOUR": "blue"}}, "prefix": "memory."},
        "wiki": {
            "url": remote[3],
            "secret": "wiki",
            "secrets": {"wiki": {"from": "env:WIKI_TOKEN"}},
            "prefix": "wiki.",
        },
    }
    assert config["rules"] == [{"effect": "ask", "tool": "memory.*"}, {"effect": "ask", "tool": "wiki.*"}]
    with_clients(box, clients)
    probes = box.check(env={"WIKI_TOKEN": made_up_key()})["by_id"]
    assert probes["mcp.memory"]["result"] == probes["mcp.wiki"]["result"] == "pass"


def test_no_credential_is_copied_and_what_cannot_be_carried_is_named(box):
    token = box.env["API_TOKEN"] = github_token()
    servers = {
        "my server__1": {
            "command": "npx",
            "args": ["tool"],
            "env": {"GITHUB_TOKEN": token, "OTHER": token, "LANG": "${LANG}"},
        },
        "keyed": {"url": "https://a.test/mcp", "headers": {"X-Api-Key": token}},
        "in-args": {"command": "tool", "args": ["--key", token]},
        "expanded": {"command": "tool", "args": ["${API_TOKEN}"]},
        "in-url": {"url": f"https://a.test/mcp?k={token}"},
        "old": {"type": "sse", "url": "https://a.test/sse"},
        "limited": {"url": "https://a.test/mcp", "headers": {"X-Readonly": "true"}},
        "empty": None,
    }
    text = json.dumps({"mcpServers": servers}, indent=1).replace("\n", "\r\n")
    config, shown = imported(box, box.write(box.root / ".mcp.json", "\ufeff" + text))
    assert token not in shown and list(config["mcp"]) == ["my_server_1", "keyed"]
    assert config["mcp"]["my_server_1"]["secrets"]["other"] == {"from": "env:OTHER", "env": "OTHER"}
    assert (
        config["mcp"]["my_server_1"]["env"] == {"pass": ["LANG"]}
        and config["mcp"]["keyed"]["auth"] == "header:X-Api-Key"
    )
    assert (
        all(f"mcpServers.{name}: " in shown for name in servers) and "export it as MCP_KEYED_TOKEN" in shown
    )


def test_codexs_sandbox_and_servers(box, clients):
    (box.home / "notes").mkdir()
    path = box.write(
        box.home / ".codex/config.toml",
        f"""
        model = "m"
        sandbox_mode = "workspace-write"
        sandbox_workspace_write = {{ writable_roots = ["{box.home}/notes"], network_access = true }}
        shell_environment_policy.set = {{ CI = "1", DEPLOY_TOKEN = "made-up-value" }}
        [mcp_servers.files]
        command = "tool"
        enabled_tools = ["read", "wr*te"]
        disabled_tools = ["wr*te"]
        [mcp_servers.off]
        command = "tool"
        enabled = false
        """,
    )
    box.host(
        clients / ".bin/codex",
        "mcp",
        "add",
        "wiki",
        "--url",
        "https://wiki.corp.test/mcp",
        "--bearer-token-env-var",
        "WIKI",
    )
    config, shown = imported(box, path)
    assert config["files"] == {"write": [f"{box.home}/notes"]} and config["env"] == {"set": {"CI": "1"}}
    assert "route" not in config and "network_access" in shown and "made-up-value" not in shown
    assert (
        list(config["mcp"]) == ["files", "wiki"]
        and config["mcp"]["wiki"]["secrets"]["wiki"]["from"] == "env:WIKI"
    )
    assert [rule["effect"] for rule in config["rules"]] == ["ask", "ask", "forbid", "ask"]

    beside = tomllib.loads(box.cli("init", "--from", path, "--use", "codex", "--print").stdout)
    assert "files" not in beside["agent"]["files"]["~/.codex/config.toml"]["mcp_servers"]


def test_codexs_permission_profiles(box):
    profile = """
        default_permissions = "dev"
        [permissions.dev.filesystem]
        ":minimal" = "read"
        ":workspace_roots" = { "." = "write", docs = "read", private = "deny" }
        [permissions.dev.network]
        enabled = true
        domains = { "**.corp.test" = "allow", "hr.corp.test" = "deny" }
    """
    box.write("private", "")
    config, _ = imported(box, box.write(box.root / "config.toml", profile))
    assert config["files"] == {"hide": ["./private"], "protect": ["docs"]}
    routes = [(route["host"], "allow" in route) for route in config["route"]]
    assert routes == [("corp.test", True), ("*.corp.test", True), ("hr.corp.test", False)]
    config, _ = imported(box, box.write(box.root / "config.toml", 'sandbox_mode = "read-only"'))
    assert config["files"] == {"protect": ["**"]}


@pytest.mark.parametrize(
    "name, text, cause",
    [
        (".mcp.json", '{"mcpServers": []}', "a table for each server"),
        ("CONFIG.TOML", 'sandbox_mode = "Read-Only"', "must be read-only"),
        ("config.toml", 'default_permissions = "dev"', "there is no [permissions.dev]"),
    ],
)
def test_a_faulty_file_writes_nothing(box, name, text, cause):
    assert cause in box.cli("init", "--from", box.write(box.root / name, text), expect=2).stderr
    assert not (box.project / "cofferdam.toml").exists()
