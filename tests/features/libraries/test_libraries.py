"""Inquiries in made-up worlds where a library, torch, or both decide the outcome."""

from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from tests.search.world import LETTERS, RELEASES, SCRIPT_TEXT, case_of, ranges
from torch_repro.comment.render import render
from torch_repro.features.libraries.subject import LibrarySubject
from torch_repro.features.workarounds.releases import release_workarounds
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Libraries
from torch_repro.model.finding import Finding, Obstacle
from torch_repro.model.library import Release
from torch_repro.model.reading import Reporter, Repro
from torch_repro.search.dependencies import preferred_versions
from torch_repro.search.inquiry import Inquiry, Subject

VERSIONS = ["0.9.0", "0.10.0", "0.10.1", "1.0", "1.1.0", "1.1.0.post1", "1.2.0"]
LISTED = {version: Release(date(2021 + at, 6, 1)) for at, version in enumerate(VERSIONS)}


def library_case(version="1.0", *, searched=True, listed=LISTED, blamed=(), **options):
    repros = [Repro(script=SCRIPT_TEXT, packages=("kit",))]
    case = case_of(repros=repros, package="kit" if searched else None, **options)
    reporter = Reporter(torch="2.3.1", packages={"kit": version} if version else {}, blamed=blamed)
    case = replace(
        case,
        reading=case.reading.model_copy(update={"reporter": reporter}),
        libraries=Libraries(releases={"kit": listed}),
    )
    return replace(case, libraries=replace(case.libraries, preferred=preferred_versions(case)))


def play(case, fails, fits=lambda torch, kit: True):
    """`fails` and `fits` get two Versions. A preferred one that does not fit gives way."""
    history, inquiry = (
        {},
        Inquiry(case, LibrarySubject("kit") if case.options.package else Subject()),
    )
    while step := inquiry.next_step(history):
        for probe in step.probes:
            torch, exact = Version(probe.version), probe.builds.get("kit")
            choices = [exact] if exact else [case.libraries.preferred["kit"], *reversed(VERSIONS)]
            kit = next((one for one in choices if fits(torch, Version(one))), None)
            if kit is None:
                obstacle = Obstacle(kind="library", subject="no wheel fits")
                history[probe] = Attempt(obstacle=obstacle, libraries={"kit": exact})
            else:
                seen = LETTERS["F" if fails(torch, Version(kit)) else "."]
                history[probe] = Attempt(python="3.11", observation=seen, libraries={"kit": kit})
    finding = inquiry.finding(history)
    assert Finding.model_validate_json(finding.model_dump_json()) == finding
    return finding.changed(workarounds=tuple(release_workarounds(finding))), history


def advice(finding):
    return [one.title for one in finding.workarounds]


@given(st.lists(st.integers(0, len(VERSIONS)), min_size=3, max_size=3).map(sorted))
def test_a_librarys_change_is_put_between_its_releases_and_never_on_torch(places):
    first, reported, last = (min(place, len(VERSIONS) - 1) for place in places)
    failing = {*map(Version, VERSIONS[first : last + 1])}
    finding, history = play(library_case(VERSIONS[reported]), lambda _, kit: kit in failing)
    came = (VERSIONS[first - 1], VERSIONS[first]) if first else None
    went = tuple(VERSIONS[last : last + 2]) if VERSIONS[last + 1 :] else None
    assert (ranges(finding.library), ranges(finding)) == ((came, went), (None, None))
    assert finding.verdict == ("fixed" if went else "reproduced")
    assert [probe.version for probe in history if probe.version != "2.3.1"] == [RELEASES[-1]]


def test_the_comment_speaks_of_the_library():
    finding, _ = play(library_case(), lambda _, kit: kit in {Version("1.0"), Version("1.1.0")})
    comment = render(finding)
    assert comment.startswith(
        "**Probably fixed:** the script passes from kit 1.1.0.post1; "
        "same failure on kit 1.0 to 1.1.0; last good kit 0.10.1."
    )
    assert "| kit 0.10.1 → kit 1.0 | ✅ runs to its end | ❌ line 3 raises" in comment
    assert ", with torch 2.3.1." in comment
    assert "**Torch does not matter:** with kit 1.1.0, the script fails the same way" in comment
    assert "- Upgrade to kit 1.1.0.post1 (verified)" in comment
    assert "--package kit" in comment
    assert "pip install torch==2.3.1 numpy kit==1.1.0" in comment


