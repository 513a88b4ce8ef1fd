"""Reads a whole report: its Repros, its Claims and the reporter's environment."""

from collections.abc import Mapping

from torch_repro.claim import Claim, QuotedError
from torch_repro.code import devices
from torch_repro.code.syntax import parse
from torch_repro.finding import Obstacle
from torch_repro.reading.case_file import read_case
from torch_repro.reading.claim.claims import ReportText, claim_of
from torch_repro.reading.claim.errors import errors_of, given_error
from torch_repro.reading.claim.reporter import reporter_of
from torch_repro.reading.claim.said_to_fail import SaidToFail, expected_failure
from torch_repro.reading.model import Reading, Reporter
from torch_repro.reading.repair.repairs import Setting
from torch_repro.reading.scripts.candidates import candidates_of, given_candidate, reproducers_of
from torch_repro.reading.scripts.ranking import FoundRepro
from torch_repro.reading.text.limits import check_limits
from torch_repro.reading.text.posts import Post, posts_of, title_of
from torch_repro.report import Report


def read(
    report: Report,
    *,
    gpu: bool,
    code: str | None = None,
    error: str | None = None,
    extra_packages: Mapping[str, str] | None = None,
) -> Reading:
    """`code` and `error` replace what the report gives. Raises only `BadInputError`."""
    check_limits(report, code, error)
    if report.is_case:
        return read_case(report, gpu, error, extra_packages or {})
    posts = posts_of(report)
    body = posts[0]
    title = title_of(report, body)
    told = ReportText(title, body, given_error(error) if error else errors_of(body, title))
    setting = Setting(gpu, extra_packages or {}, told.errors, told.is_about_values)

    if code is not None:
        candidates = given_candidate(code, told, setting)
    elif report.is_script:
        candidates = candidates_of([body], told, setting)
    else:
        candidates = reproducers_of(posts, told, setting)

    best = candidates[0] if candidates else None
    if best and not error:
        told = ReportText(title, body, _with_later_errors(told.errors, posts, best))
    failures = [expected_failure(candidate, told) for candidate in candidates]
    claim = claim_of(told, best.repro.script if best else "", failures[:1] == [SaidToFail.RAISES])
    reporter = reporter_of(title, body, _device(best) if best else None)
    # A Python file has no prose to say so in, and is handed over because it fails.
    implied = report.is_script and not (claim.wrong_result or claim.graph_break)
    repros = (
        candidate.repro.model_copy(
            update={
                "said_to_fail": implied or failure is not SaidToFail.NOT_SAID,
                "obstacle": _obstacle(candidate, claim, reporter),
            }
        )
        for candidate, failure in zip(candidates, failures, strict=True)
    )
    return Reading(candidates=tuple(repros), claim=claim, reporter=reporter)


def _with_later_errors(
    errors: tuple[QuotedError, ...], posts: list[Post], best: FoundRepro
) -> tuple[QuotedError, ...]:
    """A script in a reply comes with its own error, and a gist may hold the only log."""
    sources = [p for p in posts[1:] if p is best.draft.post or (p.origin == "gist" and not errors)]
    return errors + tuple(e for post in sources for e in errors_of(post) if e not in errors)


def _device(candidate: FoundRepro) -> str | None:
    tree = parse(candidate.draft.code)
    other = devices.other_device(tree) if tree else None
    return other or ("cuda" if tree and devices.uses_cuda(tree) else None)


def _obstacle(candidate: FoundRepro, claim: Claim, reporter: Reporter) -> Obstacle | None:
    """With the hardware that the complaint needs, although the script would run without it."""
    repro = candidate.repro
    if repro.obstacle:
        return repro.obstacle
    if reporter.device in ("mps", "xpu") and (reporter.device in repro.script or repro.uses_cuda):
        return devices.needs_device(reporter.device)
    if repro.moved_to_cpu and claim.unobservable in ("speed", "memory use"):
        return Obstacle(kind="hardware", subject=f"a CUDA GPU, to show its {claim.unobservable}")
    return None
