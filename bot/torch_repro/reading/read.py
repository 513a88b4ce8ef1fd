"""Reads a whole report: its Repros, its Claims and the reporter's environment."""

import re
from collections.abc import Mapping
from dataclasses import replace

from torch_repro.model.claim import Claim, QuietSymptom, QuotedError
from torch_repro.model.finding import Obstacle
from torch_repro.model.reading import Reading, Reporter, Role
from torch_repro.model.report import Report
from torch_repro.reading.case_file import read_case
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.accused import lines_that_should_raise
from torch_repro.reading.claim.claims import ReportText, claim_of
from torch_repro.reading.claim.conditions import impossible_request, unmet_condition
from torch_repro.reading.claim.errors import errors_of, given_error
from torch_repro.reading.claim.library_versions import with_library_versions
from torch_repro.reading.claim.reporter import reporter_of
from torch_repro.reading.claim.said_to_fail import SaidToFail, expected_failure
from torch_repro.reading.repair.imports import wanted_from_a_library
from torch_repro.reading.repair.repairs import Setting, may_fail_first, replaceable
from torch_repro.reading.scripts.bugs import FoundBug, bugs_of
from torch_repro.reading.scripts.candidates import (
    FoundRepro,
    candidates_of,
    given_candidate,
    reproducers_of,
)
from torch_repro.reading.scripts.drafts import MAX_BLOCKS
from torch_repro.reading.scripts.packages import (
    distribution_of,
    has_own_tracker,
    with_optional_packages,
)
from torch_repro.reading.stored import QUIET_WORDS
from torch_repro.reading.text.posts import Post, gist_ids, posts_of, title_of
from torch_repro.source import devices
from torch_repro.source.logs import normalise
from torch_repro.source.measuring import prints_only_timings
from torch_repro.source.syntax import parse
from torch_repro.util.errors import BadInputError

# Thirty times GitHub's limit for one post, which leaves room for replies and gists.
MAX_CHARACTERS = 2_000_000
# Reading costs time by the line; a post of 65,536 characters has a few thousand.
MAX_LINES = 50_000
# Python itself stops at 200 brackets; logs with symbolic sizes go a little deeper.
MAX_NESTING = 1_000
# Pasted terminal logs hold a few control characters; compressed data has about one in ten.
MAX_CONTROL_SHARE = 0.05

_CONTROL = re.compile("[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]")
_NESTING = re.compile(r"[()\[\]{}]|(?<![(\[{])\n")
_QUOTE_LEVELS = re.compile(rf"^(?:> ?){{{MAX_NESTING + 1}}}", re.M)


def read(
    report: Report,
    *,
    gpu: bool,
    code: str | None = None,
    error: str | None = None,
    extra_packages: Mapping[str, str] | None = None,
    exports: Mapping[str, str] | None = None,
) -> Reading:
    """`code` and `error` replace what the report gives. Raises only `BadInputError`.

    `exports` are the import lines for names that the searched library offers.
    """
    check_limits(report, code, error)
    if report.is_case:
        return read_case(report, gpu, error, extra_packages or {}, exports or {})
    posts = posts_of(report)
    body = posts[0]
    title = title_of(report, body)
    told = ReportText(title, body, given_error(error)) if error else ReportText.of(title, body)
    # In a library's tracker there is no eager mode to compare with, so only output can show it.
    about_values = told.is_about_values or (bool(extra_packages) and told.may_be_about_values)
    setting = Setting(gpu, extra_packages or {}, told.errors, about_values, title, exports or {})
    if code is not None:
        found = given_candidate(code, told, setting)
    elif report.is_script:
        found = candidates_of([body], told, setting)
    else:
        found = reproducers_of(posts, told, setting)
    best = found[0] if found else None
    if best and not error:
        told = replace(told, errors=_with_later_errors(told.errors, posts, best))
    reporter = reporter_of(title, body, _device(best) if best else None, told.errors)

    claims, repros = [], []
    bugs = bugs_of(found, told) if code is None and not error else [FoundBug(found)]
    for at, bug in enumerate(bugs):
        part = bug.told or told
        failures = [expected_failure(one, part) for one in bug.scripts]
        script = bug.scripts[0].repro.script if bug.scripts else ""
        claim = claim_of(part, script, failures[:1] == [SaidToFail.RAISES])
        if report.is_script and claim.quiet == QuietSymptom.OTHER:
            claim = claim.but(quiet=QuietSymptom.SPEED if prints_only_timings(script) else None)
        claim = claim.but(eager_counts=claim.eager_counts or report.is_script)
        if error:
            # The user's word stands in for all that the report says.
            claim = Claim(errors=told.errors, eager_counts=True, intermittent=claim.intermittent)
        if bug.told:
            claim = claim.but(title=bug.title or f"Script {at + 1}")
        claims.append(Claim(title=bug.title) if at and not bug.scripts else claim)
        for one, failure in zip(bug.scripts, failures, strict=True):
            role = Role(
                # A Python file has no prose to say so in, and is handed over because it fails.
                said_to_fail=report.is_script or failure is not SaidToFail.NOT_SAID,
                accused=_accused(one, claim, report),
                differs=one.repro.role.differs
                or (code is None and _is_substitute(one, body, title)),
                unmet_condition=None if code else unmet_condition(one.repro, claim, body),
            )
            repro = one.repro.but(
                bug=at,
                devices=one.repro.devices.but(impossible_request=impossible_request(claim)),
                role=role,
                obstacle=_obstacle(one, claim, reporter),
                replaceable=replaceable(one.repro, claim, title, reporter.torch),
            )
            repros += with_optional_packages(repro, report.body)
    imported = {name for repro in repros for name in repro.packages}
    libraries = [name for name in imported if has_own_tracker(name, setting.extra_packages)]
    added = [distribution_of(one) for one in setting.extra_packages.values()]
    reporter = with_library_versions(reporter, title, body, report.body, libraries, added)
    scripts = [text for post in posts for text in post.texts("code")][:MAX_BLOCKS]
    scripts += [repro.script for repro in repros]
    return Reading(
        candidates=tuple(repros),
        claim=claims[0],
        further_claims=tuple(claims[1:]),
        reporter=reporter,
        unread_gists=bool(gist_ids(report)) and not report.attachments,
        unknown_names=wanted_from_a_library(scripts if extra_packages else ()),
    )


