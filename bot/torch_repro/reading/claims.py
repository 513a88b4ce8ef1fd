"""What the reporter says goes wrong. In doubt, it says what keeps a clean exit from passing."""

import re

from torch_repro.reading import logs, wording
from torch_repro.reading.graph_breaks import quoted_graph_breaks
from torch_repro.reading.model import Claim, QuotedError
from torch_repro.reading.outputs import quoted_outputs
from torch_repro.reading.posts import Post


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.I)


_SIGNALS = {
    "SIGSEGV": _pattern(
        r"\bsegmentation (?:fault|violation)|\bseg ?fault|\bSIGSEGV"
        r"|\b(?:exit code|signal) (?:139|-?11)\b"
    ),
    "SIGFPE": _pattern(r"\bfloating[- ]point exception|\bSIGFPE|(?-i:\bFPE\b)"),
    "SIGBUS": _pattern(r"\bbus error|\bSIGBUS"),
    "SIGILL": _pattern(r"\billegal (?:hardware )?instruction|\bSIGILL"),
    "SIGABRT": _pattern(
        r"\baborted \(core dumped|\bSIGABRT|\bterminate called|\bdouble free|\bfree\(\): invalid"
        r"|Fatal Python error: Aborted|\b(?:process|interpreter|python) aborts|\bexit code 134\b"
    ),
}
_HANGS = _pattern(
    r"\bhang(?:s|ing|ed)?\b|\bdeadlock|\bfreezes\b|\b(?:gets?|is) stuck\b|\binfinite loop"
    r"|\bnever (?:returns|finishes|ends|terminates)"
)
_GRAPH_BREAK = _pattern(
    r"\bgraph[- ]?break|\bbreaks? (?:the )?graph|\bf[ae]ll(?:s|ing)? ?back (?:to|on) eager"
)
_WARNS = _pattern(r"warning|\bwarns?\b")
_SURELY_WRONG = _pattern(
    r"\bsilent(?:ly)? (?:\w+ )?(?:incorrect|wrong|drop|ignor|corrupt|return|produc|chang)"
    r"|\b(?:wrong|incorrect|inconsistent|different|unexpected|mismatched|inaccurate|garbage) "
    r"(?:\w+ )?(?:results?|outputs?|values?|answers?|gradients?|grads?|numerics)\b"
    r"|\b(?:results?|outputs?|values?|gradients?) (?:\w+ ){0,3}(?:wrong|incorrect|differs?"
    r"|inconsistent|mismatch)\b"
)
_MAYBE_WRONG = _pattern(
    r"\b(?:wrong(?:ly)?|incorrect(?:ly|ness)?|inconsisten\w+|mismatch\w*|differs?|discrepanc\w+"
    r"|diverge\w*"
    r"|silent(?:ly)?|nans?|non-?deterministic|inaccura\w+|accuracy|precision|correctness"
    r"|ignor(?:es|ed)"
    r"|overflows?|corrupt\w*)\b|\bdifferent (?:from|than|behaviou?r)"
    r"|(?:\bnot|n't) (?:\w+ )?(?:equal|equivalent|match|the same|respect|preserv|correct|updat"
    r"|propagat)"
    r"|\bshould (?:return|be|print|give|produce|output)\b|\breturns? .{1,60} instead of"
)
_NO_ERROR = _pattern(
    r"(?:\bnot|n't|\bfails? to) (?:raise|throw|error)|\bshould (?:\w+ )?(?:raise|throw|fail|error)"
    r"|\bsilently (?:accept|succeed|pass)|\bmissing (?:\w+ )?(?:check|validation|error)"
)
_UNOBSERVABLE = {
    "recompilation": _pattern(r"\bre-?compil(?:es?|ing|ations?|ed)\b"),
    "memory use": _pattern(
        r"\bmemory (?:leak|usage|use|consumption|footprint|grow|increase|spike)|\bleaks?\b"
        r"|\bmore memory|\bpeak memory|\bOOM\b|\bout of memory"
    ),
    "speed": _pattern(
        r"\bslow(?:er|ly|down|ness)?\b|\bperf(?:ormance)?\b|\blatency\b|\bthroughput\b"
        r"|\bspeed ?up\b|\bfaster\b|\btakes? (?:too |very |so )?long|\bcompil(?:e|ation) times?\b"
    ),
}
UNSTATED = "behaviour that the report does not spell out"


