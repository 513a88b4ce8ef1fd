"""Walks the back ends, subsystems and applications of torch's CompilerBisector, as it does itself.

Its `do_bisect` takes a test in the same process. Ours needs a new sandboxed run for each step, so
the steps are set from outside. Pure.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch_repro.model.attempt import BisectorRun, BisectorStep
from torch_repro.model.finding import CompilerPass, Outcome

# The layers before these have no parts to turn off.
DECOMPOSING, INDUCTOR = "aot_eager_decomp_partition", "inductor"


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    # None where the script crashed before it could tell.
    run: BisectorRun | None = None


Ask = Callable[[BisectorStep], Answer]


def find_pass(ask: Ask) -> Iterator[CompilerPass]:
    """The subsystem, and then the same with its name. The script passes with each turned off."""
    earlier = ask(BisectorStep(backend=DECOMPOSING))
    backend = DECOMPOSING if earlier.outcome == "same_failure" else INDUCTOR
    whole = earlier if backend == DECOMPOSING else ask(BisectorStep(backend=backend))
    known = whole.run or earlier.run or ask(BisectorStep(backend="eager")).run
    if whole.outcome != "same_failure" or not known:
        return
    for subsystem in known.subsystems.get(backend, ()):
        step = BisectorStep(backend=backend, subsystem=subsystem)
        # A compile that failed may have stopped before it got to this one, or never uses it.
        is_unused = whole.run and subsystem not in whole.run.applied and not is_setting(step)
        if not is_unused and (off := ask(step)).outcome == "passes":
            yield CompilerPass(subsystem=subsystem)
            applied = (whole.run or off.run or known).applied.get(subsystem, ())
            if name := _first_that_fails(step, applied, ask):
                yield CompilerPass(subsystem=subsystem, name=name)
            return


def is_setting(step: BisectorStep) -> bool:
    """Such a subsystem is a key of a config, and is not applied piece by piece."""
    return bool(step.subsystem and step.subsystem.startswith(f"{step.backend}_"))


def _first_that_fails(step: BisectorStep, applied: tuple[str, ...], ask: Ask) -> str | None:
    def fails(last: int) -> bool:
        return ask(step.but(last=last)).outcome != "passes"

    # With all of them on, it is known to fail.
    names = applied[bisect_left(range(len(applied) - 1), True, key=fails) :] if applied else ()
    is_cured = names and names[0] and ask(step.but(name=names[0])).outcome == "passes"
    return names[0] if is_cured else None
