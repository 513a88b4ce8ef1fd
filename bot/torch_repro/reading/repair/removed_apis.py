"""Which removed APIs may be replaced in a script. The removal itself may be the complaint."""

import re

from torch_repro.claim import UNSTATED, Claim
from torch_repro.code.replacements import Replacement, replaced, replacements
from torch_repro.repro import Repro
from torch_repro.versions import line_of


def replaceable(repro: Repro, claim: Claim, title: str, torch: str | None) -> tuple[str, ...]:
    """`torch` is the reporter's version."""
    texts = (repro.script, *repro.files.values())
    blamed = [line for error in claim.errors for line in error.user_lines[-1:]]
    words = "\n".join([*(error.message for error in claim.errors), *claim.warnings, *blamed, title])
    quiet = claim.warnings or claim.graph_break or claim.wrong_result
    is_described = claim.is_loud or quiet or claim.unobservable not in (None, UNSTATED)
    return tuple(
        one.name
        for one in replacements()
        if not one.is_named_in(words) and (is_described or _reporter_had(torch, one))
        if any(replaced(text, one) != text for text in texts)
    )


def _reporter_had(torch: str | None, replacement: Replacement) -> bool:
    """Then "it fails" cannot mean the removal."""
    reported = re.match(r"\d+\.\d+", torch or "")
    return bool(
        reported and replacement.removed and line_of(reported[0]) < line_of(replacement.removed)
    )
