"""One search serves torch's versions, a library's releases and commits."""

from dataclasses import replace

import pytest

from tests.search.world import LETTERS, attempt, case_of
from torch_repro.model.axis import CommitAxis, VersionAxis
from torch_repro.search.planning import evidence_by_script, next_step, with_failure
from torch_repro.search.ranges import ranges_of

RELEASES = ["0.9.0", "0.10.0", "0.10.1", "1.0", "1.1.0", "1.1.0.post1", "1.2.0"]
COMMITS = ["f00d", "0abc", "beef", "1234", "cafe", "aaaa", "0001"]


@pytest.mark.parametrize(
    ("axis", "builds"), [(VersionAxis("metrics"), RELEASES), (CommitAxis(COMMITS), COMMITS)]
)
@pytest.mark.parametrize("first_bad", range(3, 7))
def test_another_axis_is_searched_with_torch_held_still(axis, builds, first_bad):
    case = replace(case_of(builds), axis=axis, held={"torch": "2.5.1"}).with_hints(
        home=(builds[-1],)
    )
    history = {}
    while step := next_step(case, history):
        for probe in step.probes:
            fails = builds.index(probe.builds[axis.subject]) >= first_bad
            history[probe] = attempt(LETTERS["F" if fails else "."])
    introduced = ranges_of(case, with_failure(evidence_by_script(case, history))).introduced
    assert [introduced.last_good, introduced.first_bad] == builds[first_bad - 1 : first_bad + 1]
    assert {probe.version for probe in history} == {"2.5.1"}
