import pytest

from tests.reading.reports import fence, reading
from torch_repro.reading.stored import what_decides_runs

LIGHTNINGS_BLOCK = """
* Lightning:
\t- lightning:         2.2.1
\t- lightning-utilities: 0.10.1
\t- pytorch-lightning: 2.2.0.post0
\t- torch:             2.1.2
\t- torchmetrics:      1.3.1
"""
LIGHTNINGS_FORM = """
#- PyTorch Lightning Version (e.g., 2.4.0): 2.3.3
#- PyTorch Version (e.g., 2.4): 2.2.0
#- Python version (e.g., 3.12): 3.10
"""
PIP_LIST = "Package       Version\n------------- -------\ntorch              2.4.0\nkornia  0.7.3\n"


@pytest.mark.parametrize(
    ("module", "text", "version", "torch", "worked_with"),
    [
        ("torchmetrics", "- TorchMetrics version: 1.4.2\n- PyTorch 2.3.0", "1.4.2", "2.3.0", None),
        ("torchmetrics", "- TorchMetrics version (or SHA, e.g. 1.0): v1.4.2", "1.4.2", None, None),
        ("transformers", "- `transformers` version: 4.41.0.dev0", "4.41.0.dev0", None, None),
        ("transformers", "- **Transformers version**: main", "nightly", None, None),
        ("lightning", fence(LIGHTNINGS_BLOCK, ""), "2.2.1", "2.1.2", None),
        ("pytorch_lightning", fence(LIGHTNINGS_BLOCK, ""), "2.2.0.post0", "2.1.2", None),
        ("lightning", fence(LIGHTNINGS_FORM, ""), "2.3.3", "2.2.0", None),
        ("lightning", "### What version are you seeing the problem on?\n\nv2.1", "2.1", None, None),
        ("kornia", fence(PIP_LIST, ""), "0.7.3", "2.4.0", None),
        ("kornia", "| kornia | 0.7.3 |\n| torch | 2.4.0 |", "0.7.3", "2.4.0", None),
        ("torch_geometric", "PyG version: 2.5.3", "2.5.3", None, None),
        ("timm", "I see this with timm 1.0.9 on torch 2.4.1.", "1.0.9", "2.4.1", None),
        ("timm", "It works with timm==0.9.2, but fails with timm==1.0.3.", "1.0.3", None, "0.9.2"),
        ("lightning", "I upgraded Lightning from 2.1.4 to 2.2.0.", "2.2.0", None, "2.1.4"),
        ("kornia", "Worked with kornia 0.7.1. Updating to 0.7.2 broke it.", "0.7.2", None, "0.7.1"),
        ("kornia", "kornia fails since I upgraded torch to 2.4.0.", None, "2.4.0", None),
        ("timm", "timm-extras 3.1.0 and mytimm 2.0 are installed.", None, None, None),
    ],
)  # fmt: skip
def test_versions_as_the_libraries_trackers_ask_for_them(module, text, version, torch, worked_with):
    script = fence(f"import {module}\n{module}.go()")
    reporter = reading(f"{script}\n{text}", "It raises").reporter
    name = module.replace("_", "-")
    assert (reporter.packages.get(name), reporter.torch) == (version, torch)
    assert reporter.worked_with.get(name) == worked_with


def test_a_library_that_no_script_imports_changes_nothing_that_a_sweep_stores():
    script = fence("import torch\ntorch.ones(1)")
    named = reading(script + "Also in timm 1.0.9.", "It raises")
    assert what_decides_runs(named) == what_decides_runs(reading(script, "It raises"))


def test_a_package_of_the_config_is_a_reproducer_without_torch():
    extra = {"gizmo": "Gizmo_Kit[fast]>=2"}
    body = fence("import gizmo\ngizmo.spin()") + "gizmo-kit version: 2.1.0"
    read = reading(body, "It raises", extra_packages=extra)
    assert (read.candidates[0].packages, read.candidates[0].obstacle) == (("gizmo-kit",), None)
    assert read.reporter.packages["gizmo-kit"] == "2.1.0"


