import pytest

from tests.comment.samples import finding
from torch_repro.sweep.outputs import row_of
from torch_repro.sweep.stored import Record

NIGHTLY = "2.17.0.dev20261220"


@pytest.mark.parametrize(
    ("verdict", "history", "fields", "action"),
    [
        ("reproduced", "x2.6.0 x2.16.0", {}, "still failing"),
        ("reproduced", "x2.6.0 !2.16.0", {}, ""),
        ("reproduced", "x2.6.0 ?2.16.0", {}, ""),
        ("reproduced", "+2.5.1 x2.6.0 !2.16.0", {"introduced": ("2.5.1", "2.6.0")}, ""),
        ("reproduced", f"x2.16.0 !{NIGHTLY}", {}, "still failing"),
        ("reproduced", f"!2.16.0 x{NIGHTLY}", {}, "still failing"),
        ("reproduced", f"x2.6.0 !{NIGHTLY}", {"options": {"versions": ["2.6", "nightly"]}}, ""),
        ("reproduced", "x2.6.0", {"latest_tried": False}, ""),
        ("fixed", "x2.6.0 +2.16.0", {}, "probably fixed"),
        ("fixed", "x2.6.0 +2.7.0 !2.16.0", {}, ""),
    ],
)
def test_only_what_was_judged_on_a_latest_build_is_to_act_on(verdict, history, fields, action):
    assert row_of(Record(key="#1", finding=finding(verdict, history, **fields))).action == action
