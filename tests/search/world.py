"""Plays an inquiry against a made-up history of torch."""

from datetime import date

from torch_repro.model.attempt import Attempt, Frame, Observation, Raised, Thrown
from torch_repro.model.case import Case, Probe
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.model.finding import Obstacle
from torch_repro.model.options import Options
from torch_repro.model.reading import Devices, Reading, Reporter, Repro, Role, Traits
from torch_repro.reading.stored import StoredClaim
from torch_repro.sandbox.harness import SCRIPT
from torch_repro.search.evidence import evidence_of
from torch_repro.search.inquiry import Inquiry, Subject

SCRIPT_TEXT = "import torch\nx = torch.ones(3)\ntorch.frobnicate(x)\nprint(x)\n"
MESSAGE = "frobnicate(): expected a contiguous tensor for argument self"
QUOTED = Claim(errors=(QuotedError(kind="RuntimeError", message=MESSAGE),))
RELEASES = [
    "2.0.0", "2.0.1", "2.1.0", "2.1.1", "2.1.2", "2.2.0", "2.3.0", "2.3.1", "2.4.0", "2.5.0",
    "2.5.1", "2.6.0",
]  # fmt: skip
NIGHTLIES = [f"2.7.0.dev2024010{day}" for day in range(1, 9)]


def thrown(*links, line=3):
    frames = (Frame(file=SCRIPT, line=line, name="<module>"),)
    chain = tuple(Raised(kind=kind, message=text, frames=frames) for kind, text in links)
    return Thrown(chain=chain, traceback=f"{links[0][0]}: {links[0][1]}")


def raising(kind, message, *causes, line=3):
    return Observation(exit_code=1, uncaught=thrown((kind, message), *causes, line=line))


PASSING = Observation(exit_code=0)
# One letter a build.
LETTERS = {
    "F": raising("RuntimeError", MESSAGE),
    "r": raising("RuntimeError", "strided inputs are not handled yet"),
    "o": raising("ValueError", "something else entirely", line=2),
    "a": raising("AttributeError", "module 'torch' has no attribute 'frobnicate'"),
    "t": Observation(limit="time"),
    ".": PASSING,
    "x": None,
}


def repro_of(script, **keys):
    """Takes the keys of a Repro's parts as if they were its own."""
    for name, part in {"devices": Devices, "traits": Traits, "role": Role}.items():
        keys[name] = part(**{key: keys.pop(key) for key in part.model_fields if key in keys})
    return Repro(script=script, **keys)


def claim_of(**keys):
    """Takes the keys of a case file's claim."""
    for name in ("errors", "expected_errors", "unlabelled_errors"):
        keys[name] = [error.model_dump() for error in keys.get(name, ())]
    return StoredClaim(**keys).claim()


def case_of(listed=RELEASES, reported=None, claim=QUOTED, repros=None, created=None, **options):
    reading = Reading(
        candidates=tuple(repros or [Repro(script=SCRIPT_TEXT)]),
        claim=claim,
        reporter=Reporter(torch=reported),
    )
    dates = {version: date(2020 + at, 1, 1) for at, version in enumerate(listed)}
    return Case(reading, dates, Options(**options), created=created)


def attempt(observation, python="3.11"):
    if observation is None:
        return Attempt(obstacle=Obstacle(kind="install", subject="no wheel"))
    return Attempt(python=python, observation=observation)


def spelled(letters, versions=RELEASES):
    by_version = dict(zip(versions, letters.replace(" ", ""), strict=True))
    return lambda probe: attempt(LETTERS[by_version[probe.version]])


def play(case, world, most_steps=200, subject=None):
    """The Finding and the history, after at most that many steps."""
    history, inquiry = {}, Inquiry(case, subject or Subject())
    for _ in range(most_steps):
        step = inquiry.next_step(history)
        if step is None:
            break
        history |= {probe: world(probe) for probe in step.probes}
    return inquiry.finding(history), history


def judged(seen, claim=QUOTED, after=None, repro=None):
    """The judgement of one attempt. `after` is one on an older build, which shows the failure."""
    case = case_of(claim=claim, repros=[repro or Repro(script=SCRIPT_TEXT)], reported="2.0.0")
    made = {"2.0.0": after, "2.6.0": seen} if after else {"2.0.0": seen}
    evidence = evidence_of(case, {Probe(0, on): attempt(one) for on, one in made.items()}, 0)
    assert not after or evidence.runs["2.0.0"].outcome == "same_failure"
    return [*evidence.runs.values()][-1].judgement


def ranges(finding):
    introduced, gone = finding.introduced, finding.gone
    return (
        introduced and (introduced.last_good, introduced.first_bad),
        gone and (gone.last_bad, gone.first_without),
    )
