"""Reads the complaints that have no traceback: recompiling, a missing error, speed and memory."""

import re

from torch_repro.claim import MISSING_ERROR, RECOMPILATION, UNSTATED
from torch_repro.code.traits import comments
from torch_repro.reading.claim import phrases, symptom_words
from torch_repro.reading.claim.symptom_words import says, unobservable_in
from torch_repro.reading.text.posts import Post

MAX_REASONS = 8

_FAILED_GUARD = re.compile(r"(?:__recompiles\w*\]|^) +- (.{3,300})")


def complaint_in(title: str, words: str, body: Post) -> str:
    """For a report that names no other failure."""
    named = unobservable_in(title)
    found = named or unobservable_in(words) or UNSTATED
    if found != RECOMPILATION or recompile_reasons(body):
        return found
    is_meant = named or says(symptom_words.NEEDLESS_RECOMPILING, words)
    return found if is_meant and not symptom_words.OTHER_COMPILERS.search(title) else UNSTATED


def missing_error_in(title: str, words: str, script: str, quotes_error: bool) -> str | None:
    """`UNSTATED` where an exception may be the fix, but the words could also mean a control.

    Beside a failure, "should raise" asks for another error, and not for a first one.
    """
    said = "\n".join((words, *comments(script).values()))
    fails = quotes_error or phrases.says_it_raises(title) or says(symptom_words.POOR_MESSAGE, words)
    is_wanted = says(symptom_words.ERROR_IS_WANTED, said) and not fails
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
