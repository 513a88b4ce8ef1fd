import pytest

from torch_repro.features.workarounds.replies import remedies_of
from torch_repro.model.report import Reply, Report

BODY = "It fails:\n```python\nimport torch\ndef f(x):\n    return x.view(6)\nf(torch.ones(5))\n```"
WHOLE = "import torch\nprint(torch.ones(6).reshape(6))"


def found(lead, code):
    reply = Reply(body=f"{lead}\n```python\n{code}\n```", url="https://github.com/a/b/issues/1#c")
    return remedies_of(Report(body=BODY, replies=(reply,)), gpu=False, extra_packages={})


@pytest.mark.parametrize("lead", ["As a workaround:", "You can do this instead:", "This works:"])
def test_offered_code_runs_and_keeps_its_link(lead):
    (remedy,) = found(lead, WHOLE)
    assert (remedy.repro.script, remedy.url) == (WHOLE + "\n", "https://github.com/a/b/issues/1#c")


def test_it_may_build_on_the_report():
    (remedy,) = found("As a workaround:", "f(torch.ones(6))")
    assert "def f(x)" in remedy.repro.script


def test_a_fragment_is_kept_but_not_run():
    (remedy,) = found("As a workaround:", "y = torch.reshape(my_batch, (6,))")
    assert remedy.repro is None


@pytest.mark.parametrize(
    ("lead", "code"),
    [
        ("A smaller repro:", WHOLE),
        ("Which version is it?", "import torch\nprint(torch.ones(1))"),
        ("As a workaround:", f"{WHOLE}\ntorch._dynamo.config.suppress_errors = True"),
    ],
)
def test_what_is_no_remedy(lead, code):
    assert found(lead, code) == []
