"""What reads torch's own internals, or stands in for its old functions, on real torch."""

from pathlib import Path

import pytest

from tests.support.machine import run_report

pytestmark = pytest.mark.torch

ONLY_2_16 = ("--versions", "2.16.0", "--no-bisect", "--sandbox", "bubblewrap")

RECOMPILES = """\
# Every new mode is recompiled

```python
import torch

@torch.compile(backend="eager")
def step(x, mode):
    return x + len(mode)

for mode in ("fit", "test", "predict"):
    step(torch.ones(2), mode)
torch._dynamo.reset()
step(torch.ones(2), "fit")
```
"""

OLD_ALGEBRA = """\
# Segfault in linear algebra

```python
import numpy as np
import torch

a = torch.tensor([[4.0, 1.0], [1.0, 3.0]], dtype=torch.double)
q, r = torch.qr(a)
values, vectors = a.symeig(eigenvectors=True)
x, _ = torch.solve(a[:, :1], a)
lower = torch.cholesky(a)
for product in (q @ r, vectors * values @ vectors.T, lower @ lower.T):
    torch.testing.assert_close(product, a)
torch.testing.assert_close(a @ x, a[:, :1])
assert torch.matrix_rank(a) == np.int(2)
optimizer = torch.optim.SGD([a], lr=0.1)
torch.optim.lr_scheduler.StepLR(optimizer, 1, verbose=True)
```
"""


def test_dynamos_own_count_and_reason(tmp_path):
    finding, _ = run_report(tmp_path, RECOMPILES, *ONLY_2_16)
    assert finding["runs"][0]["summary"] == (
        "step in line 3 is recompiled 2 times; failed guard: mode == 'fit'"
    )


def test_the_replacements_give_the_old_results(tmp_path):
    finding, _ = run_report(tmp_path, OLD_ALGEBRA, *ONLY_2_16)
    assert (finding["verdict"], len(finding["repairs"])) == ("not_reproduced", 7)


def test_the_demos_removed_api_is_its_complaint(tmp_path):
    demo = Path(__file__).parents[2] / "examples/report.md"
    finding, _ = run_report(tmp_path, demo.read_text(), *ONLY_2_16)
    assert finding["verdict"] == "reproduced"
    assert finding["repairs"] == ["added import torch", "moved to the CPU"]
