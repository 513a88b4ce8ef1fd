"""A sample of the catalogue, and the ladder, on real torch."""

import pytest

from tests.support.machine import run_report, torch_repro

pytestmark = pytest.mark.torch

SAMPLE = [
    "compile-data-dependent-branch",
    "functionalize-module-buffers",
    "nested-forward-ad",
    "vjp-cotangent-structure",
    "weights-only-load",
]
BRANCH = """\
import torch

# This raises.
torch.compile(lambda x: x if x.sum() > 0 else -x, backend="eager", fullgraph=True)(torch.ones(2))
"""


def test_a_sample_verifies():
    process = torch_repro("catalogue", "verify", *SAMPLE, "--versions", "2.16.0")
    assert process.stdout.endswith(f"all {len(SAMPLE)} checks passed\n"), process.stdout


def test_a_report_gets_the_entry_the_ladder_and_the_layer(tmp_path):
    finding, _ = run_report(tmp_path, BRANCH, "--versions", "2.16.0", "--no-bisect", name="a.py")
    assert [one["entry"] or one["title"] for one in finding["workarounds"] if one["verified"]] == [
        "compile-data-dependent-branch",
        "Compile with `fullgraph=False`",
        "Turn compilation off with `TORCHDYNAMO_DISABLE=1`",
    ]
    assert finding["layer"] == {"name": "dynamo", "torch": "2.16.0"}


BROKEN_PASS = """\
import torch
import torch._inductor.config

def broken(graph):
    int("this pass cannot handle the graph")

torch._inductor.config.post_grad_custom_post_pass = broken
# This raises.
torch.compile(lambda x: x.sin(), mode="max-autotune", dynamic=False)(torch.ones(2))
"""


def test_a_failure_of_inductor_alone(tmp_path):
    flags = ("--versions", "2.16.0", "--no-bisect")
    finding, _ = run_report(tmp_path, BROKEN_PASS, *flags, name="a.py")
    assert [one["title"] for one in finding["workarounds"]] == [
        "Set `TORCHINDUCTOR_DISABLED_PASSES=post_grad_custom_post_pass`",
        'Compile with `backend="aot_eager"`',
    ]
    assert finding["layer"]["name"] == "inductor"
