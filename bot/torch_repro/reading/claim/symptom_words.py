"""The words in which people describe each kind of symptom."""

import re

from torch_repro.model.claim import QuietSymptom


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
    r"|\b(?:gets?|is) stuck\b|\binfinite loop|\bnever (?:returns|finishes|ends|exits|terminates)"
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
    r"|\bshould (?:also |both |probably )?(?:raise|throw|fail|error|be rejected)"
    r"|\bsilently (?:accept|succeed|pass)|\bmissing (?:\w++ )?(?:check|validation|error)"
)
# "Eager mode does not raise" describes a control, so these leave no such doubt.
ERROR_IS_WANTED = _words(
    r"\b(?:should|must|ought to|(?:I|we)(?:'d| would)? expect(?:ed)? (?:\w++ ){1,2}to) "
    r"(?:also |both |probably )?(?:raise|throw|fail|error|be rejected)\b(?![\w ]{0,20}warning)"
    r"|\b(?:expect(?:ed)?|should (?:be|give)) an? (?:\w*error|exception)\b"
)
ERROR_IS_ABSENT = _words(
    r"(?:\bnot|n't|\bfails? to) (?:raise|throw|error|reject|validate|check|detect)"
    r"(?![\w ]{0,20}warning)"
    r"|\bsilently (?:accept|succeed|allow)|\bmissing (?:\w++ )?validation"
    r"|\b(?:accept|allow)s? .{1,80} without (?:an? |any |raising )*(?:error|exception|complain)"
)
# As in "grad mode stays off after an exception": the error only sets the bug off.
AFTER_AN_ERROR = _words(
    r"\b(?:after|upon|on|when|if|once|following) (?:[\w.`()'-]++ ){0,6}?"
    r"(?:\w*exceptions?|\w*errors?|raise[sd]|throws|fail(?:s|ed|ure|ing))\b.*"
)
# Only words that name an earlier version. "Became" and "no longer" are as often said of a setting.
WORSENED = _words(
    r"(?<!linear )(?<!logistic )(?<!not a )\bregress"
    r"|\b(?:older|previous|earlier) (?:version|release)"
    r"|\b(?:since|than|compared (?:to|with)|vs\.?|(?:upgrad|updat)\w+(?: from| to)?) "
    r"(?:(?:on|in|with|(?:py)?torch) )*(?:v?[12]\.\d|(?:py)?torch\b)"
)
# These compile again too, and Dynamo does not count it.
OTHER_COMPILERS = _words(
    r"cache (?:miss|hit)|graph ?cache|kernel|triton|extension|ninja|cuda ?graph|\bjit"
)
# Reports of other bugs also say that something is recompiled, as it should be.
NEEDLESS_RECOMPILING = _words(
    r"\b(?:unnecessar\w+|needless\w*|excessive\w*|unexpected\w*|spurious\w*|constant\w*|continu\w+"
    r"|repeated\w*|keeps?|always|too many|each|every|extra|(?:should|must)(?: not|n't))"
    r"(?: [\w.`]++){0,4} re-?compil|\bre-?compil\w*(?: [\w.`]++){0,3} (?:each|every|again)\b"
    r"|\bcache.size.limit|\brecompile.limit"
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
COMPLAINTS = {
    QuietSymptom.RECOMPILATION: _words(
        r"\bre-?compil\w*|\b(?:unnecessary|repeated) compil|\b(?:cache.size|recompile).limit"
    ),
    QuietSymptom.GRAPHS: _words(
        r"\b(?:too many|extra|more than one|multiple|several) (?:sub-?)?graphs\b"
    ),
    QuietSymptom.LEAK: _words(
        r"\bleak(?:s|ing|age)?\b|\b(?:memory|RAM|RSS)(?: [\w']++){0,2} "
        r"(?:grow|keeps|climb|accumulat)"
        r"|\b(?:memory|RAM|RSS)(?: [\w']++){0,3} (?:not|never) (?:freed|released)"
    ),
    QuietSymptom.MEMORY: _words(
        r"\bmemory (?:usage|use|consumption|footprint|increase|spike|regression)"
        r"|\bmore memory|\bpeak memory|\bOOM\b|\bout of memory"
    ),
    QuietSymptom.SPEED: _words(
        r"\bslow(?:er|ly|down|ness)?\b|\bperf(?:ormance)?\b|\blatency\b|\bthroughput\b"
        r"|\bspeed ?up\b|\bfaster\b|\btakes? (?:[\w.]++ ){0,3}long(?:er)?\b"
        r"|\bcompil(?:e|ation) times?\b"
    ),
}
_NEGATION = _words(r"(?:\bno|\bnot|\bwithout(?: an?y?)?|n't) $")


def says(pattern: re.Pattern[str], text: str) -> bool:
    starts = (match.start() for match in pattern.finditer(text))
    return any(not _NEGATION.search(text, max(start - 15, 0), start) for start in starts)


def quiet_symptom_in(text: str) -> QuietSymptom | None:
    text = STALE.sub("", text)
    return next((name for name, pattern in COMPLAINTS.items() if pattern.search(text)), None)
