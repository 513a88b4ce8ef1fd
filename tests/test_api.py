"""The Python API, and the examples of its page."""

import json
import re
import subprocess
import sys
import threading

import jsonschema
import pytest

import torch_repro
from tests.comment.samples import BY_VERDICT
from tests.support.machine import ROOT
from torch_repro.model.finding import FindingChanges

BODY = """```python
import torch
torch.bug("2.2.0")
```
```
RuntimeError: the frobnicator expected a contiguous tensor
```
"""
EXAMPLES = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/api.md").read_text(), re.S | re.M)


def test_importing_loads_no_library():
    program = "import sys, torch_repro; print({'pydantic', 'yaml', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_list_of_commands_loads_none_of_them():
    program = "import sys, torch_repro.cli.app as cli\n"
    program += "cli.app(['--help'], standalone_mode=False)\n"
    program += "print({'pydantic', 'docker', 'github'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")


def test_the_page_names_the_whole_api():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in torch_repro.__all__ if f"`{name}" not in page] == []
    assert all(callable(getattr(torch_repro, name)) for name in torch_repro.__all__)


@pytest.mark.sandbox
def test_the_examples_of_the_page(tiny_config, tmp_path, bubblewrap_backend):
    (tmp_path / ".github").mkdir()
    tiny_config(sandbox="bubblewrap").rename(tmp_path / ".github/torch-repro.yml")
    (tmp_path / "report.md").write_text(BODY)
    command = [sys.executable, "-W", "error::DeprecationWarning", "-c", "\n".join(EXAMPLES)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for line in ("reproduced", "2.1.0 2.2.0", "**Reproduced:**", 'torch.bug("2.2.0")', "  running"):
        assert f"\n{line}" in f"\n{done.stdout}"


@pytest.mark.sandbox
def test_it_is_silent_and_can_be_cancelled(tiny_settings, bubblewrap_backend, capfd):
    config = torch_repro.Config(**tiny_settings, sandbox="bubblewrap")
    options = torch_repro.Options(versions=["2.4"], bisect=False)
    finding = torch_repro.reproduce(torch_repro.Report(body=BODY), options, config)
    assert (finding.verdict, capfd.readouterr()) == ("reproduced", ("", ""))

    endless = torch_repro.Report(body="import torch\nwhile True: torch.ones(1)", is_script=True)
    cancellation = torch_repro.Cancellation()

    def cancel_soon(line):
        if "running" in line:
            threading.Timer(0.5, cancellation.cancel).start()

    with pytest.raises(torch_repro.CancelledError):
        torch_repro.reproduce(
            endless, options, config, progress=cancel_soon, cancellation=cancellation
        )


def test_the_published_schema_is_the_findings():
    schema = json.loads((ROOT / "docs/finding.schema.json").read_text())
    assert schema == torch_repro.Finding.model_json_schema(), "run make schema"
    for finding in BY_VERDICT.values():
        jsonschema.validate(json.loads(finding.model_dump_json()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"schema": 1, "verdict": "solved"}, schema)


def test_a_stage_changes_keys_with_their_own_types():
    fields = torch_repro.Finding.model_fields
    assert all(
        fields[key].annotation == kind for key, kind in FindingChanges.__annotations__.items()
    )
