"""`torch-repro minimize`, in real sandboxes."""

import json

import pytest

from tests.support.machine import outcomes, torch_repro

ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"
PADDED = """\
import json
import torch

def describe(value):
    return json.dumps(value)

sizes = [1, 2, 3]
print(describe(sizes))
for size in sizes:
    torch.bug('2.2.0', '2.4.0')
print("done")
"""


def minimize(folder, script, *flags, error=ERROR):
    report, result = folder / "report.md", folder / "finding.json"
    report.write_text(f"It fails.\n\n```python\n{script}```\n\n```\n{error}\n```\n")
    process = torch_repro("minimize", report, "--json", result, "--no-bisect", *flags)
    assert process.returncode == 0, process.stderr
    return json.loads(result.read_text()), process.stdout


@pytest.fixture
def shrunk(tmp_path, tiny_config, bubblewrap_backend):
    def run(script, versions="2.3.0,2.4.1", sandbox="bubblewrap", **settings):
        flags = ("--versions", versions, "--sandbox", sandbox, "--config", tiny_config(**settings))
        return minimize(tmp_path, script, *flags)

    return run


@pytest.mark.sandbox
class TestOnTinyBuilds:
    def test_the_result_stands_beside_an_unchanged_verdict(self, shrunk, sandbox_name):
        finding, comment = shrunk(PADDED, sandbox=sandbox_name)
        assert (finding["verdict"], finding["script"]) == ("fixed", PADDED)
        assert outcomes(finding) == {"2.3.0": "same_failure", "2.4.1": "passes"}
        # With no good build to pass on, the second argument would go too.
        assert finding["minimized"]["script"] == "import torch\ntorch.bug('2.2.0', '2.4.0')\n"
        assert "from 9 to 2 lines: same failure on 2.3.0; still passes on 2.4.1." in comment
        assert "torch-repro minimize " in comment
        assert finding["minimized"]["test"] == (
            "import torch\n\n\ndef test_regression():\n    torch.bug('2.2.0', '2.4.0')\n"
        )
        assert "**Regression test:** it fails on 2.3.0 and passes on 2.4.1." in comment

    def test_a_script_that_differs_in_a_function_is_tested_in_a_process_of_its_own(self, shrunk):
        # In a function, the name is no longer among the globals.
        script = "import torch\nfixed = '2.4.0'\ntorch.bug('2.2.0', globals()['fixed'])\n"
        assert "subprocess.run" in shrunk(script)[0]["minimized"]["test"]

    def test_what_only_a_new_process_needs_is_kept(self, shrunk):
        # Stands for an import of Dynamo, which a forked attempt has without asking.
        script = "import sys\nimport torch\nprint(1)\nsys.modules['torch'].bug('2.2.0')\n"
        result = shrunk(script, "2.3.0")[0]["minimized"]
        assert (result["script"], result["stopped"]) == (script.replace("print(1)\n", ""), None)

    def test_a_failure_that_forking_hides_is_minimised_in_new_processes(self, shrunk):
        script = "import sys\nnew = 'torch' not in sys.modules\nimport torch\nprint(1)\n"
        result = shrunk(script + "if new:\n    torch.bug('2.2.0')\n", "2.3.0")[0]["minimized"]
        assert result["script"] == "import torch\ntorch.bug('2.2.0')\n"

    def test_seeding_stays_where_the_failure_needs_it(self, shrunk):
        error = ERROR.partition(": ")[2]
        script = (
            "import random\nimport torch\nrandom.seed(0)\n"
            f"raise RuntimeError({{108: {error!r}}}[random.getrandbits(7)])\n"
        )
        result = shrunk(script, "2.3.0")[0]["minimized"]
        assert "random.seed(0)" in result["script"]
        assert "import torch" not in result["script"]

    def test_an_endless_loop_ends_with_the_budget_and_the_best_is_kept(self, shrunk):
        loop = "todo = [1]\nwhile todo:\n    todo.pop()\n"
        script = f"import torch\n{loop}todo or torch.bug('2.2.0')\nprint(1)\n"
        finding, comment = shrunk(script, "2.3.0", minimize_minutes=0.1)
        assert finding["verdict"] == "reproduced"
        assert finding["minimized"]["lines_after"] < 6
        assert "It may shrink further: the time budget ran out." in comment

    def test_a_budget_too_short_for_anything(self, shrunk):
        finding, comment = shrunk(PADDED, minimize_minutes=0.00001)
        assert (finding["verdict"], finding["minimized"]["script"]) == ("fixed", None)
        assert "**Not minimised:** the time budget ran out." in comment

    def test_a_script_that_does_not_fail(self, shrunk):
        finding, comment = shrunk(PADDED, "2.4.1")
        assert finding["verdict"] == "not_reproduced"
        assert "**Not minimised:** no build showed the reported failure." in comment


@pytest.mark.torch
def test_on_real_torch(tmp_path):
    script = "import torch\nx = torch.ones(5)\ny = x.sin()\nprint(y)\nz = y.view(2, 3)\nprint(z)\n"
    error = "RuntimeError: shape '[2, 3]' is invalid for input of size 5"
    finding, _ = minimize(tmp_path, script, "--versions", "2.16.0", error=error)
    assert finding["minimized"]["script"] == "import torch\ntorch.ones(5).view(2, 3)\n"
