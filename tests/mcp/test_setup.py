"""`torch-repro init --agents`, and the skill that it installs."""

import json
import re
import textwrap
import tomllib

import yaml

from tests.mcp.client import connected
from tests.support.machine import ROOT, torch_repro
from torch_repro.mcp.arguments import Start, parse

SKILL = (ROOT / "skills/torch-repro/SKILL.md").read_text()
INSTALLED = ".agents/skills/torch-repro/SKILL.md"


def test_the_printed_settings_start_a_server_that_takes_the_skills_case(tmp_path):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    for folder in (project / ".git", project / ".github", project / "src", elsewhere):
        folder.mkdir(parents=True)
    (project / ".github/torch-repro.yml").write_text("package: widgets")
    example = re.search(r"```yaml\n(.*?) *```", SKILL, re.S)[1]
    (project / "case.yml").write_text(textwrap.dedent(example))
    (elsewhere / "typer.py").write_text("raise SystemExit('imported from the working folder')")

    printed = torch_repro("init", "--agents", cwd=project / "src").stdout
    assert (project / INSTALLED).read_text() == SKILL
    assert not (project / ".github/workflows").exists()
    assert yaml.safe_load(SKILL.split("---")[1])["name"] == "torch-repro"

    assert (project / ".claude/skills/torch-repro/SKILL.md").read_text() == SKILL
    parts = printed.split("\n\n")
    settings = json.loads(parts[2])["mcpServers"]["torch-repro"]
    assert tomllib.loads(parts[4])["mcp_servers"]["torch-repro"] == settings
    with connected(**settings, cwd=elsewhere) as agent:
        assert agent.call("extract", source="case.yml", package="widgets")["missing"] == []
        page = (ROOT / "docs/agents.md").read_text()
        for name, tool in agent.tools().items():
            assert "$ref" not in json.dumps(tool.input_schema)
            names = (name, *tool.input_schema["properties"])
            assert [one for one in names if f"`{one}`" not in page] == []


def test_a_changed_skill_is_kept_unless_forced(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / INSTALLED).parent.mkdir(parents=True)
    (tmp_path / INSTALLED).write_text("mine")
    done = torch_repro("init", "--agents", cwd=tmp_path)
    assert (done.returncode, (tmp_path / INSTALLED).read_text()) == (2, "mine")
    assert "writes no workflow" in torch_repro("init", "--agents", "--sweep", cwd=tmp_path).stderr
    torch_repro("init", "--agents", "--force", cwd=tmp_path)
    assert (tmp_path / INSTALLED).read_text() == SKILL


def test_options_may_come_as_json_text():
    assert parse(Start, {"options": '{"versions": ["2.9"]}'}).options.versions == ("2.9",)