def _accused(found: FoundRepro, claim: Claim, report: Report) -> tuple[int, ...]:
    if claim.quiet == QuietSymptom.MISSING_ERROR:
        return lines_that_should_raise(found.repro.script) or found.repro.role.accused
    return () if report.is_script else found.repro.role.accused


def _with_later_errors(
    errors: tuple[QuotedError, ...], posts: list[Post], best: FoundRepro
) -> tuple[QuotedError, ...]:
    """A script in a reply comes with its own error, and a gist may hold the only log."""
    own = None if best.is_control else best.draft.post
    sources = [post for post in posts[1:] if post is own or (post.origin == "gist" and not errors)]
    return errors + tuple(e for post in sources for e in errors_of(post) if e not in errors)


def _device(found: FoundRepro) -> str | None:
    tree = parse(found.draft.code)
    other = devices.other_device(tree) if tree else None
    return other or ("cuda" if tree and devices.uses_cuda(tree) else None)


def _is_substitute(found: FoundRepro, body: Post, title: str) -> bool:
    """It is a way round, or lacks the compiling that the title is about, or the report calls
    another script its reproducer.
    """
    if found.is_control:
        return True
    if (
        re.search(r"dynamo|torch\.compile|inductor", title, re.I)
        and not found.repro.traits.compiles
    ):
        return not found.repro.packages
    announced = [
        block
        for block in body.blocks
        if block.kind == "code" and phrases.announces_repro(phrases.last_sentence(block.lead))
    ]
    return bool(announced) and not any(block.text in found.draft.code for block in announced)


def _obstacle(found: FoundRepro, claim: Claim, reporter: Reporter) -> Obstacle | None:
    """With the hardware that the complaint needs, although the script would run without it."""
    repro = found.repro
    if repro.obstacle:
        # Only its own words can then tell the reported error from the gap in the script.
        return None if claim.errors and may_fail_first(repro) else repro.obstacle
    if reporter.device in ("mps", "xpu") and (
        reporter.device in repro.script or repro.devices.uses_cuda
    ):
        return devices.needs_device(reporter.device)
    if repro.devices.moved_to_cpu and claim.quiet in (
        QuietSymptom.SPEED,
        QuietSymptom.MEMORY,
        QuietSymptom.LEAK,
    ):
        return Obstacle(
            kind="hardware", subject=f"a CUDA GPU, to show its {QUIET_WORDS[claim.quiet]}"
        )
    return None


def check_limits(report: Report, code: str | None, error: str | None) -> None:
    others = [reply.body for reply in report.replies] + [file.text for file in report.attachments]
    others += report.files.values()
    texts = [report.title, report.body, code or "", error or "", *others]
    size = sum(map(len, texts))
    if size > MAX_CHARACTERS:
        raise BadInputError(
            f"the report has {size:,} characters; the limit is {MAX_CHARACTERS:,}. "
            "Cut it down to the script and its error."
        )
    lines = sum(normalise(text).count("\n") for text in texts)
    if lines > MAX_LINES:
        raise BadInputError(
            f"the report has {lines:,} lines; the limit is {MAX_LINES:,}. "
            "Cut it down to the script and its error."
        )
    # Only the report proper is refused for its content: one odd reply must not silence the bot.
    own = "\n".join([report.title, report.body, code or ""])
    if len(_CONTROL.findall(own)) > MAX_CONTROL_SHARE * len(own):
        raise BadInputError(
            f"the report is binary data: over {MAX_CONTROL_SHARE:.0%} of it is control "
            "characters. Save it as UTF-8 text."
        )
    if not any(normalise(text).strip() for text in texts):
        raise BadInputError("the report is empty: it has no title and no text.")
    if _nests_too_deeply(own):
        raise BadInputError(
            f"the report nests brackets or quotations deeper than the limit of {MAX_NESTING:,}."
        )


def _nests_too_deeply(text: str) -> bool:
    depth = 0
    for mark in _NESTING.findall(text):
        # Cut-off log lines leave brackets open, so most line ends start the count again.
        depth = 0 if mark == "\n" else depth + 1 if mark in "([{" else max(depth - 1, 0)
        if depth > MAX_NESTING:
            return True
    return bool(_QUOTE_LEVELS.search(text))
