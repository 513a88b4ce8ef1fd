"""Makes the skill's file and the client's settings, for `torch-repro init --agents`."""

import json
import os
import sys
from pathlib import Path

from torch_repro.util.files import DATA

# Claude Code reads only the second.
SKILLS = [f"{folder}/skills/torch-repro/SKILL.md" for folder in (".agents", ".claude")]
# A client hands few variables on to a server. These two hold no secret.
VARIABLES = ("TORCH_REPRO_HOME", "TORCH_REPRO_MIRROR_ONLY")


def skill_text() -> str:
    return (DATA / "skills/torch-repro/SKILL.md").read_text("utf-8")


def client_settings(root: Path, config: Path) -> str:
    """Every path is absolute, since a client has a working folder and a PATH of its own."""
    # With -P, no module in the working folder can take the place of one of the bot's.
    arguments = ["-P", "-m", "torch_repro", "mcp", "--folder", str(root)]
    arguments += ["--config", str(config)] if config.exists() else []
    server = {"command": sys.executable, "args": arguments}
    variables = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    as_json = {"mcpServers": {"torch-repro": server | ({"env": variables} if variables else {})}}
    # A text or a list of texts is written in TOML as it is in JSON.
    as_toml = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in (server | {f"env.{name}": one for name, one in variables.items()}).items()
    )
    parts = (
        "For Claude Code and VS Code, add this to .mcp.json:",
        json.dumps(as_json, indent=2),
        "For Codex, add this to ~/.codex/config.toml:",
        f"[mcp_servers.torch-repro]\n{''.join(as_toml)}",
    )
    return "\n\n".join(parts)
