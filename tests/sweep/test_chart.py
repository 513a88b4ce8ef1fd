import pytest

from tests.search.test_comparisons import reported_on, timed
from tests.search.world import play
from tests.sweep.test_page import browser, show  # noqa: F401
from torch_repro.sweep.outputs import row_of
from torch_repro.sweep.stored import Record


@pytest.mark.browser
def test_the_page_draws_time_against_version(show):  # noqa: F811
    finding, _ = play(reported_on("2.4.0", bisect=False), timed({"2.3.0": 4}, noise=0))
    tab = show([row_of(Record(key="#1", title="Slower", finding=finding))])
    tab.locator("td.title button").click()
    columns = [text.split() for text in tab.locator(".chart li").all_inner_texts()]
    assert columns == [["1", "s", "2.1.0"], ["4", "s", "2.4.0"], ["4", "s", "2.6.0"]]
    assert [bar.bounding_box()["height"] for bar in tab.locator(".chart .mark").all()] == [
        20,
        80,
        80,
    ]