SHARED = "\n- Python & PyTorch Version (e.g., 1.0): "
PRINTS = "import gizmo, sys\nprint(gizmo.__version__, sys.version)"


def reporter_under_package(text):
    body = f"{fence('gizmo.spin()')}\n{text}"
    return reading(body, "It raises", extra_packages={"gizmo": "gizmo"}).reporter


@pytest.mark.parametrize(
    "text",
    [
        "- Gizmo version (and how you installed it, e.g. `pip`): pip, 1.4.0",
        "- Gizmo version (or the commit): installed with conda (1.4.0)",
        "- Gizmo version (e.g. 1.0):\n  1.4.0",
        "**Gizmo version**\n\n1.4.0",
        "### Version\n\n1.4.0",
        "I use version 1.4.0 of gizmo.",
        "I have gizmo (v1.4.0).",
        "This happens in v1.4.0.",
        "gizmo ver. 1.4.0",
        "gizmo~=1.4.0",
        'gizmo = "^1.4.0"',
        fence("Name: other\nVersion: 0.3.1\n---\nName: gizmo\nVersion: 1.4.0", ""),
        fence(">>> gizmo.__version__\n'1.4.0'", ""),
        fence("!pip install gizmo==1.4.0\nimport gizmo"),
        fence("import gizmo  # 1.4.0"),
        fence("import gizmo as gz\ngz.__version__\n# '1.4.0'"),
        fence(PRINTS) + fence("1.4.0 3.10.12 (main)", ""),
    ],
)
def test_a_version_as_people_write_it(text):
    reporter = reporter_under_package(text)
    assert (reporter.packages["gizmo"], reporter.torch) == ("1.4.0", None)


@pytest.mark.parametrize(
    "text",
    [
        "- Gizmo version (e.g. 1.0): ???" + SHARED + "???",
        "- Gizmo version:\n- Python version: 3.10",
        "- Gizmo version: the one for torch 2.1.0",
        "It gives 0.5 with 1.0 as the weight, and my numpy version 1.26.4 is new.",
        fence("Name: other\nVersion: 0.3.1", ""),
    ],
)
def test_another_number_is_not_the_librarys_version(text):
    assert "gizmo" not in reporter_under_package(text).packages


@pytest.mark.parametrize(
    ("answer", "torch"), [("3.10 & 2.1.0", "2.1.0"), ("2.2 / Python 3.9", "2.2"), ("3.11", None)]
)
def test_one_answer_for_python_and_torch(answer, torch):
    assert reporter_under_package(SHARED + answer).torch == torch


@pytest.mark.parametrize(
    "text",
    [
        "With gizmo 1.4.0 it worked on torch 2.3, and fails on torch 2.4.",
        "It worked on torch 2.3 with gizmo 2.3. Now gizmo 1.4.0 fails.",
    ],
)
def test_the_torch_that_worked_is_kept_apart_from_the_librarys_versions(text):
    reporter = reporter_under_package(text)
    assert (reporter.packages["gizmo"], reporter.worked_on) == ("1.4.0", "2.3")


def test_a_pasted_requirement_for_another_system_is_skipped():
    lines = [
        'gizmo==0.9.0 ; sys_platform == "darwin"',
        'gizmo==1.4.0 ; sys_platform != "darwin" and python_version < "3.11"',
        "torch==2.2.2; platform_system == 'Darwin' and platform_machine == 'x86_64'",
        "torch==2.5.1; platform_system == 'Linux'",
    ]
    reporter = reporter_under_package(fence("\n".join(lines), "text"))
    assert (reporter.packages["gizmo"], reporter.torch) == ("1.4.0", "2.5.1")


def test_a_version_that_lost_its_second_dot():
    reporter = reporter_under_package("gizmo==1.02 and torch==2.01")
    assert (reporter.packages["gizmo"], reporter.torch) == ("1.0.2", "2.0.1")


def test_a_forms_own_examples_and_links_are_no_answers():
    form = "### Environment\n\nwget https://a.example/main/env.py\n- OS (e.g., Linux):\n- Other:"
    reporter = reporter_under_package(form)
    assert (reporter.torch, reporter.os) == (None, None)
