"""Makes the Claim from the report's words and quotes."""

import re
from dataclasses import dataclass
from functools import cached_property

from torch_repro.claim import Claim, QuotedError
from torch_repro.code import logs
from torch_repro.reading.claim import phrases, symptom_words
from torch_repro.reading.claim.graph_breaks import quoted_graph_breaks
from torch_repro.reading.claim.outputs import quoted_outputs
from torch_repro.reading.claim.symptom_words import says, unobservable_in
from torch_repro.reading.text.posts import Post

# Each ends the sentence "a run cannot show the reported ...".
UNSTATED = "behaviour"
MISSING_ERROR = "lack of an error"
# More than these are the noise of a long log.
MAX_WARNINGS = 5

_LOGGED_WARNING = re.compile(r"(?:\[rank\d+\]:)?W\d{4} |.{0,200}\[WARNING\]")


@dataclass(frozen=True)
class ReportText:
    """What the reporter tells, apart from the script."""

    title: str
    body: Post
    errors: tuple[QuotedError, ...]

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
    def misses_an_error(self) -> bool:
        """The bug is that nothing is raised, so an exception would be the fix."""
        return bool(symptom_words.MISSING_ERROR.search(self.title if self.errors else self.words))


def claim_of(told: ReportText, script: str, raises: bool) -> Claim:
    """`raises` tells that the report leaves no doubt that the script fails with an exception."""
    title, body, errors, words = told.title, told.body, told.errors, told.words
    everything = "\n".join([title, *body.texts("prose", "quote"), *re.findall(r"#.*", script)])
    crash = next(
        (name for name, sign in symptom_words.SIGNALS.items() if says(sign, everything)), None
    )
    hangs = says(symptom_words.HANGS, title if errors else words)
    loud = bool(errors or crash or hangs)
    reasons, lines = quoted_graph_breaks(body)
    graph_break = _is_about_graph_break(told, bool(reasons), script)
    warnings = () if graph_break else _warnings(told, loud)
    outputs, expected = quoted_outputs(body) if "print" in script else ((), ())
    named = unobservable_in(title)

    unobservable = None
    if loud or graph_break or warnings:
        # Where the script compares the values itself, its clean exit is a pass.
        checks = any("Assert" in (error.kind or "") for error in errors) and "assert" in script
        wrong = not checks and says(symptom_words.SURELY_WRONG, words if loud else title)
    elif raises and not named:
        wrong = "assert" not in script and says(symptom_words.SURELY_WRONG, words)
    else:
        shows_values = bool(outputs or expected or re.search(r"^ *print.{0,200}#", script, re.M))
        wrong = says(symptom_words.SURELY_WRONG, words) or (
            not named and (shows_values or says(symptom_words.MAYBE_WRONG, words))
        )
        unobservable = None if wrong else named or unobservable_in(words) or UNSTATED
        # Comparing with eager may still show what the words leave open.
        wrong = wrong or (unobservable == UNSTATED and "print" in script and "compile" in script)
    if told.misses_an_error and not (crash or hangs or (wrong and outputs)):
        unobservable = MISSING_ERROR
    return Claim(
        errors=errors,
        crash_signal=crash,
        hangs=hangs,
        intermittent=says(symptom_words.INTERMITTENT, words),
        warnings=warnings,
        graph_break=graph_break,
        graph_break_reasons=reasons if graph_break else (),
        graph_break_lines=lines if graph_break else (),
        wrong_result=wrong,
        outputs=outputs if wrong else (),
        expected_outputs=expected if wrong else (),
        unobservable=unobservable,
    )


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
    if symptom_words.MAYBE_WRONG.search(title) or unobservable_in(title):
        return False
    return logged or says(symptom_words.GRAPH_BREAK, told.words)


def _warnings(told: ReportText, loud: bool) -> tuple[str, ...]:
    title = told.title
    about_else = loud or symptom_words.MAYBE_WRONG.search(title) or unobservable_in(title)
    if not symptom_words.WARNS.search(title if about_else else told.words):
        return ()
    found = []
    for line in "\n".join([*told.body.texts("quote", "prose", "code"), title]).split("\n"):
        if warning := logs.WARNING_LINE.search(line, 0, logs.MAX_LINE):
            found.append(warning[1].partition(" (Triggered internally")[0].rstrip("` "))
        elif _LOGGED_WARNING.match(line):
            found.append(logs.without_prefix(line).strip())
    return tuple(dict.fromkeys(filter(None, found)))[:MAX_WARNINGS]