def claim_of(
    title: str, body: Post, errors: tuple[QuotedError, ...], script: str, said_to_fail: bool
) -> Claim:
    words = f"{title}\n{body.words}"
    everything = "\n".join([title, *body.texts("prose", "quote"), *re.findall(r"#.*", script)])
    crash = next((name for name, signal in _SIGNALS.items() if _says(signal, everything)), None)
    hangs = _says(_HANGS, title if errors else words)
    loud = bool(errors or crash or hangs)
    reasons, lines = quoted_graph_breaks(body)
    graph_break = _is_about_graph_break(title, words, errors, bool(reasons), script)
    warnings = _warnings(title, body, loud) if not graph_break else ()
    outputs, expected = quoted_outputs(body) if "print" in script else ((), ())

    named = _unobservable(title)
    stated = loud or graph_break or bool(warnings)
    if stated:
        # Where the script compares the values itself, its clean exit is a pass.
        asserts = any("Assert" in (error.kind or "") for error in errors) and "assert" in script
        wrong = _says(_SURELY_WRONG, title if graph_break or warnings else words) and not asserts
    else:
        wrong = _says(_SURELY_WRONG, words) or bool(
            not (named in ("speed", "memory use") or wording.says_it_raises(title))
            and (_says(_MAYBE_WRONG, words) or (not named and (outputs or expected)))
        )
    unobservable = None
    if not stated and not wrong:
        unobservable = named or (None if said_to_fail else _unobservable(words) or UNSTATED)
    elif named in ("speed", "memory use") and not loud and not graph_break:
        unobservable = named
    if _NO_ERROR.search(title) and not wrong:
        unobservable = "a missing error"
    return Claim(
        errors=errors,
        crash_signal=crash,
        hangs=hangs,
        warnings=warnings,
        graph_break=graph_break,
        graph_break_reasons=reasons if graph_break else (),
        graph_break_lines=lines if graph_break else (),
        wrong_result=wrong,
        outputs=outputs if wrong else (),
        expected_outputs=expected if wrong else (),
        unobservable=unobservable,
    )


def complains_of_missing_error(text: str) -> bool:
    return bool(_NO_ERROR.search(text))


def _says(pattern: re.Pattern[str], text: str) -> bool:
    matches = pattern.finditer(text)
    return any(
        not re.search(
            r"\b(?:no|not|without(?: an?y?)?) $|n't $", text[max(m.start() - 12, 0) : m.start()]
        )
        for m in matches
    )


def _unobservable(text: str) -> str | None:
    return next((name for name, pattern in _UNOBSERVABLE.items() if pattern.search(text)), None)


def _is_about_graph_break(
    title: str, words: str, errors: tuple[QuotedError, ...], logged: bool, script: str
) -> bool:
    """A graph break is often only the setting of another bug, and then it proves nothing."""
    if any("Unsupported" not in (error.kind or "") for error in errors[:1]):
        return False
    if "graph_break()" in script or _SURELY_WRONG.search(title) or _MAYBE_WRONG.search(title):
        return False
    if re.search(r"\b(?:after|across|with|on|upon|around) (?:an? )?graph[- ]?break", title, re.I):
        return False
    return _says(_GRAPH_BREAK, title) or (
        not _unobservable(title) and (logged or _says(_GRAPH_BREAK, words))
    )


def _warnings(title: str, body: Post, loud: bool) -> tuple[str, ...]:
    if not _WARNS.search(title) and (
        loud or not _WARNS.search(body.words) or _MAYBE_WRONG.search(title)
    ):
        return ()
    found = []
    for text in [*body.texts("quote", "prose", "code"), title]:
        for line in text.split("\n"):
            line = line[: logs.MAX_LINE]
            if warning := logs.WARNING_LINE.search(line):
                found.append(warning[1].partition(" (Triggered internally")[0].rstrip("` "))
            elif re.match(r"(?:\[rank\d+\]:)?W\d{4} |.{0,200}\[WARNING\]", line):
                found.append(logs.without_prefix(line).strip())
    return tuple(dict.fromkeys(filter(None, found)))[:5]
