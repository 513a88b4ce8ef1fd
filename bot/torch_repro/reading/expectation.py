"""Whether the report says that a script raises, which matters where it quotes no error."""

import re
from enum import IntEnum

from torch_repro.reading import complaints, wording
from torch_repro.reading.claims import Account
from torch_repro.reading.ranking import Candidate
from torch_repro.reading.repairs import is_whole

_ASSERTS = re.compile(r"^[ \t]*+(?:assert\b|[\w.]*\.assert\w+\(|assert_\w+\()(?! True$)", re.M)
_FULL_GRAPH = re.compile(r"^[^#\n]*\b(?:fullgraph|nopython) ?= ?True", re.M)
_UNSUPPORTED = re.compile(r"\bunsupported\b|(?:\bnot|n't) support|\bcannot\b|\bcan't\b", re.I)


class Failure(IntEnum):
    NOT_SAID = 0
    # "Fails" can also mean that it runs to the end and does the wrong thing.
    SAID = 1
    RAISES = 2


def expected_failure(candidate: Candidate, account: Account) -> Failure:
    repro, block = candidate.repro, candidate.draft.block
    if candidate.is_fragment or candidate.is_control or not is_whole(repro.script, repro.repairs):
        return Failure.NOT_SAID
    if account.misses_an_error:
        return Failure.NOT_SAID
    stops_at_graph_break = bool(_FULL_GRAPH.search(repro.script))
    if stops_at_graph_break and complaints.says(complaints.GRAPH_BREAK, account.words):
        return Failure.RAISES
    if account.is_request:
        return Failure.NOT_SAID

    said = [candidate.remarks, candidate.introduction, wording.first_sentence(block.trail)]
    is_the_report = candidate.draft.post.origin != "reply" or wording.announces_repro(block.lead)
    said += [account.title] if is_the_report else []
    text = "\n".join(said)
    asserts = bool(_ASSERTS.search(repro.script))
    if wording.names_an_exception(text):
        return Failure.RAISES
    if wording.says_it_raises(text):
        return Failure.RAISES if stops_at_graph_break or asserts else Failure.SAID
    elsewhere = is_the_report and not _is_about_something_quiet(account.title)
    if elsewhere and (
        wording.says_it_raises(block.lead) or wording.names_an_exception(account.words)
    ):
        return Failure.SAID
    # On another device, or beside a part that is said to work, the exception may be another.
    if repro.moved_to_cpu or wording.mentions_working(candidate.remarks):
        return Failure.NOT_SAID
    if asserts and _is_about_wrong_values(account.words):
        return Failure.SAID if "print" in repro.script else Failure.RAISES
    refused = wording.says_it_misbehaves(text) or _UNSUPPORTED.search(account.title)
    return Failure.SAID if stops_at_graph_break and refused else Failure.NOT_SAID


def _is_about_something_quiet(title: str) -> bool:
    return bool(complaints.unobservable_in(title) or _is_about_wrong_values(title))


def _is_about_wrong_values(text: str) -> bool:
    return bool(complaints.SURELY_WRONG.search(text) or complaints.MAYBE_WRONG.search(text))
