"""Which parts of a behaviour the report quotes. A quote keeps its role: seen, or expected."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from torch_repro.checks import failures, printed
from torch_repro.checks.behaviour import WARNING, Behaviour
from torch_repro.checks.comparison import found_in, have_same_words
from torch_repro.checks.judgement import Observed
from torch_repro.checks.parts import Part
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.source.measuring import incidental_lines
from torch_repro.source.messages import says_the_same
from torch_repro.source.syntax import texts_in

OTHER_DEVICE = re.compile(r"\b(?:cuda|gpu|mps|xpu)\b", re.IGNORECASE)
# Modules draw their weights, and even a seed gives other numbers on another device.
BY_CHANCE = re.compile(r"rand|normal|uniform|\bnn\.[A-Z]|empty")
WRONG = re.compile(r"wrong|incorrect|\bbug", re.IGNORECASE)
FAULTS = {"False", "nan"}
CUE = re.compile(
    r"(?P<expected>(?<!un)expect\w*|should\w*|want\w*|(?<!in)correct|instead of"
    r"|\bnot\b(?= [\d(\[t]))"
    r"|(?P<seen>\bactual\w*|\bgot\b|\bgets?\b|\bbut\b|\bobserved|\bprints\b)|(?P<unknown>\bvs\b)",
    re.IGNORECASE,
)


def seen_errors(behaviour: Behaviour, claim: Claim) -> Iterator[Part]:
    """A crash counts too, if its last words are the quote."""
    for part in behaviour.failures:
        last_words = part.log.partition("Fatal Python error")[0][-2000:]
        if part.error and failures.is_quoted(part.error, claim.errors):
            # A better message often starts with the old one, and then holds both quotes.
            if _longest(part, claim.errors) >= _longest(part, claim.expected.errors):
                yield part
        elif part.kind == "crashes" and any(
            says_the_same(one.message, last_words) for one in claim.errors
        ):
            yield part


def is_exact(observed: Observed) -> bool:
    """It raises a quoted error in its very words."""
    quotes = (failures.from_quote(error) for error in observed.claim.errors)
    return any(have_same_words(a, b) for a in quotes for b in observed.behaviour.errors if a.words)


def is_expected(part: Part, claim: Claim) -> bool:
    return _longest(part, claim.expected.errors) > _longest(part, claim.errors)


def _longest(part: Part, quotes: Iterable[QuotedError]) -> int:
    own = (one for one in quotes if part.error and failures.is_quoted(part.error, [one]))
    return max((len(one.message) for one in own), default=-1)


def seen_logs(parts: Iterable[Part], quotes: Iterable[str]) -> list[Part]:
    texts = [WARNING.sub("", one) for one in quotes]
    return [part for part in parts if any(says_the_same(one, part.text) for one in texts)]


def seen_output(observed: Observed, newest: Behaviour | None = None) -> list[Part]:
    """Without the lines that the report also quotes as right.

    A value in a comment may only illustrate, unless it is called wrong or `newest` lacks it.
    """
    claim = observed.claim
    found = [part for quote in claim.outputs for part in output_in(observed, quote)]
    commented, comments = _commented(observed, "seen"), observed.repro.traits.print_comments
    is_accused = any(
        CUE.search(comments[one.line]) or WRONG.search(comments[one.line]) for one in commented
    )
    if is_accused or (newest and not all(found_in(newest, part) for part in commented)):
        found += commented
    right = [part for quote in claim.expected.outputs for part in _lines_in(observed, quote)]
    own = {part.line: part for part in found}.values()
    return [
        part
        for part in own
        if not any(one.line == part.line and printed.shows(one.text, part.text) for one in right)
    ]


def expected_output(observed: Observed) -> list[Part]:
    quotes = observed.claim.expected.outputs
    found = [part for quote in quotes for part in output_in(observed, quote)]
    return found + _commented(observed, "expected")


def lacks_expected_output(observed: Observed) -> bool:
    """The report says what the script should print, and chance has no part in that."""
    comments = observed.repro.traits.print_comments.values()
    wanted = [printed.values(quote) for quote in observed.claim.expected.outputs]
    wanted += [_values_in(comment)["expected"] for comment in comments]
    shown = printed.values(observed.behaviour.seen.stdout)
    return bool(shown and not BY_CHANCE.search(observed.repro.script)) and not all(
        any(printed.are_same([value], [other]) for other in shown)
        for one in wanted
        for value in one
    )


def output_in(observed: Observed, quote: str) -> list[Part]:
    """Nothing, unless all of the quote shows, as far as the script can print it on this device."""
    script, seen = observed.repro.script, observed.behaviour.seen
    found, own_words = _lines_in(observed, quote), {*printed.words(texts_in(script))}
    incidental = [text for at, text in seen.prints if at in incidental_lines(script)]
    outlines = [printed.words(line) for text in incidental for line in text.splitlines()]
    lines = seen.stdout.splitlines()

    def is_missed(line: str) -> bool:
        can_print = printed.values(line) or own_words.intersection(printed.words(line))
        is_excused = OTHER_DEVICE.search(" ".join(printed.words(line))) or (
            printed.words(line) and printed.words(line) in outlines
        )
        return bool(can_print and not is_excused) and not any(
            _is_copy(line, other, script, quote) for other in lines
        )

    return [] if any(map(is_missed, quote.splitlines())) else found


def _lines_in(observed: Observed, quote: str) -> list[Part]:
    """Each line of the script that prints some of the quote, with just that."""
    script, quoted, found = observed.repro.script, quote.splitlines(), []
    for part in observed.behaviour.of_kind("prints"):
        lines = [
            line
            for line in part.text.splitlines()
            # A heading proves nothing.
            if printed.tokens(line) and line.strip() not in texts_in(script).split("\n")
            if any(_is_copy(one, line, script, quote) for one in quoted)
        ]
        found += [replace(part, text="\n".join(lines), is_quoted=True)] if lines else []
    return found


def _is_copy(quoted: str, line: str, script: str, quote: str) -> bool:
    """Random fractions may differ, if the rest of the quote shows a fault by itself."""
    if BY_CHANCE.search(script) and "seed" not in script and FAULTS & {*printed.values(quote)}:
        quoted, line = (
            " ".join("0" if printed.is_fraction(one) else one for one in printed.tokens(text))
            for text in (quoted, line)
        )
    return printed.is_copy(quoted, line)


def _commented(observed: Observed, role: str) -> list[Part]:
    """The lines that print what their comments give in that role, if all of them do."""
    comments, output = observed.repro.traits.print_comments, observed.behaviour.output
    quoted = {line: _values_in(comment) for line, comment in comments.items()}
    # Where a comment says what is right, the others are about lines that nobody accuses.
    lines = [line for line in quoted if quoted[line]["expected"]] or [
        line
        for line, comment in comments.items()
        if quoted[line][role] or (role == "seen" and printed.shows(output.get(line, ""), comment))
    ]

    def is_printed(line: int) -> bool:
        wanted, text = quoted[line][role], output.get(line, "")
        # A label before the values may hold a number of its own.
        ends = wanted and printed.are_same(printed.values(text)[-len(wanted) :], wanted, 0)
        return bool(ends) or (role == "seen" and printed.shows(text, comments[line]))

    if not all(map(is_printed, lines)):
        return []
    return [Part("prints", output[line], line, is_quoted=True) for line in lines]


def _values_in(comment: str) -> dict[str | None, list[str]]:
    """Each value takes the role of the cue before it, as in `# 0.5, not 1`. The later stands."""
    found: dict[str | None, list[str]] = {"seen": [], "expected": [], "unknown": []}
    role: str | None = "seen"
    position = 0
    for cue in CUE.finditer(comment):
        found[role] = printed.values(comment[position : cue.start()]) or found[role]
        role, position = cue.lastgroup, cue.end()
    found[role] = printed.values(comment[position:]) or found[role]
    # "1.0 (correct)" and "1.0 as expected" name the right value after the fact.
    is_unclear = role == "unknown" or (role == "expected" and not found["expected"])
    return {name: [] if is_unclear else values for name, values in found.items()}
