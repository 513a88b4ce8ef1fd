"""Posts to repaired, ranked scripts."""

from torch_repro.reading import wording
from torch_repro.reading.blocks import code_block
from torch_repro.reading.claims import UNSTATED, Account, claim_of
from torch_repro.reading.commands import Launch, launch_of
from torch_repro.reading.drafts import drafts_of
from torch_repro.reading.layout import blocks_of, inline_blocks
from torch_repro.reading.limits import normalise
from torch_repro.reading.posts import Post
from torch_repro.reading.ranking import Candidate, is_reproducer, rank
from torch_repro.reading.repairs import Setting, repair
from torch_repro.reading.syntax import parse


def candidates_of(posts: list[Post], account: Account, setting: Setting) -> list[Candidate]:
    """One for each code block, in order."""
    drafts = drafts_of(posts)
    keep_logs = "TORCH_LOGS" in account.title or "logging" in account.title.lower()
    usual = launch_of(account.body, keep_logs=keep_logs)
    owners = {id(draft.post): draft.post for draft in drafts}
    launches = {key: launch_of(post, keep_logs=keep_logs) for key, post in owners.items()}
    candidates = []
    for draft in drafts:
        own = launches[id(draft.post)]
        launch = own if own != Launch() or draft.post.origin == "reply" else usual
        candidates.append(Candidate(draft, repair(draft, launch, setting)))
    return candidates


def given_candidate(code: str, account: Account, setting: Setting) -> list[Candidate]:
    """A script that a maintainer supplies, with or without a fence or prompts."""
    blocks = [code_block(normalise(code))]
    if parse(blocks[0].text) is None and ("```" in code or ">>>" in code):
        blocks = [block for block in blocks_of(code) if block.kind == "code"] or blocks
    return candidates_of([Post("body", blocks)], account, setting)[-1:] if code.strip() else []


def reproducers_of(posts: list[Post], account: Account, setting: Setting) -> list[Candidate]:
    found = candidates_of(posts, account, setting)
    claim = claim_of(account, "", raises=False)
    if not found and (claim.errors or claim.crash_signal) and not account.is_request:
        prose = [block for block in account.body.blocks if block.kind == "prose"]
        inline = Post("body", [block for text in prose for block in inline_blocks(text)])
        found = [c for c in candidates_of([inline], account, setting) if not c.is_fragment]
    if account.is_request:
        # Its code is a wish, unless it is complete and shows what goes wrong today.
        found = [c for c in found if not c.is_fragment and c.repro.exercises]
        if not claim.errors:
            found = [c for c in found if claim.graph_break and c.repro.compiles]
    complains = (
        wording.is_bug_form("\n".join(account.body.texts("prose")))
        or claim.unobservable != UNSTATED
        or wording.says_it_misbehaves(account.words)
    )
    return rank([c for c in found if is_reproducer(c, complains)], account.errors)
