"""Tries ways round the failure of a finished inquiry."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from torch_repro.cancellation import CancelledError
from torch_repro.catalogue.checking import Check
from torch_repro.catalogue.matching import matches
from torch_repro.catalogue.model import Entry
from torch_repro.driver.bench import Bench
from torch_repro.driver.driving import needs_of
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.sessions import Session, can_fork
from torch_repro.finding import Finding
from torch_repro.inquiry.model import Judgement
from torch_repro.inquiry.repeats import MOST
from torch_repro.inquiry.specs import spec_for
from torch_repro.inquiry.workarounds import ladder
from torch_repro.inquiry.workarounds.layers import layer_of
from torch_repro.inquiry.workarounds.offers import entry_workaround, reply_workaround
from torch_repro.inquiry.workarounds.releases import release_workarounds
from torch_repro.inquiry.workarounds.subject import Subject, most_relevant, subject_of
from torch_repro.reading.model import Repro
from torch_repro.reading.remedies import Remedy

# A reader tries no more than this many of a kind, and each costs runs.
MOST_ENTRIES = MOST_REPLIES = 3
OUT_OF_TIME = "The time budget ran out before all workarounds were tried."


def with_workarounds(
    inquiry: Inquiry, entries: Sequence[Entry], remedies: Sequence[Remedy]
) -> Finding:
    """What is known when the time budget runs out, or a sandbox breaks, is kept."""
    finding, bench = inquiry.finding, inquiry.bench
    subject = subject_of(inquiry.case, inquiry.history, finding)
    if bench is None or subject is None:
        return finding
    search = Search(subject, finding, bench, entries, remedies)
    notes = []
    try:
        search.run()
    except CancelledError:
        notes.append(OUT_OF_TIME)
    except Exception as error:
        bench.workshop.installer.progress.say(f"trying workarounds failed: {error!r}")
        notes.append("Not all workarounds could be tried; the log says why.")
    return finding.model_copy(update={**search.found(), "notes": (*finding.notes, *notes)})


class Search:
    def __init__(
        self,
        subject: Subject,
        finding: Finding,
        bench: Bench,
        entries: Sequence[Entry],
        remedies: Sequence[Remedy],
    ) -> None:
        self._subject, self._finding = subject, finding
        self._progress = bench.workshop.installer.progress
        self._session = Session(bench)
        self._entries = [
            (match.entry, most_relevant(match.builds, subject.case, finding))
            for match in matches(entries, finding)[:MOST_ENTRIES]
        ]
        others = [one for one in remedies if one.code.strip() not in subject.repro.script]
        self._remedies = sorted(others, key=lambda one: one.repro is None)[:MOST_REPLIES]
        self._checks: dict[str, Check] = {}
        self._climbed: dict[ladder.Rung, Judgement] = {}
        self._replies: dict[str, Judgement] = {}

    def run(self) -> None:
        with closing(self._session):
            self._check_entries()
            self._climb()
            self._try_replies()

    def found(self) -> dict[str, object]:
        subject, version = self._subject, self._subject.version
        offers = [
            *(entry_workaround(one, on, self._checks.get(one.name)) for one, on in self._entries),
            *release_workarounds(self._finding),
            *ladder.ladder_workarounds(subject, self._climbed),
            *(reply_workaround(r, version, self._replies.get(r.code)) for r in self._remedies),
        ]
        workarounds = sorted(filter(None, offers), key=lambda one: not one.verified)
        return {"workarounds": tuple(workarounds), "layer": layer_of(subject, self._climbed)}

    def _check_entries(self) -> None:
        case, own = self._subject.case, self._subject.repro
        for entry, version in self._entries:
            needs = needs_of(case, entry.repro(entry.workaround))
            # The same Python as the report's script had.
            needs = replace(needs, compiles=needs.compiles or own.compiles)
            with self._progress.task(f"checking the workaround {entry.name} on {version}"):
                self._checks[entry.name] = self._session.check(entry, version, needs)

    def _climb(self) -> None:
        subject = self._subject
        fork = ladder.next_rung(subject, {}) is not None and self._fails_when_forked()
        while rung := ladder.next_rung(subject, self._climbed):
            changed = ladder.on_rung(subject.repro, rung)
            with self._progress.task(f"trying on {subject.version}: {ladder.TITLES[rung]}"):
                self._climbed[rung] = self._try(changed, fork=fork, comparable=True)

    def _fails_when_forked(self) -> bool:
        """Otherwise forking, and not the rung, may be what makes the script pass."""
        subject = self._subject
        spec = spec_for(subject.repro, subject.case.reading.claim, subject.probe)
        if subject.passes_needed > 1 or subject.shown.symptom == "hang" or not can_fork(spec):
            return False
        with self._progress.task(f"running the script forked on {subject.version}"):
            return self._try(subject.repro, fork=True, comparable=True).outcome == "same_failure"

    def _try_replies(self) -> None:
        for remedy in self._remedies if self._subject.passes_needed <= MOST else ():
            if remedy.repro:
                with self._progress.task(f"trying code from a reply on {self._subject.version}"):
                    result = self._try(remedy.repro, fork=False, comparable=False)
                self._replies[remedy.code] = result

    def _try(self, repro: Repro, *, fork: bool, comparable: bool) -> Judgement:
        """The first attempt that does not pass, or else the last."""
        subject, case = self._subject, self._subject.case
        for repeat in range(subject.passes_needed):
            spec = spec_for(repro, case.reading.claim, replace(subject.probe, repeat=repeat))
            needs = needs_of(case, repro)
            attempt = self._session.attempt(subject.version, needs, spec, repeat, fork=fork)
            judgement = subject.judge(repro, attempt, comparable=comparable)
            if judgement.outcome != "passes":
                break
        return judgement
