"""How often the comparison of two builds is right: one build against itself, and against itself
with half as much work again.

    python -m benchmarks.timings [--version 2.16.0] [--same 40] [--slower 10]

Run it with other work on the machine. To fit thousands of attempts into minutes, they are forked
from a process that has imported torch. The measuring, the turns and the test are the bot's own.
"""

import argparse
from collections import Counter
from functools import cache
from statistics import median

from torch_repro.app.context import Context
from torch_repro.checks.measures import quantities
from torch_repro.checks.specs import spec_for
from torch_repro.checks.statistics import Comparison, Sample, compare
from torch_repro.model.case import Probe
from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.model.config import SMALLEST_CHANGE, Config
from torch_repro.model.options import Options
from torch_repro.model.reading import Repro
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs
from torch_repro.util.progress import Messages

CLAIM = Claim(quiet=QuietSymptom.SPEED)
SCRIPT = """\
import torch

values = torch.randn(20_000)
for _ in range({steps}):
    values.sort()
"""
STEPS = 100


def comparison(executor: Executor, version: str, factor: float) -> Comparison:
    @cache
    def sample(is_baseline: bool, number: int) -> Sample:
        repro = Repro(script=SCRIPT.format(steps=STEPS if is_baseline else round(STEPS * factor)))
        attempt = executor.attempt(
            version, Needs(), spec_for(repro, CLAIM, Probe(0, version, number)).but(may_fork=True)
        )
        assert attempt.observation, attempt.obstacle
        return quantities(attempt.observation, repro.script, "time")

    return compare(sample, version, SMALLEST_CHANGE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", default="2.16.0")
    parser.add_argument("--same", type=int, default=40)
    parser.add_argument("--slower", type=int, default=10)
    given = parser.parse_args()
    context = Context(Config(), Options(), None, Messages())
    provisioner = context.open(Report(body=SCRIPT.format(steps=1), is_script=True)).provisioner
    assert provisioner
    with context.parents() as parents:
        executor = Executor(provisioner, parents=parents)
        for factor, tries in ((1.5, given.slower), (1.0, given.same)):
            found = [comparison(executor, given.version, factor) for _ in range(tries)]
            turns = [one.measurement.samples for one in found if one.measurement]
            answers = dict(Counter(one.answer for one in found))
            print(
                f"{factor} times: {answers}; turns: median {median(turns)}, most {max(turns)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
