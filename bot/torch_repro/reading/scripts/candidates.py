"""Finds the scripts in a report's posts, repairs them and ranks them."""

from torch_repro.claim import UNSTATED
from torch_repro.code.characters import normalise
from torch_repro.code.syntax import parse
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.claims import ReportText, claim_of
from torch_repro.reading.repair.repairs import Setting, repair
from torch_repro.reading.scripts.commands import Launch, launch_of
from torch_repro.reading.scripts.drafts import drafts_of
from torch_repro.reading.scripts.ranking import FoundRepro, is_reproducer, rank
from torch_repro.reading.text.blocks import code_block
from torch_repro.reading.text.layout import blocks_of, inline_blocks
from torch_repro.reading.text.posts import Post


def candidates_of(posts: list[Post], told: ReportText, setting: Setting) -> list[FoundRepro]:
    """One for each code block, in order."""
    drafts = drafts_of(posts)
    keep_logs = "TORCH_LOGS" in told.title or "logging" in told.title.lower()
    usual = launch_of(told.body, keep_logs=keep_logs)
    owners = {id(draft.post): draft.post for draft in drafts}
    launches = {key: launch_of(post, keep_logs=keep_logs) for key, post in owners.items()}
    candidates = []
    for draft in drafts:
        own = launches[id(draft.post)]
        launch = own if own != Launch() or draft.post.origin == "reply" else usual
        candidates.append(FoundRepro(draft, repair(draft, launch, setting)))
    return candidates


def given_candidate(code: str, told: ReportText, setting: Setting) -> list[FoundRepro]:
    """A script that a maintainer supplies, with or without a fence or prompts."""
    blocks = [code_block(normalise(code))]
    if parse(blocks[0].text) is None and ("```" in code or ">>>" in code):
        blocks = [block for block in blocks_of(code) if block.kind == "code"] or blocks
    return candidates_of([Post("body", blocks)], told, setting)[-1:] if code.strip() else []


def reproducers_of(posts: list[Post], told: ReportText, setting: Setting) -> list[FoundRepro]:
    found = candidates_of(posts, told, setting)
    claim = claim_of(told, "", raises=False)
    if not found and (claim.errors or claim.crash_signal) and not told.is_request:
        prose = [block for block in told.body.blocks if block.kind == "prose"]
        inline = Post("body", [block for text in prose for block in inline_blocks(text)])
        found = [c for c in candidates_of([inline], told, setting) if not c.is_fragment]
    if told.is_request:
        # Its code is a wish, unless it is complete and shows what goes wrong today.
        found = [c for c in found if not c.is_fragment and c.repro.exercises]
        if not claim.errors:
            found = [c for c in found if claim.graph_break and c.repro.compiles]
    complains = (
        phrases.is_bug_form("\n".join(told.body.texts("prose")))
        or claim.unobservable != UNSTATED
        or phrases.says_it_misbehaves(told.words)
    )
    return rank(
        [c for c in found if is_reproducer(c, complains, setting.extra_packages)], told.errors
    )
