"""The stage for a report that says with which versions its script still worked."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from torch_repro.checks.comparison import WHOLE_LINE
from torch_repro.checks.parts import FAILURES
from torch_repro.features.culprits.searching import CulpritSearch
from torch_repro.features.stage import Result, Stage
from torch_repro.model.axis import TORCH, as_version
from torch_repro.model.finding import FindingChanges
from torch_repro.runner.probes import needs_for, spec_of
from torch_repro.runner.provisioner import Needs
from torch_repro.search.first_builds import home_builds, said_to_work


class FindCulprits(Stage):
    task = "looking for the package that carries the change"
    fields = ("culprits", "notes")

    def is_wanted(self, result: Result) -> object:
        failure = result.failure
        if not (failure and failure.failing and failure.complaint and failure.case.options.bisect):
            return False
        is_plain = all(part.kind in (*FAILURES, "prints") for part in failure.complaint.parts)
        return is_plain and failure.case.axis == TORCH and failure.case.reading.reporter.worked_with

    def run(self, result: Result) -> Iterator[FindingChanges]:
        failure, executor = result.runnable()
        case, reporter = failure.case, failure.case.reading.reporter
        failing = failure.evidence.having("same_failure")
        bad = next((one for one in home_builds(case) if one in failing), failing[-1])
        good = next(iter(said_to_work(case)), bad)
        probe = case.probe(failure.evidence.candidate, bad)
        needs, after = needs_for(case, probe), reporter.packages
        before = {**after, **reporter.worked_with}
        sides = [(good, _with(needs, before)), (bad, _with(needs, after))]
        assert failure.complaint
        lines = failure.evidence.behaviour(bad).output.keys() - failure.complaint.lines
        search = CulpritSearch(
            executor,
            spec_of(case, probe),
            sides,
            lambda python: replace(sides[1][1], python=python, python_is_fixed=True),
            frozenset((line, WHOLE_LINE) for line in lines),
        )
        culprits, notes = search.run()
        said = (f"The versions that are said to have worked were tried too. {one}" for one in notes)
        yield {"culprits": culprits, "notes": (*result.finding.notes, *said)}


def _with(needs: Needs, written: Mapping[str, str]) -> Needs:
    """A stranger's list only chooses versions. It adds no package to those that are allowed."""
    versions = {
        name: str(version)
        for name, one in sorted(written.items())
        if re.fullmatch(r"[a-z0-9][a-z0-9-]*", name) and (version := as_version(one))
    }
    packages = {name: versions.get(name, one) for name, one in needs.packages.items()}
    additions = replace(needs.additions, dependencies=(*versions.items(),))
    return replace(needs, packages=packages, additions=additions)
