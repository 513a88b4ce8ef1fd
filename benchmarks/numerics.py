"""Whether rounding is told from a real error: correct programs, and the same with a fault.

    python -m benchmarks.numerics [--version 2.16.0] [--only PART]

Each becomes a report of a wrong result, whose script demands exactly eager mode's values. The
reading, the search and the verdict are the bot's own. Only the attempts are forked, to save time.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from torch_repro.app.context import Context
from torch_repro.features.stage import Result, run_stage
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe
from torch_repro.model.config import Config
from torch_repro.model.finding import Finding
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import make_attempt
from torch_repro.util.progress import Messages

DTYPES = ("float32", "bfloat16", "float16")
MATRIX = "torch.randn(64, 256)"
# What the function returns, and its input.
PROGRAMS = {
    "sum": ("(x * 3.0).sum()", "torch.rand(200_000) / 100"),
    "sum of equal terms": ("(x * 3.0).sum()", "torch.full((100_000,), 0.1)"),
    "rows": ("(x.sin() * 3.0).mean(1)", MATRIX),
    "softmax": ("(x * 3.0).softmax(-1) * x", MATRIX),
    "logsumexp": ("(x * 3.0).logsumexp(-1)", MATRIX),
    "layer norm": ("F.layer_norm(x * 3.0 + 50, (256,))", MATRIX),
    "rms norm": ("x * 3.0 * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()", MATRIX),
    "matrix product": ("F.gelu((x * 3.0) @ x.T / 16) @ x", MATRIX),
    "activations": ("(x * 3.0).tanh() * x.sigmoid() + x.erf()", MATRIX),
    "variance": ("(x * x).mean() - x.mean() ** 2", "torch.randn(100_000) + 100"),
    "cancelling sum": ("(x * 3.0).sum()", "torch.tensor([9000, 0.3, -9000, 0.7] * 500)"),
    "nested": ("{'a': [x * 3.0 + x / 7], 'b': (x / 3).cumsum(1)}", MATRIX),
    "near a tie": ("(x * 3.0 / 7 + x / 9).argmax(1)", "1 + torch.rand(64, 256) / 2000"),
    "overflow": ("(x * 3.0).exp() / (x * 3.0).exp().sum()", "torch.randn(500) * 2"),
    "dropout": ("F.dropout(x * 3.0 / 7, 0.5) + torch.randn_like(x) * x", MATRIX),
    "gradient": ("(x * 3.0).softmax(-1).pow(2).sum()", MATRIX),
}
OTHERS = {
    "complex": ("torch.fft.fft((x * 3.0 + x / 7).cos() / 3)", MATRIX),
}
# The program, its dtype, the factor on its constant, and whether float64 is spared.
FAULTS = (
    ("sum", "float32", 1.0003, False),
    ("rows", "float32", 1.0003, False),
    ("rows", "float32", 1.0003, True),
    ("softmax", "float32", 1.0003, True),
    ("rms norm", "float32", 1.0003, True),
    ("matrix product", "float32", 1.0003, False),
    ("nested", "float32", 1.0003, True),
    ("gradient", "float32", 1.0003, False),
    ("complex", "float32", 1.0003, False),
    ("rms norm", "bfloat16", 1.003, False),
    ("activations", "bfloat16", 1.3, True),
    ("logsumexp", "float16", 1.02, True),
    ("near a tie", "float32", -1.0, False),
    ("activations", "float32", float("nan"), True),
)
FAULT = """
def scale(graph):
    for node in graph.nodes:
        if node.target is torch.ops.aten.mul.Tensor and node.args[1] == 3.0:
            if not ({spares} and node.meta["val"].dtype == torch.float64):
                node.args = (node.args[0], 3.0 * float("{factor}"))

torch._inductor.config.post_grad_custom_post_pass = scale
"""
REPORT = """\
# The compiled function gives wrong results

```python
import torch
import torch.nn.functional as F
import torch._inductor.config
{fault}
def f(x):
    return {result}

def run(function):
    torch.manual_seed(0)
    x = ({given}).to(torch.{dtype}).requires_grad_({backward})
    y = function(x)
    return torch.autograd.grad(y, x) if {backward} else y

torch.testing.assert_close(run(torch.compile(f)), run(f), rtol=0, atol=0, equal_nan=True)
```
"""


def reports() -> Iterator[tuple[str, bool, str]]:
    """Each one's name, whether it has a fault, and its text."""

    def text(name: str, dtype: str, fault: str = "") -> str:
        result, given = (PROGRAMS | OTHERS)[name]
        return REPORT.format(
            fault=fault, result=result, given=given, dtype=dtype, backward=name == "gradient"
        )

    yield from (
        (f"{name}, {dtype}", False, text(name, dtype)) for name in PROGRAMS for dtype in DTYPES
    )
    yield from ((f"{name}, float32", False, text(name, "float32")) for name in OTHERS)
    for name, dtype, factor, spares in FAULTS:
        title = f"{name}, {dtype}, times {factor}" + " except in float64" * spares
        yield title, True, text(name, dtype, FAULT.format(factor=factor, spares=spares))


def answer_of(finding: Finding) -> str:
    if finding.numerics:
        return finding.numerics.result
    return "no difference" if all(not run.failures for run in finding.runs) else "not measured"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="2.16.0")
    parser.add_argument("--only", default="")
    given, counts = parser.parse_args(), Counter[tuple[bool, str]]()
    context = Context(Config(), Options(versions=(given.version,), bisect=False), None, Messages())
    provisioner = context.open(Report(body=next(reports())[2])).provisioner
    assert provisioner
    with context.parents() as parents:
        executor = Executor(replace(provisioner, attempt_cache=None), parents=parents).warming()
        for name, is_faulty, text in (one for one in reports() if given.only in one[0]):
            inquiry, history = context.open(Report(body=text)).inquiry, dict[Probe, Attempt]()
            while step := inquiry.next_step(history):
                history |= {one: make_attempt(executor, inquiry.case, one) for one in step.probes}
            result = Result(
                Report(body=text),
                inquiry.finding(history),
                history,
                inquiry.failure(history),
                executor,
            )
            finding = run_stage(context.stages[0], result)
            counts[is_faulty, answer_of(finding)] += 1
            rows = finding.numerics.rows[:1] if finding.numerics else ()
            errors = (
                f"{one:.1e}"
                for row in rows
                for one in (
                    row.eager,
                    row.compiled,
                    row.compiled_float64,
                    row.rounding,
                    row.worst or 0,
                )
            )
            reason = finding.numerics and finding.numerics.reason
            print(f"{name:52}{answer_of(finding):15}", *errors, reason or "", flush=True)
    for (is_faulty, answer), count in sorted(counts.items()):
        print(f"{'with a fault' if is_faulty else 'correct'}: {count} {answer}")


if __name__ == "__main__":
    main()