def test_torch_is_searched_too_if_the_newest_one_passes():
    def fails(torch, kit):
        return kit >= Version("1.0") and torch < Version("2.5.0")

    finding, _ = play(library_case(), fails)
    assert (ranges(finding.library)[0], ranges(finding)[1]) == (
        ("0.10.1", "1.0"),
        ("2.4.0", "2.5.0"),
    )
    assert advice(finding) == ["Go back to kit 0.10.1", "Upgrade to torch 2.5.0"]
    assert "**Torch matters too:** with kit 1.2.0" in render(finding)


def test_a_failure_that_only_the_newest_torch_shows_is_torchs():
    finding, _ = play(library_case(), lambda torch, _: torch >= Version("2.5.0"))
    assert (finding.verdict, ranges(finding)[0]) == ("reproduced", ("2.4.0", "2.5.0"))
    assert (finding.library.torch, ranges(finding.library)) == (None, (None, None))


def needs_a_newer_torch(first):
    return lambda torch, kit: kit < Version(first) or torch >= Version("2.5.0")


@pytest.mark.parametrize("bisect", [True, False])
def test_the_newest_release_that_fits_the_held_torch_can_show_a_fix(bisect):
    case = library_case("0.9.0", bisect=bisect)
    finding, _ = play(case, lambda _, kit: kit < Version("1.0"), needs_a_newer_torch("1.1.0"))
    assert (finding.verdict, ranges(finding.library)[1]) == (
        "fixed",
        ("0.10.1" if bisect else "0.9.0", "1.0"),
    )


def test_a_failure_that_is_back_in_the_latest_release_is_not_fixed():
    case = library_case("0.9.0", bisect=False)
    finding, _ = play(case, lambda _, kit: kit != Version("1.0"), needs_a_newer_torch("1.1.0"))
    assert finding.verdict == "reproduced"
    assert "still failing on kit 1.2.0" in render(finding)


def test_a_release_of_the_reports_own_day_is_not_taken_for_the_reporters():
    case = replace(library_case(None, bisect=False), created=LISTED["1.0"].date)
    finding, _ = play(case, lambda _, kit: kit < Version("1.0"))
    assert (finding.verdict, ranges(finding.library)[1]) == ("fixed", ("0.10.1", "1.0"))


@pytest.mark.parametrize("old_one_fits", [True, False])
def test_a_latest_release_that_needs_a_newer_torch_runs_there(old_one_fits):
    def fits(torch, kit):
        is_new = torch >= Version("2.5.0")
        return is_new if kit == Version("1.2.0") else old_one_fits or not is_new

    finding, _ = play(library_case(), lambda _, kit: kit < Version("1.2.0"), fits)
    assert (finding.verdict, ranges(finding.library)[1]) == ("fixed", ("1.1.0.post1", "1.2.0"))
    comment = render(finding)
    assert "kit 1.2.0 cannot run on torch 2.3.1, so it ran on 2.6.0." in comment
    assert ("Both changed" in comment) != old_one_fits
    assert advice(finding) == ["Upgrade to kit 1.2.0"]


@pytest.mark.parametrize(
    ("version", "verdict", "words"),
    [
        ("1.0", "not_reproduced", "kit 1.0, "),
        ("0.10", "not_reproduced", "kit 0.10.1, "),
        ("1.0.7", "cannot_run", "kit 1.0.7 is not among the releases"),
        ("nightly", "inconclusive", "about the main branch of kit"),
        ("1.1.0.dev0", "inconclusive", "about the main branch of kit"),
    ],
)
def test_a_pass_clears_only_the_reporters_own_version(version, verdict, words):
    finding, _ = play(library_case(version), lambda *_: False)
    assert finding.verdict == verdict
    assert words in render(finding)


@pytest.mark.parametrize(("version", "kept"), [("1.0", "1.0"), (None, "1.1.0.post1")])
def test_a_library_stays_the_same_across_a_search_of_torch(version, kept):
    case = library_case(version, searched=False)
    finding, _ = play(case, lambda torch, _: torch >= Version("2.2.0"))
    assert {run.libraries["kit"] for run in finding.runs} == {kept}
    assert (ranges(finding)[0], finding.notes) == (("2.1.2", "2.2.0"), ())
    assert f", with kit {kept}." in render(finding)


