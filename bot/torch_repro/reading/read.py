"""A report to its candidate scripts, its claim and its reporter's environment."""

import re
from collections.abc import Mapping

from torch_repro.finding import Obstacle
from torch_repro.reading import devices, wording
from torch_repro.reading.blocks import blocks_of, code_block
from torch_repro.reading.claims import UNSTATED, claim_of, complains_of_missing_error
from torch_repro.reading.commands import launch_of
from torch_repro.reading.drafts import drafts_of
from torch_repro.reading.limits import check_limits, normalise, straighten_quotes
from torch_repro.reading.model import Claim, Reading, Reporter, Repro
from torch_repro.reading.posts import Post, posts_of
from torch_repro.reading.quotes import errors_of, given_error
from torch_repro.reading.ranking import Candidate, is_reproducer, rank
from torch_repro.reading.repairs import Setting, is_whole, repair
from torch_repro.reading.reporter import reporter_of
from torch_repro.reading.syntax import parse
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
    posts = posts_of(report)
    body = posts[0]
    title = straighten_quotes(normalise(report.title)) or _first_line(body)
    errors = given_error(error) if error else errors_of(body, title)
    setting = Setting(gpu, extra_packages or {}, errors)

    if code is not None:
        candidates = _candidates([_given(code)], body, title, setting)[-1:]
    elif report.is_script:
        candidates = _candidates([body], body, title, setting)
    else:
        candidates = _reproducers(_candidates(posts, body, title, setting), title, body, setting)

    best = candidates[0] if candidates else None
    if best and not error:
        # A script from a reply or a gist comes with its own error; a gist may hold only the log.
        others = [
            p for p in posts[1:] if p is best.draft.post or (p.origin == "gist" and not errors)
        ]
        errors += tuple(e for post in others for e in errors_of(post) if e not in errors)
    failing = [_said_to_fail(candidate, title, body) for candidate in candidates]
    claim = claim_of(title, body, errors, best.repro.script if best else "", any(failing))
    reporter = reporter_of(title, body, _device(best) if best else None)
    repros = (
        _in_view_of(claim, reporter, gpu, candidate.repro, fails)
        for candidate, fails in zip(candidates, failing, strict=True)
    )
    return Reading(candidates=tuple(repros), claim=claim, reporter=reporter)


def _first_line(body: Post) -> str:
    """A pasted thread starts with its title."""
    first = body.blocks[0] if body.blocks else None
    line = first.text.strip().partition("\n")[0][:300] if first and first.kind == "prose" else ""
    return "" if line.startswith("##") else line


def _given(code: str) -> Post:
    block = code_block(normalise(code))
    found = [] if parse(block.text) else [b for b in blocks_of(code) if b.kind == "code"]
    return Post("body", found if len(found) == 1 and re.search("```|>>>", code) else [block])


def _candidates(posts: list[Post], body: Post, title: str, setting: Setting) -> list[Candidate]:
    drafts = drafts_of(posts)
    keep_logs = "TORCH_LOGS" in title or "logging" in title.lower()
    usual = launch_of(body, keep_logs=keep_logs)
    owners = {id(draft.post): draft.post for draft in drafts}
    launches = {key: launch_of(post, keep_logs=keep_logs) for key, post in owners.items()}
    candidates = []
    for draft in drafts:
        own = launches[id(draft.post)]
        launch = own if own.env or own.processes or draft.post.origin == "reply" else usual
        candidates.append(Candidate(draft, repair(draft, launch, setting)))
    return candidates


def _reproducers(
    found: list[Candidate], title: str, body: Post, setting: Setting
) -> list[Candidate]:
    prose = "\n".join(body.texts("prose"))
    claim = claim_of(title, body, setting.errors, "", False)
    if wording.is_request(title, prose):
        # Its code is a wish, unless it is complete and shows what goes wrong today.
        found = [c for c in found if not c.is_fragment and c.repro.exercises]
        if not claim.errors:
            found = [c for c in found if claim.graph_break and c.repro.compiles]
    complains = (
        wording.is_bug_form(prose)
        or claim.unobservable != UNSTATED
        or wording.says_it_misbehaves(f"{title}\n{body.words}")
    )
    return rank([c for c in found if is_reproducer(c, complains)], setting.errors)


def _said_to_fail(candidate: Candidate, title: str, body: Post) -> bool:
    repro = candidate.repro
    if candidate.is_fragment or candidate.is_control or not is_whole(repro.script, repro.repairs):
        return False
    if wording.is_request(title, "\n".join(body.texts("prose"))) or complains_of_missing_error(
        title
    ):
        return False
    block = candidate.draft.block
    nearby = [candidate.remarks, block.lead, wording.first_sentence(block.trail)]
    if candidate.draft.post.origin == "reply":
        return any(map(wording.says_it_raises, nearby)) or (
            wording.announces_repro(block.lead) and wording.says_it_raises(title)
        )
    return any(map(wording.says_it_raises, [*nearby, title]))


def _device(candidate: Candidate) -> str | None:
    tree = parse(candidate.draft.code)
    other = devices.other_device(tree) if tree else None
    return other or ("cuda" if candidate.repro.uses_cuda else None)


def _in_view_of(claim: Claim, reporter: Reporter, gpu: bool, repro: Repro, fails: bool) -> Repro:
    obstacle = repro.obstacle
    if repro.moved_to_cpu and claim.unobservable in ("speed", "memory use"):
        obstacle = obstacle or Obstacle(
            kind="hardware", subject=f"a CUDA GPU, to show its {claim.unobservable}"
        )
    if reporter.device in ("mps", "xpu") and reporter.device in repro.script:
        obstacle = obstacle or devices.needs_device(reporter.device)
    return repro.model_copy(update={"said_to_fail": fails, "obstacle": obstacle})
