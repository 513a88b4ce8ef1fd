"""Reads the complaints that have no traceback: recompiling, a missing error, speed and memory."""

import re

from torch_repro.claim import MISSING_ERROR, RECOMPILATION, UNSTATED
from torch_repro.code.traits import comments
from torch_repro.reading.claim import symptom_words
from torch_repro.reading.claim.symptom_words import says, unobservable_in
from torch_repro.reading.text.posts import Post

MAX_REASONS = 8

_FAILED_GUARD = re.compile(r"(?:__recompiles\w*\]|^) +- (.{3,300})")


def complaint_in(title: str, words: str, body: Post) -> str:
    """For a report that names no other failure."""
    if named := unobservable_in(title):
        return named
    found = unobservable_in(words) or UNSTATED
    is_meant = says(symptom_words.NEEDLESS_RECOMPILING, words) or recompile_reasons(body)
    return found if found != RECOMPILATION or is_meant else UNSTATED


def missing_error_in(title: str, words: str, script: str, quotes_error: bool) -> str | None:
    """`UNSTATED` where an exception may be the fix, but the words could also mean a control.

    Beside a quoted error, "should raise" asks for another error, and not for a first one.
    """
    said = "\n".join((words, *comments(script).values()))
    is_wanted = says(symptom_words.ERROR_IS_WANTED, said) and not quotes_error
    if is_wanted or symptom_words.ERROR_IS_ABSENT.search(title):
        return MISSING_ERROR
    return (
        UNSTATED if symptom_words.MISSING_ERROR.search(title if quotes_error else words) else None
    )


def recompile_reasons(post: Post) -> tuple[str, ...]:
    logs = (text for text in post.texts("quote") if "guard failure" in text)
    lines = (line for text in logs for line in text.partition("guard failure")[2].split("\n"))
    found = (match[1].strip() for line in lines if (match := _FAILED_GUARD.search(line[:1000])))
    return tuple(dict.fromkeys(found))[:MAX_REASONS]
