"""Code that a thread's replies offer as a way round the failure."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch_repro.checks.judgement import Judgement
from torch_repro.model.finding import Workaround
from torch_repro.model.reading import Repro
from torch_repro.model.report import Report
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.claims import ReportText
from torch_repro.reading.repair.repairs import Setting
from torch_repro.reading.scripts.candidates import candidates_of, is_reproducer
from torch_repro.reading.text.posts import posts_of
from torch_repro.source.traits import hides_errors


@dataclass(frozen=True)
class Remedy:
    # As posted.
    code: str
    url: str | None
    # None where it cannot run on its own.
    repro: Repro | None


def remedies_of(report: Report, *, gpu: bool, extra_packages: Mapping[str, str]) -> list[Remedy]:
    """Finds the code that replies offer as a workaround. Other code is none, even if it passes."""
    if not report.replies:
        return []
    posts = posts_of(report, by_anyone=True)
    setting = Setting(gpu, extra_packages, errors=(), about_values=False)
    found: dict[str, Remedy] = {}
    for candidate in candidates_of(posts, ReportText(report.title, posts[0], ()), setting):
        draft, repro, said = candidate.draft, candidate.repro, candidate.introduction
        offered = candidate.is_control or (
            phrases.offers_remedy(said) and not phrases.says_it_misbehaves(candidate.remarks)
        )
        if draft.post.origin != "reply" or not offered:
            continue
        if hides_errors(" ".join((draft.block.text, repro.script, *repro.env))):
            continue
        runs = (
            repro.traits.exercises
            and not repro.obstacle
            and is_reproducer(candidate, complains=True)
        )
        # That a fragment "works" may be said of any line of a diagnosis.
        if runs or phrases.offers_remedy(said):
            found.setdefault(
                draft.block.text, Remedy(draft.block.text, repro.url, repro if runs else None)
            )
    return list(found.values())


def reply_workaround(remedy: Remedy, version: str, result: Judgement | None) -> Workaround | None:
    """Returns None for code that was seen to fail."""
    if result and result.outcome in {"same_failure", "other_failure"}:
        return None
    ran = remedy.repro if result and result.outcome == "passes" else None
    return Workaround(
        title="Code from a reply",
        url=remedy.url,
        verified=ran is not None,
        origin="reply",
        torch=version if ran else None,
        script=ran.script if ran else remedy.code,
    )
