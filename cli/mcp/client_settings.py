"""The settings with which each client starts this server."""

import json
import os
import re
import sys
import sysconfig
from enum import StrEnum
from pathlib import Path


class McpClient(StrEnum):
    OPENCLAW = "openclaw"
    CLAUDE_DESKTOP = "claude-desktop"
    CLAUDE_CODE = "claude-code"
    CURSOR = "cursor"
    VSCODE = "vscode"
    CODEX = "codex"


FILES = {
    McpClient.OPENCLAW: "~/.openclaw/openclaw.json",
    McpClient.CLAUDE_DESKTOP: "claude_desktop_config.json, on macOS in ~/Library/Application Support/Claude",
    McpClient.CLAUDE_CODE: "the project's .mcp.json",
    McpClient.CURSOR: "~/.cursor/mcp.json",
    McpClient.VSCODE: "the workspace's .vscode/mcp.json",
    McpClient.CODEX: "~/.codex/config.toml",
}
# How a client's settings name a variable of its own environment. Codex lists such names in `env_vars`.
_REFERENCES = {
    McpClient.OPENCLAW: "${%s}",
    McpClient.CLAUDE_CODE: "${%s}",
    McpClient.CURSOR: "${env:%s}",
    McpClient.VSCODE: "${env:%s}",
}
_MODEL = re.compile(r"CLAWNODE_MODEL(__.+)?", re.IGNORECASE)
# A whole table in one variable may hold a key too.
_SECRET = re.compile(r"KEY|SECRET|PASSWORD|AUTH|HEADER|TOKEN(?!S)|^CLAWNODE_MODEL$", re.IGNORECASE)


def model_variables() -> dict[str, str]:
    """Those that are set here. Most clients pass a server only a fixed few of their own."""
    return {name: value for name, value in sorted(os.environ.items()) if value and _MODEL.fullmatch(name)}


def _passed_by_name(client: McpClient, model: dict[str, str]) -> list[str]:
    """The secrets that the client can take from its own environment, so that its settings need not."""
    can_pass = client in _REFERENCES or client is McpClient.CODEX
    return [name for name in model if can_pass and _SECRET.search(name)]


def warnings_for(client: McpClient, token: str | None, model: dict[str, str]) -> list[str]:
    by_name = _passed_by_name(client, model)
    has_key = not by_name and any(map(_SECRET.search, model))
    held = " and ".join(["a token"] * bool(token) + ["your model's key"] * has_key)
    found = [f"It holds {held}, so keep it out of version control."] if held else []
    if by_name:
        found.append(f"It names {', '.join(by_name)} without the value, so start {client} with that set.")
    return found


def settings_for(client: McpClient, arguments: list[str], token: str | None, model: dict[str, str]) -> str:
    command, *args = [*_program(), *arguments]
    by_name = _passed_by_name(client, model)
    # In the environment, because other users can list a process's arguments.
    env = {"CLAWNODE_TOKEN": token} if token else {}
    env |= {name: value for name, value in model.items() if name not in by_name}
    if client is McpClient.CODEX:
        lines = ["[mcp_servers.clawnode]", f"command = {_toml(command)}", f"args = {_toml(args)}"]
        lines += [f"env_vars = {_toml(by_name)}"] if by_name else []
        pairs = [f"{_toml(name)} = {_toml(value)}" for name, value in env.items()]
        return "\n".join(lines + ([f"env = {{ {', '.join(pairs)} }}"] if env else []))
    env |= {name: _REFERENCES[client] % name for name in by_name}
    server = {"command": command, "args": args} | ({"env": env} if env else {})
    if client is McpClient.OPENCLAW:
        return json.dumps({"mcp": {"servers": {"clawnode": server}}}, indent=2)
    if client is McpClient.VSCODE:
        return json.dumps({"servers": {"clawnode": {"type": "stdio", **server}}}, indent=2)
    return json.dumps({"mcpServers": {"clawnode": server}}, indent=2)


def _program() -> list[str]:
    """A client that starts from a desktop has neither the shell's PATH nor its working directory."""
    script = Path(sysconfig.get_path("scripts")) / "clawnode"
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "cli"]


def _toml(value: str | list[str]) -> str:
    # TOML has no surrogate pairs.
    return json.dumps(value, ensure_ascii=False)
