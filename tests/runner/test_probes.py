from dataclasses import replace

import pytest

from tests.search.world import case_of
from torch_repro.model.reading import Reporter, Repro
from torch_repro.runner.probes import needs_of


@pytest.mark.parametrize(("written", "wanted"), [("1.2.0", "1.2.0"), ("1.2.0\nother", None)])
def test_only_a_version_goes_from_a_report_to_the_resolver(written, wanted):
    case = case_of()
    reading = case.reading.but(reporter=Reporter(packages={"gizmo": written}))
    needs = needs_of(replace(case, reading=reading), Repro(script="", packages=("gizmo",)))
    assert needs.packages == {"gizmo": wanted}
