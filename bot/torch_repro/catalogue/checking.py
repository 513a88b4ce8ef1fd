"""Whether an entry holds on a build: its script fails as described, and its workaround passes."""

from dataclasses import dataclass, replace

from torch_repro.catalogue.matching import SeenSignature, fits, names_in
from torch_repro.catalogue.model import Entry
from torch_repro.finding import Workaround
from torch_repro.inquiry.judge import failures
from torch_repro.inquiry.judge.endings import LIMITS
from torch_repro.inquiry.judge.excerpts import excerpt, one_line
from torch_repro.inquiry.judge.logs import WARNING
from torch_repro.inquiry.model import Attempt
from torch_repro.sandbox.model import Observation


@dataclass(frozen=True)
class Check:
    failing: Attempt
    workaround: Attempt


def why_it_does_not_hold(entry: Entry, check: Check) -> str | None:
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
    return any(fits(entry.about.signature, one, names) for one in _signatures(seen, script))


def _signatures(seen: Observation, script: str) -> list[SeenSignature]:
    log = excerpt(seen.stderr)
    raised = failures.written_in(seen.stderr) if seen.exit_code else []
    if seen.uncaught:
        raised = [failures.from_thrown(seen.uncaught, script)]
    found = [SeenSignature("exception", one.summary, one.traceback) for one in raised]
    # An entry's script shows a wrong result by asserting the right one.
    asserted = [one for one in found if one.message.startswith("AssertionError")]
    found += [replace(one, symptom="wrong_output") for one in asserted]
    found += [
        SeenSignature("graph_break", one_line(reason), reason) for reason in seen.graph_breaks
    ]
    found += [
        SeenSignature("warning", line, log) for line in log.split("\n") if WARNING.match(line)
    ]
    if seen.signal:
        found.append(SeenSignature("crash", f"killed by {seen.signal}", log))
    if seen.limit == "time":
        found.append(SeenSignature("hang", "", log))
    return found


def _ending(seen: Observation, script: str) -> str:
    if seen.limit:
        return f"it reached {LIMITS[seen.limit]}"
    if seen.uncaught:
        return failures.from_thrown(seen.uncaught, script).summary
    return f"killed by {seen.signal}" if seen.signal else f"exit status {seen.exit_code}"


def entry_workaround(entry: Entry, version: str, check: Check | None) -> Workaround:
    """A snippet that passes proves nothing where the entry's failing script passes too."""
    about, verified = entry.about, check is not None and why_it_does_not_hold(entry, check) is None
    return Workaround(
        title=about.title,
        url=entry.url or about.source,
        verified=verified,
        origin="catalogue",
        torch=version if verified else None,
        script=entry.workaround,
        entry=entry.name,
        cause=about.kind,
        explanation=about.explanation,
        source=about.source,
    )
