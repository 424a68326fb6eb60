"""`aleph install` and `uninstall`."""

import json
import os
import stat
import sys
import tomllib
from pathlib import Path

import pytest

from support.wire import ALEPH, Wire

FILES = {
    "claude-code": ".claude.json",
    "claude-desktop": ".config/Claude/claude_desktop_config.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "vscode": ".config/Code/User/mcp.json",
    "gemini": ".gemini/settings.json",
    "windsurf": ".config/devin/mcp_config.json",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
    "continue": ".continue/mcpServers/aleph.json",
}
CUT = '{\n"emoji": "\\ud83d \\\\ud"\n}\n'
JSONC = '// mine\n{\n\t"z": 1.50, /*why*/\n\t"mcpServers": {\n\t\t"other": {"args": []}, // keep\n\t},\n}\n'
TOML = (
    "# mine\nmodel = \"m\"  # why\n\n[mcp_servers.other]\ncommand = 'x'\nargs = []\n\n# theirs\n[tui]\na = 1\n# last\n"
)


def saved(client, content):
    file = Path.home() / FILES[client]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode())
    return file


def entry(client):
    text = (Path.home() / FILES[client]).read_text()
    config = tomllib.loads(text) if client == "codex" else json.loads(text)
    return config[{"codex": "mcp_servers", "vscode": "servers"}.get(client, "mcpServers")]["aleph"]


def home_files():
    return {path: path.read_bytes() for path in Path.home().rglob("*") if path.is_file()}


@pytest.mark.parametrize("client", FILES)
def test_the_entry_starts_a_read_only_server_from_anywhere(aleph, client, workspace):
    assert aleph("install", client, env={"OPENAI_API_KEY": "dummy-123"}).returncode == 0
    assert not any(b"dummy-123" in content for content in home_files().values())
    written = entry(client)
    command = [written["command"], *(word.replace("${workspaceFolder}", str(workspace)) for word in written["args"])]
    folder = workspace if client in ("claude-code", "codex", "gemini") else "/"
    with Wire(command, cwd=folder, env={"PATH": "/usr/bin:/bin", **written.get("env", {})}) as wire:
        wire.initialize()
        status = json.loads(wire.call("get_status", output="json"))
    assert (status["workspace_root"], status["workspace_mode"]) == (str(workspace), "fixed")
    assert (status["actions_enabled"], status["action_policy"]) == (True, "read-only")
    assert status["max_output"] <= (8000 if client == "cline" else 10_000)
    assert aleph("doctor").returncode == 0
    assert aleph("uninstall", client).returncode == 0
    assert home_files() == {}


@pytest.mark.parametrize(
    ("client", "content"),
    [
        *(
            ("gemini", text)
            for text in [JSONC, "\ufeff" + JSONC.replace("\n", "\r\n"), "", "{}", CUT, '{"mcpServers":{}}']
        ),
        *(("codex", text) for text in [TOML, "\ufeff" + TOML.replace("\n", "\r\n"), "", "a=1", "mcp_servers = {}\n"]),
    ],
)
def test_install_twice_then_uninstall_gives_back_every_byte(aleph, client, content):
    file = saved(client, content)
    file.chmod(0o640)
    before = home_files()
    assert "backup" in aleph("install", client).stdout
    installed = file.read_bytes()
    assert [content.encode() in text for path, text in home_files().items() if path.suffix == ".bak"] == [True]
    if content.count("\n") > 1:
        assert [line for line in content.encode().splitlines() if line not in installed] == []
        assert installed.count(b"\r\n") in (0, installed.count(b"\n"))
    assert "up to date" in aleph("install", client).stdout
    aleph("install", client, "--max-output", 500)
    aleph("install", client)
    assert file.read_bytes() == installed
    aleph("uninstall", client)
    assert (home_files(), stat.S_IMODE(file.stat().st_mode)) == (before, 0o640)


@pytest.mark.parametrize(("client", "content"), [("gemini", JSONC), ("codex", TOML)])
def test_uninstall_keeps_what_the_user_changed_meanwhile(aleph, client, content):
    file = saved(client, content)
    aleph("install", client)
    file.write_text(file.read_text().replace("mine", "still mine"))
    aleph("uninstall", client)
    assert file.read_text() == content.replace("mine", "still mine")


def test_an_earlier_entry_keeps_its_own_keys_and_a_link_stays_a_link(aleph, workspace):
    old = {"command": "aleph", "args": [], "env": {"OPENAI_API_KEY": "dummy-123"}, "autoApprove": ["finalize"]}
    file = saved("cline", json.dumps({"mcpServers": {"aleph": old}}))
    file.symlink_to(file.rename(workspace / "dotfile"))
    assert "dummy-123" not in aleph("install", "cline", "--dry-run").stdout
    aleph("install", "cline")
    written = entry("cline")
    assert (written["env"]["OPENAI_API_KEY"], written["autoApprove"]) == ("dummy-123", ["finalize"])
    assert (written["command"], written["timeout"], file.is_symlink()) == (ALEPH, 3600, True)


