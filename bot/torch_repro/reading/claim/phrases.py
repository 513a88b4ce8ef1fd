"""How people say that something fails, works, or is only wished for."""

import re

_FAILS = re.compile(
    r"\b(?:fail(?:s|ed|ing|ures?)?|segfaults?|boom"
    r"|(?<!graph )(?<!graph-)breaks(?! (?:the )?graph))\b",
    re.I,
)
_EXCEPTION = re.compile(
    r"\b(?:rais(?:es?|ed|ing)|thr[oe]w(?:s|n|ing)?|crash(?:es|ed|ing)?|errors?|errored|erroring"
    r"|exceptions?|traceback)\b|(?-i:\b[A-Z]\w{1,40}(?:Error|Exception)\b)",
    re.I,
)
_DOES_NOT_WORK = re.compile(r"(?:\bnot|n't|\bno longer) work|\bbroken\b|\bbad\b|\bbuggy\b", re.I)
# What comes just before a failure that does not happen, or that is a size and not an event.
_DENIED = re.compile(
    r"(?:\bno|\bnot|n't|\bnever|\bwithout|\bshould|\bought to|\bexpect(?:ed)?|\binstead of"
    r"|\brather than|\bsilent(?:ly)?|\bmissing|\bnumerical|\brelative|\babsolute|\babs|\bmax"
    r"|\brounding|\bprecision|\bsquared?)(?: +[\w`']+){0,3} +`?$",
    re.I,
)
_WORKS = re.compile(
    r"\b(?:works|worked|working|succeeds|passes|is fine|runs fine|ok|okay|no (?:error|problem"
    r"|issue)s?"
    r"|control)\b|(?:\bnot|n't) (?:fail|crash)",
    re.I,
)
_OUTPUT_IS_RIGHT = re.compile(
    r"\W*(?:(?:here|then|and),? )?(?:the|this|its) (?:output|result)s? (?:is|are|looks?) "
    r"(?:fine|correct|right|good|ok|okay|as expected)\W*$",
    re.I,
)
_CLAUSE_END = re.compile(r"[,;\n(]|\. |\bbut\b|\band\b")
_REMEDY = re.compile(
    r"work-? ?around|make it work|\binstead\b|\b(?:a|the|my|possible|proposed|suggested) fix\b"
    r"|\bfix(?:es|ed) (?:it|this|the|by)|\bsolution|\byou (?:can|could|should|need)"
    r"|\btry (?:this|using)|\b(?:went|goes|go) away|\bdisappear|\b(?:re)?solve[sd]\b",
    re.I,
)
_FIX = re.compile(
    r"\b(?:a|the|my|possible|potential|proposed|suggested) (?:fix|patch|solution|change)\b"
    r"|^\W{0,4}(?:fix|solution)\W{0,4}$|\b(?:fixed|corrected|patched) (?:version|code|by)\b",
    re.I | re.M,
)
_INTENDED = re.compile(
    r"(?<!not )(?<!n't work )(?<!not work )\bas (?:expected|it should|intended|designed)"
    r"|(?<!not )\b(?:correctly|rightly|properly) (?:raise|throw|fail|error|reject)"
    r"|\b(?:raises?|throws?|fails?|errors?) (?:correctly|rightly|properly)"
    r"|\bfor comparison|\bby design|\bon purpose|\bintentional|\bdeliberate",
    re.I,
)
_REPRO = re.compile(r"\brepro|\bminimal|\bminified|\bM[RW]E\b|\bsmaller\b|\bsimpler\b", re.I)
_REQUEST_TITLE = re.compile(r"\bRFC\b|\bfeature request\b|\[feature\]|\bproposal\b|\[FR\]", re.I)
_REQUEST_HEADING = re.compile(
    r"^#{1,4} .{0,4}(?:The feature, motivation|Feature\b|Motivation|Pitch|Proposal|Proposed API"
    r"|The doc issue|Documentation)",
    re.I | re.M,
)
_BUG_HEADING = re.compile(r"^#{1,4} .{0,4}(?:Describe the bug|Bug\b|To Reproduce)", re.I | re.M)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


def names_an_exception(text: str) -> bool:
    return any(not is_denied(text, match.start()) for match in _EXCEPTION.finditer(text))


def says_it_raises(text: str) -> bool:
    fails = any(not is_denied(text, match.start()) for match in _FAILS.finditer(text))
    return fails or names_an_exception(text)


def is_denied(text: str, position: int) -> bool:
    return bool(_DENIED.search(text, max(position - 50, 0), position))


def says_it_misbehaves(text: str) -> bool:
    return says_it_raises(text) or bool(_DOES_NOT_WORK.search(text))


def is_intended(text: str) -> bool:
    """It presents a failure as the right behaviour."""
    return bool(_INTENDED.search(text))


def mentions_working(text: str) -> bool:
    return bool(_WORKS.search(text))


def says_it_works(text: str) -> bool:
    return mentions_working(text) and not says_it_misbehaves(text)


def calls_output_right(sentence: str) -> bool:
    """With no condition, such as "in eager mode", that would make it speak of another run."""
    return bool(_OUTPUT_IS_RIGHT.match(sentence))


def clause_around(text: str, match: re.Match[str]) -> tuple[str, str]:
    """The words of its clause before a match, and those after it."""
    before = _CLAUSE_END.split(text[max(match.start() - 60, 0) : match.start()])[-1]
    return before, _CLAUSE_END.split(text[match.end() : match.end() + 60])[0]


def offers_remedy(text: str) -> bool:
    return bool(_REMEDY.search(text)) and not _REPRO.search(text)


def proposes_fix(text: str) -> bool:
    return bool(_FIX.search(text)) and not _REPRO.search(text)


def announces_repro(text: str) -> bool:
    return bool(_REPRO.search(text))


def is_request(title: str, prose: str) -> bool:
    """A feature request, an RFC or a remark on the docs."""
    if _REQUEST_TITLE.search(title):
        return True
    return bool(_REQUEST_HEADING.search(prose)) and not is_bug_form(prose)


def is_bug_form(prose: str) -> bool:
    return bool(_BUG_HEADING.search(prose))


def last_sentence(text: str) -> str:
    return next((part for part in reversed(_SENTENCE_END.split(text)) if part.strip()), "")


def first_sentence(text: str) -> str:
    return next((part for part in _SENTENCE_END.split(text) if part.strip()), "")
