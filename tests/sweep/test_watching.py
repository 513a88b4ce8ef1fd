from dataclasses import replace

import pytest

from tests.inquiry.world import LETTERS, NIGHTLIES, RELEASES, attempt, case_of, play
from torch_repro.inquiry.concluding import conclude
from torch_repro.inquiry.starting import home_builds, newest_builds
from torch_repro.reading.model import Claim, Repro
from torch_repro.sweep import watching
from torch_repro.sweep.model import Record


class Watched:
    """One report, swept again and again while the listing changes."""

    def __init__(self, world, listed, **case):
        self.world, self.case_with = world, lambda listed: case_of(listed, **case)
        first = self.case_with(listed)
        finding, self.history = play(first, world)
        record = Record(key="#1", home=home_builds(first))
        self.record = watching.finished(record, finding, newest_builds(first))

    def sweep(self, listed):
        """The builds that were run."""
        case, made = replace(self.case_with(listed), home=self.record.home), []
        newest = newest_builds(case)
        if watching.is_due(self.record, newest):
            rechecking = watching.unseen(self.record, newest)
            while probes := watching.next_probes(case, self.history, rechecking):
                self.history |= {probe: self.world(probe) for probe in probes}
                made += [probe.version for probe in probes]
            for probe in watching.outdated(self.record, conclude(case, self.history), self.history):
                del self.history[probe]
            self.record = watching.finished(self.record, conclude(case, self.history), newest)
        return made


def failing_until(fixed, afterwards="."):
    return lambda probe: attempt(LETTERS["F" if "2.1" < probe.version < fixed else afterwards])


def test_a_recheck_runs_the_new_build_only_and_keeps_no_pile():
    report = Watched(failing_until("3"), RELEASES + NIGHTLIES[:1], reported="2.3.0")
    size = len(report.history)
    for day in range(2, 8):
        # Other builds appear too, and old nightlies drop out.
        listed = [*RELEASES[:2], "2.0.2", *RELEASES[2:], *NIGHTLIES[day - 1 : day + 1]]
        assert report.sweep(listed) == [NIGHTLIES[day]]
    assert (len(report.history), report.record.news) == (size, False)
    assert report.sweep(listed) == []


@pytest.mark.parametrize(("afterwards", "verdict"), [(".", "fixed"), ("o", "changed")])
def test_a_change_is_bisected_and_is_news(afterwards, verdict):
    world = failing_until(NIGHTLIES[4], afterwards)
    report = Watched(world, RELEASES + NIGHTLIES[:1], reported="2.3.0")
    report.sweep(RELEASES + NIGHTLIES[:7])
    finding = report.record.finding
    assert (finding.verdict, finding.gone.first_without) == (verdict, NIGHTLIES[4])
    assert (report.record.news, report.sweep(RELEASES + NIGHTLIES)) == (True, [])


def test_what_was_fixed_at_first_sight_is_no_news():
    report = Watched(failing_until("2.5"), RELEASES, reported="2.3.0")
    assert (report.record.finding.verdict, report.record.news) == ("fixed", False)


def test_a_closed_issue_is_not_rechecked():
    report = Watched(failing_until("3"), RELEASES, reported="2.3.0")
    report.record = report.record.model_copy(update={"state": "closed"})
    assert report.sweep(RELEASES + NIGHTLIES) == []


def test_a_nightly_that_cannot_run_is_no_news():
    report = Watched(failing_until("2.7", "x"), RELEASES, reported="2.3.0")
    report.sweep(RELEASES + NIGHTLIES[:1])
    assert (report.record.watched, report.record.news) == (True, False)


def test_a_report_without_version_or_error_keeps_its_first_home():
    repros = [Repro(script="import torch\n\ntorch.frobnicate()\n", said_to_fail=True)]
    report = Watched(failing_until("2.6"), RELEASES[:-1], claim=Claim(), repros=repros)
    report.sweep(RELEASES)
    assert report.record.finding.verdict == "fixed"


def test_an_unconfirmed_pass_is_no_news():
    report = Watched(failing_until("2.7"), RELEASES, reported="2.3.0")
    fixed = report.record.finding.model_copy(update={"verdict": "fixed"})
    record = watching.finished(report.record, fixed, NIGHTLIES[:1], cut_short=True)
    assert (record.watched, record.news) == (True, False)
