"""Tells the bugs of a report apart, and gives each its scripts and its part of the text."""

import re
from dataclasses import dataclass, replace

from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.accused import accuses
from torch_repro.reading.claim.claims import ReportText
from torch_repro.reading.claim.quotations import outputs_of
from torch_repro.reading.scripts.candidates import FoundRepro
from torch_repro.reading.text.blocks import Block
from torch_repro.reading.text.posts import FORM_TEXT, Post

# Each costs a search of its own.
MAX_BUGS = 6

_NUMBERED = re.compile(r"^[#*\s]{0,8}(?:\d\d?[.)]|(?i:issue|bug|problem) #?\d\d?\b).*", re.M)
_NAMED = re.compile(r"\b(?:issue|bug|problem) #?\d\d?\b", re.I)
_SEVERAL = re.compile(r"\b(?:issues|bugs|problems)\b", re.I)
_SAME = re.compile(r"\bsame (?:crash|error|exception|failure|issue|problem|bug)\b", re.I)


@dataclass(frozen=True)
class FoundBug:
    # The likeliest first. None is there if the report only lists the bug.
    scripts: list[FoundRepro]
    # Its own part of the report, where that says how it fails.
    told: ReportText | None = None
    title: str = ""


def bugs_of(found: list[FoundRepro], told: ReportText) -> list[FoundBug]:
    """Each whole script of the report itself may show a bug of its own, unless it is a control."""
    own: list[FoundRepro] = []
    for one in found:
        is_new = not any(_overlap(one, other) for other in own)
        if one.draft.post is told.body and _can_show_a_bug(one) and is_new:
            own.append(one)
    own = own[:MAX_BUGS] if own[:1] == found[:1] else []
    listed = [FoundBug([], title=item) for item in _listed_without_script(told)] if found else []
    if len(own) < 2:
        return [FoundBug(found), *listed][:MAX_BUGS]
    places = sorted(_place(one, told) for one in own)
    bugs = []
    for one in own:
        start = _place(one, told)
        end = next((place for place in places if place > start), len(told.body.blocks))
        rest = [other for other in found if other not in own] if one is own[0] else []
        title = one.introduction.strip("#*: ") or one.draft.block.heading
        bugs.append(FoundBug([one, *rest], _part(told, one, start, end), title))
    return [*bugs, *listed][:MAX_BUGS]


def _can_show_a_bug(one: FoundRepro) -> bool:
    return one.repro.traits.exercises and not (one.is_control or one.is_fragment)


def _overlap(one: FoundRepro, other: FoundRepro) -> bool:
    """One is the first part of the other, as where a script is given in steps."""
    a, b = sorted((one, other), key=lambda found: len(found.draft.code))
    return a.draft.block.text in b.draft.code and not _accused_by_its_own_words(a)


def _accused_by_its_own_words(one: FoundRepro) -> bool:
    after = phrases.first_sentence(one.draft.block.trail)
    return any(map(accuses, (one.introduction, after, *one.remarks.split("\n"))))


def _place(one: FoundRepro, told: ReportText) -> int:
    return next(at for at, block in enumerate(told.body.blocks) if block is one.draft.block)


def _part(told: ReportText, one: FoundRepro, start: int, end: int) -> ReportText | None:
    """From the script to the next. None where that says nothing about how this one fails."""
    blocks = told.body.blocks[start:end]
    if end < len(told.body.blocks) and blocks[-1].kind == "prose":
        # The last sentence introduces the next script.
        last = blocks[-1].text.rstrip()
        blocks[-1] = replace(blocks[-1], text=last.removesuffix(phrases.last_sentence(last)))
    post = Post("body", [Block("prose", one.introduction), *blocks])
    part = ReportText.of("", post)
    if part.errors:
        # A report may also quote each error above its script.
        others = (error for error in told.errors if error not in part.errors)
        return replace(part, title=told.title, errors=(*part.errors, *others))
    is_the_same = _SAME.search(f"{one.introduction}\n{one.remarks}")
    if outputs_of(post).observed or (_accused_by_its_own_words(one) and not is_the_same):
        return part if told.errors else replace(part, title=told.title)
    return None


def _listed_without_script(told: ReportText) -> list[str]:
    """The items of a numbered list of bugs that have no code below them."""
    items: dict[str, bool] = {}
    for block in told.body.blocks:
        if block.kind == "prose":
            items |= dict.fromkeys(_NUMBERED.findall(block.text), False)
        elif block.kind == "code" and items:
            items[next(reversed(items))] = True
    named = sum(bool(_NAMED.search(item)) for item in items)
    if not (any(items.values()) and (named > 1 or _SEVERAL.search(told.title))):
        return []
    return [FORM_TEXT.sub("", item).strip("#*-: ") for item, shown in items.items() if not shown]
