"""Rechecks, through the sweep's own loop and database. Only the builds are made up."""

import json
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from tests.search.world import LETTERS, NIGHTLIES, RELEASES, attempt, case_of, repro_of
from torch_repro.app.context import Context, PreparedCase
from torch_repro.model.case import Probe
from torch_repro.model.claim import Claim
from torch_repro.model.config import Config
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.search.first_builds import newest_builds
from torch_repro.search.inquiry import Inquiry
from torch_repro.sweep import recheck
from torch_repro.sweep.database import open_database
from torch_repro.sweep.items import Item, Shard
from torch_repro.sweep.run import sweep_items
from torch_repro.sweep.stored import Record
from torch_repro.util.progress import Messages


class MadeUpContext(Context):
    def __init__(self, case, world):
        super().__init__(Config(workarounds={"enabled": False}), Options(), None, Messages())
        self.case, self.world, self.made = case, world, []
        self.newest = newest_builds(case)

    def open(self, report):
        backend = SimpleNamespace(name="docker")
        provisioner = SimpleNamespace(backend=backend, builds={})
        provisioner.wanted = lambda version, needs: None
        self.provisioner = provisioner
        return PreparedCase(Inquiry(self.case), report.source, provisioner)

    def stopped_by(self, cancellation):
        return nullcontext(self)

    def close(self):
        pass

    def attempt(self, version, needs, spec, repeat):
        self.made.append(version)
        return self.world(Probe(0, version, repeat))


class Watched:
    """One report, swept again and again while the listing changes."""

    def __init__(self, database, world, listed, **case):
        self.database, self.world, self.case = database, world, case
        self.sweep(listed)

    def sweep(self, listed, state="open"):
        """The builds that were run."""
        context = MadeUpContext(case_of(listed, **self.case), self.world)
        item = Item("#1", Report(body="text"), state=state)
        with patch("torch_repro.sweep.job.Executor", return_value=context):
            sweep_items([item], self.database, context, Shard(), again=False)
        self.record, self.history = self.database.record("#1"), self.database.history("#1")
        assert self.record.error is None
        return context.made


@pytest.fixture
def database(tmp_path):
    with open_database(tmp_path, create=True) as database:
        yield database


def failing_until(fixed, afterwards="."):
    return lambda probe: attempt(LETTERS["F" if "2.1" < probe.version < fixed else afterwards])


def test_a_recheck_runs_the_new_build_only_and_keeps_no_pile(database):
    report = Watched(database, failing_until("3"), RELEASES + NIGHTLIES[:1], reported="2.3.0")
    size = len(report.history)
    for day in range(2, 8):
        # Other builds appear too, and old nightlies drop out.
        listed = [*RELEASES[:2], "2.0.2", *RELEASES[2:], *NIGHTLIES[day - 1 : day + 1]]
        assert report.sweep(listed) == [NIGHTLIES[day]]
    assert (len(report.history), report.record.news) == (size, False)
    assert report.sweep(listed) == []


@pytest.mark.parametrize(("afterwards", "verdict"), [(".", "fixed"), ("o", "changed")])
def test_a_change_is_bisected_and_is_news(database, afterwards, verdict):
    world = failing_until(NIGHTLIES[4], afterwards)
    report = Watched(database, world, RELEASES + NIGHTLIES[:1], reported="2.3.0")
    report.sweep(RELEASES + NIGHTLIES[:7])
    finding = report.record.finding
    assert (finding.verdict, finding.gone.first_without) == (verdict, NIGHTLIES[4])
    assert (report.record.news, report.sweep(RELEASES + NIGHTLIES)) == (True, [])


def test_what_was_fixed_at_first_sight_is_no_news(database):
    report = Watched(database, failing_until("2.5"), RELEASES, reported="2.3.0")
    assert (report.record.finding.verdict, report.record.news) == ("fixed", False)


def test_a_closed_issue_is_not_rechecked(database):
    report = Watched(database, failing_until("3"), RELEASES, reported="2.3.0")
    assert report.sweep(RELEASES + NIGHTLIES, state="closed") == []


def test_a_nightly_that_cannot_run_is_no_news(database):
    report = Watched(database, failing_until("2.7", "x"), RELEASES, reported="2.3.0")
    report.sweep(RELEASES + NIGHTLIES[:1])
    assert (report.record.watched, report.record.news) == (True, False)


def test_a_report_without_version_or_error_keeps_its_first_home(database):
    repros = [repro_of(script="import torch\n\ntorch.frobnicate()\n", said_to_fail=True)]
    report = Watched(database, failing_until("2.6"), RELEASES[:-1], claim=Claim(), repros=repros)
    report.sweep(RELEASES)
    assert report.record.finding.verdict == "fixed"


def test_an_unconfirmed_pass_is_no_news(database):
    report = Watched(database, failing_until("2.7"), RELEASES, reported="2.3.0")
    fixed = report.record.finding.model_copy(update={"verdict": "fixed"})
    record = recheck.finished(report.record, fixed, NIGHTLIES[:1], cut_short=True)
    assert (record.watched, record.news) == (True, False)


def test_a_probe_keeps_the_key_that_schema_1_gave_it(database):
    key = json.dumps(
        {"candidate": 0, "version": "2.4.0", "repeat": 1, "mode": "as_written", "python": None}
    )
    row = ("#1", key, attempt(LETTERS["F"]).model_dump_json())
    database._connection.execute("INSERT INTO attempts VALUES (?, ?, ?)", row)
    old, new = Probe(0, "2.4.0", 1), Probe(0, "2.4.0", 1, others=(("metrics", "1.0"),))
    database.add_attempt("#1", new, attempt(LETTERS["."]))
    assert database.history("#1").keys() == {old, new}
    database.save(Record(key="#1"), forget=[old])
    assert database.history("#1").keys() == {new}