def old_torch_needs_old_kit(torch, kit):
    return torch >= Version("2.2.0") or kit <= Version("0.10.1")


@pytest.mark.parametrize(
    ("culprit", "torchs", "kits", "title"),
    [
        ("kit", None, ("0.10.1", "1.0"), "Go back to kit 0.10.1"),
        ("torch", ("2.1.2", "2.2.0"), None, "Go back to torch 2.1.2"),
    ],
)
def test_a_control_run_decides_when_both_moved(culprit, torchs, kits, title):
    def fails(torch, kit):
        return kit >= Version("1.0") if culprit == "kit" else torch >= Version("2.2.0")

    finding, _ = play(library_case(searched=False), fails, old_torch_needs_old_kit)
    assert ranges(finding)[0] == torchs
    assert (finding.library and ranges(finding.library)[0]) == kits
    assert advice(finding) == [title]
    comment = render(finding)
    assert "kit 1.0 could not be installed with torch" in comment
    assert "| Builds run | Python | Libraries | Result |" in comment


def test_where_no_control_can_run_the_comment_says_that_both_changed():
    def fits(torch, kit):
        return (torch >= Version("2.2.0")) == (kit >= Version("1.0"))

    finding, _ = play(library_case(searched=False), lambda _, kit: kit >= Version("1.0"), fits)
    assert "kit went from 0.10.1 to 1.0 too. No run could tell" in render(finding)
    assert advice(finding) == ["Go back to torch 2.1.2 with kit 0.10.1"]


def test_a_pass_with_another_version_than_the_reporters_rules_nothing_out():
    case = library_case(searched=False)
    finding, _ = play(case, lambda *_: False, lambda _, kit: kit != Version("1.0"))
    assert finding.verdict == "inconclusive"
    assert "so 1.2.0 was used" in render(finding)


@pytest.mark.parametrize(("blamed", "expected"), [((), []), (("kit",), ["Upgrade to kit 1.2.0"])])
def test_a_blamed_library_gets_a_run_on_its_latest_release(blamed, expected):
    case = library_case(searched=False, blamed=blamed)
    finding, _ = play(case, lambda _, kit: kit < Version("1.1.0"))
    assert (finding.verdict, ranges(finding), advice(finding)) == (
        "reproduced",
        (None, None),
        expected,
    )


def said_to_have_worked(case, on, **keys):
    reporter = case.reading.reporter.but(worked_on=on, **keys)
    return replace(case, reading=case.reading.but(reporter=reporter))


@pytest.mark.parametrize(("bisect", "ends"), [(True, "2.2.0"), (False, "2.3.1")])
def test_the_torch_that_is_said_to_work_is_run_although_an_older_library_passes(bisect, ends):
    def fails(torch, kit):
        return kit >= Version("1.0") and torch >= Version("2.2.0")

    finding, _ = play(said_to_have_worked(library_case(bisect=bisect), "2.1"), fails)
    assert ranges(finding)[0] == ("2.1.2", ends)


def test_the_torch_that_is_said_to_work_is_not_the_one_that_is_held():
    case = said_to_have_worked(library_case(), "2.4", torch=None)
    case = replace(
        case,
        builds=dict.fromkeys(RELEASES[:9], date(2024, 1, 1))
        | dict.fromkeys(RELEASES[9:], date(2025, 1, 1)),
        created=date(2024, 6, 1),
    )
    finding, _ = play(case, lambda torch, _: torch.release[:2] == (2, 5))
    assert (finding.verdict, ranges(finding)[0]) == ("reproduced", ("2.4.0", "2.5.0"))


def test_without_a_version_the_release_before_the_report_meets_the_newest_torch():
    case = replace(library_case(None, bisect=False), created=date(2024, 7, 1))
    finding, _ = play(case, lambda torch, kit: torch >= Version("2.5.0") and kit <= Version("1.0"))
    assert [run.libraries["kit"] for run in finding.runs if run.failures] == ["1.0"]
