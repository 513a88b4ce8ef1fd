from datetime import date

import pytest

from torch_repro.builds.resolving import day_of_build_tools


@pytest.mark.parametrize(
    ("released", "python", "day"),
    [
        (date(2023, 3, 1), "3.11", date(2023, 3, 1)),
        # No setuptools of that day runs on this Python.
        (date(2021, 3, 1), "3.12", date(2023, 10, 31)),
        (date(2026, 3, 1), "3.11", None),
        (None, "3.11", None),
    ],
)
def test_build_tools_are_those_of_a_librarys_day_if_that_is_before_torchs(released, python, day):
    assert day_of_build_tools(released, date(2025, 1, 1), python) == day
