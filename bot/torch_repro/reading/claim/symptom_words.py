"""The words in which people describe each kind of symptom."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.I)


SIGNALS = {
    "SIGSEGV": _words(
        r"\bsegmentation (?:fault|violation)|\bseg ?fault|\bSIGSEGV"
        r"|\b(?:exit code|signal) (?:139|-?11)\b"
    ),
    "SIGFPE": _words(r"\bfloating[- ]point exception|\bSIGFPE|(?-i:\bFPE\b)"),
    "SIGBUS": _words(r"\bbus error|\bSIGBUS"),
    "SIGILL": _words(r"\billegal (?:hardware )?instruction|\bSIGILL"),
    "SIGABRT": _words(
        r"\baborted \(core dumped|\bSIGABRT|\bterminate called|\bdouble free|\bfree\(\): invalid"
        r"|Fatal Python error: Aborted|\b(?:process|interpreter|python) aborts|\bexit code 134\b"
    ),
}
HANGS = _words(
    r"\bhang(?:s|ing|ed)?\b(?! on\b[,.])|\bdeadlock|\b(?:process|script|program|it|python) freezes"
    r"|\b(?:gets?|is) stuck\b|\binfinite loop|\bnever (?:returns|finishes|ends|terminates)"
)
INTERMITTENT = _words(
    r"\b(?:flak(?:y|ily|iness)|intermittent(?:ly)?|sporadic(?:ally)?|occasionally|sometimes"
    r"|at random|race condition|not always|not every (?:time|run))\b"
    r"|\brandomly (?:fail|crash|hang|segfault)|\b(?:fails|crashes|hangs|segfaults) randomly"
)
GRAPH_BREAK = _words(
    r"\bgraph[- ]?break|\bbreaks? (?:the |dynamo )?graph"
    r"|\bf[ae]ll(?:s|ing)? ?back (?:to|on) eager|\beager fallback"
)
BESIDE_GRAPH_BREAK = _words(r"\b(?:after|across|with|on|upon|around) (?:an? )?graph[- ]?break")
WARNS = _words(r"warning|\bwarns?\b")
SURELY_WRONG = _words(
    r"\bsilent(?:ly)? (?:\w++ )?(?:incorrect|wrong|drop|ignor|corrupt|return|produc|chang)"
    r"|\b(?:wrong|incorrect|inconsistent|different|unexpected|mismatched|inaccurate|garbage) "
    r"(?:\w++ )?(?:results?|outputs?|values?|answers?|gradients?|grads?|numerics)\b"
    r"|\b(?:results?|outputs?|values?|gradients?) (?:\w++ ){0,3}"
    r"(?:wrong|incorrect|differs?|inconsistent|mismatch)\b"
)
# Too little recompiling shows as a stale result, unlike too much of it.
STALE = _words(r"(?:\bnot|n't|\bfails? to|\bmissing|\bnever) (?:\w++ ){0,2}(?:re-?compil\w*|guard)")
MAYBE_WRONG = _words(
    r"\b(?:wrong(?:ly)?|incorrect(?:ly|ness)?|inconsisten\w+|mismatch\w*|differs?|discrepanc\w+"
    r"|diverge\w*|silent(?:ly)?|nans?|non-?deterministic|inaccura\w+|accuracy|precision"
    r"|correctness|ignor(?:es|ed)|overflows?|corrupt\w*)\b|\bdifferent (?:from|than|behaviou?r)"
    r"|(?:\bnot|n't|\bfails? to) (?:\w++ )?"
    r"(?:equal|equivalent|match|the same|respect|preserv|correct|updat|propagat|set\b|change)"
    rf"|{STALE.pattern}"
    r"|\bshould (?:not )?(?:return|be|print|give|produce|output)\b|\breturns? .{1,60} instead of"
)
MISSING_ERROR = _words(
    r"(?:\bnot|n't|\bfails? to) (?:raise|throw|error)"
    r"|\bshould (?:also |both )?(?:raise|throw|fail|error)"
    r"|\bsilently (?:accept|succeed|pass)|\bmissing (?:\w++ )?(?:check|validation|error)"
)
# The failure itself is accepted, and only its wording is the complaint.
POOR_MESSAGE = _words(
    r"\b(?:confusing|unclear|unhelpful|misleading|cryptic|obscure|vague|uninformative|poor|bad"
    r"|better|clearer|improved?|(?:more )?(?:helpful|informative|descriptive|readable|friendly))"
    r"(?: [\w.`]++){0,3} (?:messages?|errors?|\w+Error)\b"
    r"|\b(?:messages?|errors?)(?: [\w.`]++){0,6} (?:is|are|be) (?:\w++ )?(?:confusing|unclear"
    r"|unhelpful|misleading|cryptic|improved|clearer|not (?:\w++ )?(?:helpful|clear))"
)
UNSUPPORTED = _words(
    r"\bunsupported\b|(?:\bnot|n't) (?:yet )?(?:support|trace|handle)|\b(?:cannot|can't) \w+"
    r"|^(?:\[[^\]]*\] ?)*(?:add )?support\b|\bsupport for\b"
)
COMPILER = _words(r"dynamo|compil|inductor|\bpt2\b|\bexport|graph[- ]?break")
UNOBSERVABLE = {
    "recompilation": _words(
        r"\bre-?compil\w*|\b(?:unnecessary|repeated) compil|\bcache.size.limit"
    ),
    "memory use": _words(
        r"\bmemory (?:leak|usage|use|consumption|footprint|grow|increase|spike)|\bleaks?\b"
        r"|\bmore memory|\bpeak memory|\bOOM\b|\bout of memory"
    ),
    "speed": _words(
        r"\bslow(?:er|ly|down|ness)?\b|\bperf(?:ormance)?\b|\blatency\b|\bthroughput\b"
        r"|\bspeed ?up\b|\bfaster\b|\btakes? (?:too |very |so )?long|\bcompilation times?\b"
    ),
}
_NEGATION = _words(r"(?:\bno|\bnot|\bwithout(?: an?y?)?|n't) $")


def says(pattern: re.Pattern[str], text: str) -> bool:
    starts = (match.start() for match in pattern.finditer(text))
    return any(not _NEGATION.search(text, max(start - 15, 0), start) for start in starts)


def unobservable_in(text: str) -> str | None:
    text = STALE.sub("", text)
    return next((name for name, pattern in UNOBSERVABLE.items() if pattern.search(text)), None)
