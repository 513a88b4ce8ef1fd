"""The report for maintainers, in headless Chromium and as CSV."""

import csv
import io
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from tests.comment.samples import BY_VERDICT, finding
from tests.github.tools import program
from tests.sweep.libraries import FIXED_ON_MAIN
from torch_repro.sweep.outputs import page, row_of, write_table
from torch_repro.sweep.stored import Record

HOSTILE = '</script><img src=x onerror="document.title=1"><!-- {{ 7*7 }} & "quoted"'
FINDINGS = [*BY_VERDICT.values(), finding("reproduced", "x2.0.1 x2.16.0 x2.17.0.dev20261220")]


def rows(count):
    kinds = [row_of(Record(key="", finding=one)) for one in FINDINGS]
    return [
        replace(kinds[at % len(kinds)], key=f"#{at}", title=f"Report {at} of many")
        for at in range(count)
    ]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    tab, trouble = browser.new_page(), []
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("console", lambda message: trouble.append(message.text))
    tab.on("request", lambda sent: sent.is_navigation_request() or trouble.append(sent.url))

    def show(shown):
        (tmp_path / "index.html").write_text(page(shown), encoding="utf-8")
        tab.goto((tmp_path / "index.html").as_uri())
        return tab

    yield show
    tab.close()
    assert trouble == []


def keys(tab):
    return tab.locator("td.key").all_inner_texts()


@pytest.mark.browser
class TestThePage:
    def test_it_leads_with_what_to_act_on(self, show):
        closed = row_of(Record(key="#8", state="closed", finding=BY_VERDICT["fixed"]))
        tab = show([*rows(8), closed])
        headings = tab.locator("article h2").all_inner_texts()
        assert headings == ["1 Probably fixed", "1 Regressions", "1 Still failing"]
        assert keys(tab)[:4] == ["#0", "#1", "#7", "#8"]
        columns = tab.locator("th.version").all_inner_texts()
        cells = tab.locator("#rows tr").first.locator(".version").all_inner_texts()
        assert columns[-1] == "nightly"
        assert {line: mark for line, mark in zip(columns, cells, strict=True) if mark} == {
            "2.3": "✓", "2.4": "✕", "2.8": "✕", "2.13": "✕", "2.14": "✓", "2.16": "✓",
        }  # fmt: skip

    def test_duplicates(self, show):
        tab = show([replace(row, group=1) if row.key in ("#1", "#2") else row for row in rows(8)])
        tab.get_by_role("button", name="2 reports").click()
        assert keys(tab) == ["#1", "#2"]

    def test_filtering_sorting_and_paging_at_15000(self, show):
        tab = show(rows(15_000))
        assert (len(keys(tab)), tab.inner_text("#position")) == (100, "1 to 100 of 15000")
        tab.locator("article.regression button").click()
        tab.click("#next")
        assert tab.inner_text("#position") == "101 to 200 of 1875"
        tab.select_option("#show", "")
        for _ in range(2):
            tab.locator("th button", has_text="Report").click()
        assert keys(tab)[0] == "#14999"
        tab.locator("th button", has_text="Gone by").click()
        # By version, 2.5.0 comes before 2.14.0.
        assert keys(tab)[0] == "#2"
        tab.fill("#search", "REPORT 12345")
        assert keys(tab) == ["#12345"]

    def test_text_stays_text(self, show):
        found = finding("reproduced", "x2.4.0", script=HOSTILE, notes=[HOSTILE])
        record = Record(key=HOSTILE, title=HOSTILE, url="javascript:alert(1)", finding=found)
        tab = show([row_of(record)])
        tab.click("td.title button")
        assert (keys(tab), tab.locator("pre").last.inner_text()) == ([HOSTILE], HOSTILE)
        assert (tab.locator("img, a").count(), tab.title()) == (0, "torch-repro sweep")

    def test_reports_are_grouped_by_the_commit_that_runs_have_proved(self, show):
        def row(number, **commits):
            found = finding("fixed", "x2.4.0 +2.5.0", commits={"repository": "a/b", **commits})
            return row_of(Record(key=f"#{number}", finding=found))

        fix = {"sha": "f" * 40, "pull": 12, "title": HOSTILE, "proof": "run"}
        others = [{"sha": f"{at}" * 40, "title": "Other", "proof": "run"} for at in range(6)]
        tab = show([
            *(row(10 + at, introduced=one) for at, one in enumerate(others)),
            row(1, gone=fix), row(2, gone=fix | {"proof": "suspect"}), row(3, gone=fix),
        ])  # fmt: skip
        first = tab.locator("#commits li").first
        assert first.locator(".clipped").inner_text() == f"Fixed by #12 {HOSTILE}"
        assert first.locator("a").get_attribute("href") == "https://github.com/a/b/pull/12"
        first.get_by_role("button", name="2 reports").click()
        assert keys(tab) == ["#1", "#3"]
        tab.get_by_role("button", name="Show all 7 commits").click()
        assert "Broken by 5555555 Other" in tab.locator("#commits li").last.inner_text()

    def test_a_librarys_page_has_its_versions(self, show):
        found = [FIXED_ON_MAIN, FIXED_ON_MAIN, BY_VERDICT["reproduced"]]
        tab = show([row_of(Record(key=f"#{at}", finding=one)) for at, one in enumerate(found)])
        assert tab.inner_text("#grid-heading") == "Reports by kornia version"
        assert tab.locator("th.version").all_inner_texts() == ["0.6", "0.7", "main"]
        assert tab.locator("article.probably-fixed small").first.inner_text() == "by main (1a2b3c4)"
        assert tab.inner_text("article.regression small") == "broke by torch 2.1.0"
        assert tab.locator("#rows .mark").count() == 6

    def test_no_reports(self, show):
        assert show([]).inner_text("#position") == "Nothing matches"


@pytest.mark.parametrize("title", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r\n=1", "\uff1d1"])
def test_a_spreadsheet_runs_no_title(title):
    file = io.StringIO()
    write_table([row_of(Record(key="#1", title=title))], file)
    (row,) = csv.DictReader(io.StringIO(file.getvalue()))
    assert row["title"] == f"'{title.strip()}"
