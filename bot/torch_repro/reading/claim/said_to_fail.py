"""Whether the report says that a script raises, which matters where it quotes no error."""

import re
from enum import IntEnum

from torch_repro.reading.claim import phrases, symptom_words
from torch_repro.reading.claim.claims import ReportText, is_set_off_by_an_error
from torch_repro.reading.repair.repairs import is_complete
from torch_repro.reading.scripts.candidates import FoundRepro

_ASSERTS = re.compile(r"^[ \t]*+(?:assert\b|[\w.]*\.assert\w+\(|assert_\w+\()(?! True$)", re.M)
_FULL_GRAPH = re.compile(r"^[^#\n]*\b(?:fullgraph|nopython) ?= ?True", re.M)


class SaidToFail(IntEnum):
    NOT_SAID = 0
    # "Fails" can also mean that it runs to the end and does the wrong thing.
    SAID = 1
    RAISES = 2


def expected_failure(candidate: FoundRepro, told: ReportText) -> SaidToFail:
    repro, block = candidate.repro, candidate.draft.block
    if (
        candidate.is_fragment
        or candidate.is_control
        or not is_complete(repro.script, candidate.draft)
    ):
        return SaidToFail.NOT_SAID
    is_trigger = repro.traits.catches and is_set_off_by_an_error(told.title)
    if told.misses_an_error or candidate.is_demonstration or is_trigger:
        return SaidToFail.NOT_SAID
    stops_at_graph_break = bool(_FULL_GRAPH.search(repro.script))
    if stops_at_graph_break and symptom_words.says(symptom_words.GRAPH_BREAK, told.words):
        return SaidToFail.RAISES
    if told.is_request:
        return SaidToFail.NOT_SAID

    said = [candidate.remarks, candidate.introduction, phrases.first_sentence(block.trail)]
    is_the_report = candidate.draft.post.origin != "reply" or phrases.announces_repro(block.lead)
    said += [told.title] if is_the_report else []
    text = "\n".join(said)
    asserts = bool(_ASSERTS.search(repro.script))
    if phrases.names_an_exception(text):
        return SaidToFail.RAISES
    if phrases.says_it_raises(text):
        return SaidToFail.RAISES if stops_at_graph_break or asserts else SaidToFail.SAID
    elsewhere = is_the_report and not _is_about_something_quiet(told.title)
    if elsewhere and (phrases.says_it_raises(block.lead) or phrases.names_an_exception(told.words)):
        return SaidToFail.SAID
    # On another device, the exception may be another.
    if repro.devices.moved_to_cpu:
        return SaidToFail.NOT_SAID
    if phrases.says_it_misbehaves(candidate.remarks):
        return SaidToFail.SAID
    refused = phrases.says_it_misbehaves(text) or symptom_words.UNSUPPORTED.search(told.title)
    return SaidToFail.SAID if stops_at_graph_break and refused else SaidToFail.NOT_SAID


def _is_about_something_quiet(title: str) -> bool:
    wrong = (symptom_words.SURELY_WRONG, symptom_words.MAYBE_WRONG)
    return bool(symptom_words.quiet_symptom_in(title) or any(one.search(title) for one in wrong))
