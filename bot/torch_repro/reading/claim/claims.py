"""Makes the Claim from the report's words and quotes."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from torch_repro.model.claim import Claim, GraphBreak, QuietSymptom, QuotedError, Quotes
from torch_repro.reading.claim import phrases, symptom_words
from torch_repro.reading.claim.errors import sorted_errors
from torch_repro.reading.claim.quotations import Outputs, outputs_of
from torch_repro.reading.claim.symptom_words import quiet_symptom_in, says
from torch_repro.reading.text.posts import Post
from torch_repro.source import logs
from torch_repro.source.syntax import parse
from torch_repro.source.traits import comments, compiles, print_comments

# More than these are the noise of a long log.
MAX_WARNINGS = 5

_LOGGED_WARNING = re.compile(r"(?:\[rank\d+\]:)?W\d{4} |.{0,200}\[WARNING\]")

MAX_REASONS = 8
MEASURED = (QuietSymptom.SPEED, QuietSymptom.MEMORY, QuietSymptom.LEAK)

_FAILED_GUARD = re.compile(r"(?:__recompiles\w*\]|^) +- (.{3,300})")

# A reason and its frames stand within this many lines of the start of the entry.
_ENTRY_LINES = 40

_ENTRY = re.compile(r"\s*+Graph break(?: in user code at|: | due to )")
_REASON = re.compile(
    r"\s*+(?:Graph break: |(?:Graph Break |Failure )?Reason: ?|(?=Graph break due to))"
    r"(?:Unsupported: )?(.*)"
)
_FILLER = re.compile(r"^skip: |from user code at.*")


@dataclass(frozen=True)
class ReportText:
    """What the reporter tells, apart from the script."""

    title: str
    body: Post
    errors: tuple[QuotedError, ...]
    expected_errors: tuple[QuotedError, ...] = ()
    unlabelled_errors: tuple[QuotedError, ...] = ()

    @classmethod
    def of(cls, title: str, body: Post) -> Self:
        errors = sorted_errors(body, title)
        if is_set_off_by_an_error(title) and any("except" in one for one in body.texts("code")):
            checks = tuple(one for one in errors.observed if "Assert" in (one.kind or ""))
            others = (one for one in errors.observed if one not in checks)
            return cls(title, body, checks, (*errors.expected, *others))
        return cls(title, body, errors.observed, errors.expected, errors.unlabelled)

    @cached_property
    def words(self) -> str:
        return f"{self.title}\n{self.body.words}"

    @cached_property
    def is_request(self) -> bool:
        return phrases.is_request(self.title, "\n".join(self.body.texts("prose")))

    @cached_property
    def is_about_values(self) -> bool:
        wrong = says(symptom_words.MAYBE_WRONG, self.title) or says(
            symptom_words.SURELY_WRONG, self.words
        )
        return wrong and not self.errors

    @cached_property
    def may_be_about_values(self) -> bool:
        is_loud = self.errors or phrases.says_it_raises(self.title)
        return says(symptom_words.MAYBE_WRONG, self.words) and not is_loud

    @cached_property
    def misses_an_error(self) -> bool:
        """The bug is that nothing is raised, so an exception would be the fix."""
        return missing_error_in(self.title, self.words, "", bool(self.errors)) is not None


def is_set_off_by_an_error(title: str) -> bool:
    """The title complains of what follows an error, and not of that error."""
    rest = symptom_words.AFTER_AN_ERROR.sub("", title)
    return rest != title and len(rest.split()) > 1 and not phrases.says_it_raises(rest)


def claim_of(told: ReportText, script: str, raises: bool) -> Claim:
    """`raises` tells that the report leaves no doubt that the script fails with an exception."""
    told = _without_own_errors(told, script)
    title, body, errors, words = told.title, told.body, told.errors, told.words
    everything = "\n".join([title, *body.texts("prose", "quote"), *re.findall(r"#.*", script)])
    signals = symptom_words.SIGNALS.items()
    crash = next((name for name, sign in signals if says(sign, everything)), None)
    hangs = says(symptom_words.HANGS, title if errors else words)
    loud = bool(errors or told.unlabelled_errors or crash or hangs)

    reasons, lines = quoted_graph_breaks(body)
    outputs = outputs_of(body, script) if "print" in script else Outputs()
    graph_break = _is_about_graph_break(told, bool(reasons), script)
    warnings = () if graph_break else _warnings(told, loud)
    named = quiet_symptom_in(title)
    surely_wrong = says(symptom_words.SURELY_WRONG, words)
    shows_values = bool(outputs) or _comments_give_values(script)
    complaint = None
    if loud or graph_break or warnings:
        # Where the script compares the values itself, its clean exit is a pass.
        checks = any("Assert" in (error.kind or "") for error in errors) and "assert" in script
        wrong = not checks and says(symptom_words.SURELY_WRONG, words if loud else title)
    elif raises and not named:
        # People also say "error" of a wrong value.
        wrong = "assert" not in script and (
            surely_wrong or bool(outputs.observed and outputs.expected)
        )
    else:
        maybe_wrong = shows_values or says(symptom_words.MAYBE_WRONG, words)
        wrong = surely_wrong or (maybe_wrong and not named)
        complaint = None if wrong else complaint_in(title, words, body)
        if (
            complaint == QuietSymptom.OTHER
            and compiles(script)
            and says(symptom_words.UNSUPPORTED, title)
        ):
            # What Dynamo does not support ends in a graph break, where no error is shown.
            graph_break, complaint = True, None
    missing = missing_error_in(title, words, script, bool(errors))
    if missing and not (crash or hangs or (wrong and outputs.observed)):
        complaint = missing
    expected_errors = told.expected_errors
    if complaint == QuietSymptom.MISSING_ERROR and says(symptom_words.SURELY_WRONG, title):
        # "Or at least raise an error" is a second wish, in a report of a wrong value.
        complaint = QuietSymptom.OTHER
    elif complaint == QuietSymptom.MISSING_ERROR:
        # What it quotes is what a variant raises, and this one should.
        errors, expected_errors, wrong = (), (*expected_errors, *errors), False
    return Claim(
        errors=errors,
        crash_signal=crash,
        hangs=hangs,
        warnings=warnings,
        graph_break=GraphBreak(reasons=reasons, lines=lines) if graph_break else None,
        wrong_result=wrong,
        outputs=tuple(outputs.observed) if wrong else (),
        quiet=complaint,
        recompile_reasons=recompile_reasons(body)
        if complaint == QuietSymptom.RECOMPILATION
        else (),
        expected=Quotes(
            errors=expected_errors, outputs=(*outputs.expected,) if wrong or errors else ()
        ),
        unlabelled=Quotes(
            errors=told.unlabelled_errors, outputs=(*outputs.unlabelled,) if wrong else ()
        ),
        intermittent=says(symptom_words.INTERMITTENT, words),
        regression=complaint in MEASURED and says(symptom_words.WORSENED, words),
        eager_counts=bool(title) and not symptom_words.COMPILER.search(words),
    )


def _without_own_errors(told: ReportText, script: str) -> ReportText:
    """Beside a hang, a crash or a leak, an error that the script raises itself only sets it off."""
    others = (symptom_words.HANGS, *symptom_words.SIGNALS.values())
    if not (any(says(one, told.words) for one in others) or quiet_symptom_in(told.title)):
        return told
    raising = [
        line
        for line in script.split("\n")
        if re.search(r"(?:^|:)\s*(?:raise|assert False)\b", line)
    ]
    own = [
        error
        for error in told.errors
        if any((error.message or error.kind or "").partition("\n")[0] in line for line in raising)
    ]
    errors = tuple(error for error in told.errors if error not in own)
    return replace(told, errors=errors, expected_errors=(*told.expected_errors, *own))


def _comments_give_values(script: str) -> bool:
    tree = parse(script)
    return bool(tree and print_comments(script, tree))


def _is_about_graph_break(told: ReportText, logged: bool, script: str) -> bool:
    """A graph break is often only the setting of another bug, and then it proves nothing."""
    title = told.title
    if any("Unsupported" not in (error.kind or "") for error in told.errors[:1]):
        return False
    others = (symptom_words.SURELY_WRONG, symptom_words.BESIDE_GRAPH_BREAK)
    if "graph_break()" in script or any(pattern.search(title) for pattern in others):
        return False
    if says(symptom_words.GRAPH_BREAK, title):
        return True
    if symptom_words.MAYBE_WRONG.search(title) or quiet_symptom_in(title):
        return False
    return logged or says(symptom_words.GRAPH_BREAK, told.words)


def _warnings(told: ReportText, loud: bool) -> tuple[str, ...]:
    title = told.title
    about_else = loud or symptom_words.MAYBE_WRONG.search(title) or quiet_symptom_in(title)
    if not symptom_words.WARNS.search(title if about_else else told.words):
        return ()
    found = []
    for line in "\n".join([*told.body.texts("quote", "prose", "code"), title]).split("\n"):
        if warning := logs.WARNING_LINE.search(line, 0, logs.MAX_LINE):
            found.append(warning[1].partition(" (Triggered internally")[0].rstrip("` "))
        elif _LOGGED_WARNING.match(line):
            found.append(logs.without_prefix(line).strip())
    return tuple(dict.fromkeys(filter(None, found)))[:MAX_WARNINGS]


def complaint_in(title: str, words: str, body: Post) -> QuietSymptom:
    """For a report that names no other failure."""
    named = quiet_symptom_in(title)
    found = named or quiet_symptom_in(words) or QuietSymptom.OTHER
    if found != QuietSymptom.RECOMPILATION or recompile_reasons(body):
        return found
    is_meant = named or says(symptom_words.NEEDLESS_RECOMPILING, words)
    return (
        found
        if is_meant and not symptom_words.OTHER_COMPILERS.search(title)
        else QuietSymptom.OTHER
    )


def missing_error_in(
    title: str, words: str, script: str, quotes_error: bool
) -> QuietSymptom | None:
    """`OTHER` where an exception may be the fix, but the words could also mean a control.

    Beside a failure, "should raise" asks for another error, and not for a first one.
    """
    said = "\n".join((words, *comments(script).values()))
    fails = quotes_error or phrases.says_it_raises(title) or says(symptom_words.POOR_MESSAGE, words)
    is_wanted = says(symptom_words.ERROR_IS_WANTED, said) and not fails
    if is_wanted or symptom_words.ERROR_IS_ABSENT.search(title):
        return QuietSymptom.MISSING_ERROR
    return (
        QuietSymptom.OTHER
        if symptom_words.MISSING_ERROR.search(title if quotes_error else words)
        else None
    )


def recompile_reasons(post: Post) -> tuple[str, ...]:
    logs = (text for text in post.texts("quote") if "guard failure" in text)
    lines = (line for text in logs for line in text.partition("guard failure")[2].split("\n"))
    found = (match[1].strip() for line in lines if (match := _FAILED_GUARD.search(line[:1000])))
    return tuple(dict.fromkeys(found))[:MAX_REASONS]


def quoted_graph_breaks(post: Post) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The reasons, and the innermost source line of each."""
    reasons: list[str] = []
    blamed: dict[int, str] = {}
    text = "\n".join(post.texts("quote", "prose"))
    lines = [logs.without_prefix(line) for line in text.split("\n")]
    entry = None
    for number, (line, after) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        if _ENTRY.match(line) or line.strip() == "Failure Reason:":
            entry = number
        elif entry is not None and (number - entry > _ENTRY_LINES or "Traceback (" in line):
            entry = None
        if entry is None:
            continue
        if reason := _REASON.match(line):
            reasons.append(_FILLER.sub("", reason[1] or after).strip())
        elif logs.FRAME.match(line) and "site-packages" not in line and not logs.FRAME.match(after):
            blamed[entry] = after.strip()
    return _distinct(reasons), _distinct(list(blamed.values()))


def _distinct(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
