"""Makes the skill's file and the client's settings, for `torch-repro init --agents`."""

import json
import os
import sys
from pathlib import Path

from torch_repro.util.files import DATA

SKILL = ".agents/skills/torch-repro/SKILL.md"
# A client hands few variables on to a server. These two hold no secret.
VARIABLES = ("TORCH_REPRO_HOME", "TORCH_REPRO_MIRROR_ONLY")


def skill_text() -> str:
    return (DATA / "skills/torch-repro/SKILL.md").read_text("utf-8")


def client_settings(root: Path, config: Path) -> str:
    """Every path is absolute, since a client has a working folder and a PATH of its own."""
    # With -P, no module in the working folder can take the place of one of the bot's.
    arguments = ["-P", "-m", "torch_repro", "mcp", "--folder", str(root)]
    arguments += ["--config", str(config)] if config.exists() else []
    server: dict[str, object] = {"command": sys.executable, "args": arguments}
    if variables := {name: os.environ[name] for name in VARIABLES if name in os.environ}:
        server["env"] = variables
    return json.dumps({"mcpServers": {"torch-repro": server}}, indent=2)
