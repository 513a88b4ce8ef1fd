"""Whether an entry holds on a build: its script fails as described, and its workaround passes."""

from dataclasses import dataclass, replace

from torch_repro.catalogue.matching import Sighting, fits, names_in
from torch_repro.catalogue.model import Entry
from torch_repro.inquiry import failures
from torch_repro.inquiry.excerpts import excerpt, one_line
from torch_repro.inquiry.judging import LIMITS
from torch_repro.inquiry.logs import WARNING
from torch_repro.inquiry.model import Attempt
from torch_repro.sandbox.model import Observation


@dataclass(frozen=True)
class Check:
    failing: Attempt
    workaround: Attempt


def flaw(entry: Entry, check: Check) -> str | None:
    """None where the entry holds."""
    broken, mended = check.failing.observation, check.workaround.observation
    if broken is None or mended is None:
        obstacle = check.failing.obstacle or check.workaround.obstacle
        assert obstacle
        return f"it cannot run: {obstacle.subject}"
    if not _shows(entry, entry.failing, broken):
        if broken.exit_code == 0:
            return "the failing script passes"
        return f"the failing script does not show the signature: {_ending(broken, entry.failing)}"
    if mended.exit_code != 0 or mended.limit:
        return f"the workaround fails: {_ending(mended, entry.workaround)}"
    if _shows(entry, entry.failing, mended):
        return "the workaround still shows the signature"
    return None


def _shows(entry: Entry, script: str, seen: Observation) -> bool:
    names = names_in([script])
    return any(fits(entry.about.signature, one, names) for one in _sightings(seen, script))


def _sightings(seen: Observation, script: str) -> list[Sighting]:
    log = excerpt(seen.stderr)
    raised = failures.written_in(seen.stderr) if seen.exit_code else []
    if seen.uncaught:
        raised = [failures.from_thrown(seen.uncaught, script)]
    found = [Sighting("exception", one.summary, one.traceback) for one in raised]
    # An entry's script shows a wrong result by asserting the right one.
    asserted = [one for one in found if one.message.startswith("AssertionError")]
    found += [replace(one, symptom="wrong_output") for one in asserted]
    found += [Sighting("graph_break", one_line(reason), reason) for reason in seen.graph_breaks]
    found += [Sighting("warning", line, log) for line in log.split("\n") if WARNING.match(line)]
    if seen.signal:
        found.append(Sighting("crash", f"killed by {seen.signal}", log))
    if seen.limit == "time":
        found.append(Sighting("hang", "", log))
    return found


def _ending(seen: Observation, script: str) -> str:
    if seen.limit:
        return f"it reached {LIMITS[seen.limit]}"
    if seen.uncaught:
        return failures.from_thrown(seen.uncaught, script).summary
    return f"killed by {seen.signal}" if seen.signal else f"exit status {seen.exit_code}"