@pytest.mark.parametrize("content", ['{"a": ', "[]", '{"mcpServers": []}', '{"mcpServers": {}, "mcpServers": {}}'])
def test_a_broken_file_is_left_alone_and_the_other_clients_go_on(aleph, content):
    file = saved("cursor", content)
    saved("codex", "")
    result = aleph("install", "--all")
    assert (result.returncode, file.read_text()) == (1, content)
    assert f"{file} was left alone" in result.stderr
    assert "The entry to paste" in result.stdout
    assert entry("codex")["tool_timeout_sec"] == 3600
    assert {"OPENAI_API_KEY", "OPENAI_BASE_URL", "ALEPH_SUB_QUERY_API_KEY"} < set(entry("codex")["env_vars"])


def test_it_asks_about_the_clients_that_are_there(aleph):
    assert "No MCP client was found" in aleph("install").stderr
    assert "Unknown client 'vim'" in aleph("install", "vim").stderr
    for folder in (".codex", ".cursor"):
        (Path.home() / folder).mkdir()
    assert "Found: codex, cursor" in aleph("install").stderr
    assert "[mcp_servers.aleph]" in aleph("install", "--dry-run").stdout
    assert home_files() == {}
    aleph("install", input="n\ny\n")
    assert {str(path.relative_to(Path.home())) for path in home_files() if ".local" not in path.parts} == {
        ".cursor/mcp.json",
        ".cursor/skills/aleph/SKILL.md",
    }


def test_server_flags_replace_the_defaults(aleph, workspace):
    def arguments(*flags):
        assert aleph("install", "codex", *flags).returncode == 0
        return " ".join(entry("codex")["args"])

    assert arguments("--max-output=900") == "--enable-actions --action-policy read-only --max-output 900"
    assert arguments("--no-actions", "--load", "x=a") == f"--load x={workspace}/a --max-output 10000"
    assert arguments("--enable-actions") == f"--enable-actions --load x={workspace}/a --max-output 10000"
    assert "backend claude --sub-query-share-session true --sub-query-timeout 300" in arguments("--profile", "claude")
    assert "tools" in entry("codex")
    arguments("--require-confirmation", "--workspace-mode", "any")
    assert "Dropped, unless you pass it again: --workspace-mode any" in aleph("install", "codex").stdout
    assert "--require-confirmation" in entry("codex")["args"]
    assert "tools" not in entry("codex")
    assert aleph("install", "cursor-project").returncode == 0
    assert "${workspaceFolder}" in (workspace / ".cursor/mcp.json").read_text()


def test_the_cache_size_stays_and_lifted_protections_are_decided_anew(aleph):
    lifted = ["--allow-git-config", "--allow-unconfined-cells"]
    aleph("install", "codex", "--no-actions", "--cache-size", "2GB", *lifted)
    assert entry("codex")["args"] == [*lifted, "--cache-size", "2GB", "--max-output", "10000"]
    again = aleph("install", "codex", "--no-actions")
    assert "Dropped, unless you pass it again: --allow-unconfined-cells --allow-git-config" in again.stdout
    assert entry("codex")["args"] == ["--cache-size", "2GB", "--max-output", "10000"]


@pytest.mark.parametrize(("name", "value"), [("ALEPH_CACHE_SIZE", "2GB"), ("ALEPH_LOG", "debug")])
def test_a_variable_that_is_set_is_forwarded_by_name(aleph, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    aleph("install", "codex", "cursor")
    assert name in entry("codex")["env_vars"]
    assert entry("cursor")["env"][name] == f"${{env:{name}}}"


def test_the_command_is_absolute_even_from_a_path_with_a_space(workspace):
    script = workspace / "my env/aleph"
    script.parent.mkdir()
    script.write_text(Path(ALEPH).read_text())
    os.spawnv(os.P_WAIT, sys.executable, [sys.executable, "my env/aleph", "install", "cursor"])
    assert entry("cursor")["command"] == str(script)


def test_the_skill_is_installed_and_served_as_a_prompt(aleph, server):
    skill = (Path(__file__).parents[1] / "docs/prompts/aleph.md").read_text()
    aleph("install", "claude-code")
    assert (Path.home() / ".claude/skills/aleph/SKILL.md").read_text() == skill
    assert [prompt.name for prompt in server.portal.call(server.client.list_prompts).prompts] == ["aleph"]
    (message,) = server.portal.call(server.client.get_prompt, "aleph", {"task": "why?"}).messages
    assert message.content.text == skill.partition("\n---\n")[2].strip() + "\n\nThe task: why?"
