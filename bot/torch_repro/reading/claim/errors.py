"""Finds the errors that a report quotes, and sorts them into observed and expected ones."""

import ast
import re
from dataclasses import dataclass

from torch_repro.model.claim import QuotedError
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.quotations import PRINTED_ERROR, Quotation, quotations_of, role_in
from torch_repro.reading.claim.symptom_words import POOR_MESSAGE, says
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command
from torch_repro.source import logs
from torch_repro.source.syntax import loaded_names, parse
from torch_repro.source.tracebacks import clean_message, quoted_errors
from torch_repro.source.traits import comments

# A log of many ranks repeats a few errors; nobody reports more distinct ones than this.
MAX_ERRORS = 12
_MOST_CLASSLESS_LINES = 5

# Launchers report that a process failed, whatever the cause.
_SAYS_NOTHING = ("ChildFailedError", "CalledProcessError", "KeyboardInterrupt", "SystemExit")
_ANNOUNCED = re.compile(r"\b(?:error|exception|fails with|raises|throws)\b[^.\n]{0,30}$", re.I)
# The quoted words of an error, after a verb that leaves no doubt about what they are.
_CLASSLESS = re.compile(
    r"""\b(?:throws?|throwing|raises?|raising|(?:fails?|crashes|errors?) with"""
    r"""|see|error(?: message)?)"""
    r"""(?: (?:an?|the|this|error|exception|message|saying|says|is|that|like)){0,4}:? """
    r"""(?:"([^"\n]{12,300})"|`+([^`\n]{12,300})`)""",
    re.I,
)
_NOT_A_MESSAGE = re.compile(
    r"Warning|[Gg]raph break|Segmentation|core dumped|^ *+(?:tensor\(|File \")", re.M
)


@dataclass(frozen=True)
class Errors:
    observed: tuple[QuotedError, ...] = ()
    # What the reporter wishes for, or shows as the right behaviour.
    expected: tuple[QuotedError, ...] = ()
    unlabelled: tuple[QuotedError, ...] = ()


def errors_of(post: Post, title: str = "") -> tuple[QuotedError, ...]:
    return sorted_errors(post, title).observed


def sorted_errors(post: Post, title: str = "") -> Errors:
    """Tracebacks come first, and then errors that are named in passing."""
    whole: list[QuotedError] = []
    passing: list[QuotedError] = []
    expected: list[QuotedError] = []
    foreign: list[QuotedError] = []
    prose = post.texts("prose")
    about_wording = says(POOR_MESSAGE, f"{title}\n{post.words}")
    for quote in quotations_of(post):
        found = quoted_errors(quote.text)
        named = [error for error, _ in _in_sentences(quote.text)] if not found else []
        # A traceback was copied from a run, even where a form files it under "Expected behavior".
        is_run = logs.FRAME.search(quote.text) and role_in(quote.said.partition("#")[0]) is None
        if quote.role == "expected" and not is_run:
            expected += found or named or _as_message(quote.text)
            prose = [_without(quote, text) for text in prose]
        elif quote.role != "boilerplate":
            whole += found if quote.is_fenced or not named else []
            passing += named or ([] if found else _without_class(quote))
            may_be_wished = quote.is_foreign or (about_wording and not quote.is_stressed)
            if may_be_wished and not logs.FRAME.search(quote.text):
                foreign += found or named
    whole += [error for text in prose for error in quoted_errors(text, prose=True)]
    remarks = [comment for code in post.texts("code") for comment in comments(code).values()]
    for error, is_expected in (
        one for text in (*prose, *remarks, title) for one in _in_sentences(text)
    ):
        (expected if is_expected else passing).append(error)
    passing += [error for code in post.texts("code") for error in _checked_by(code)]
    known = [error.message for error in whole[:MAX_ERRORS]]
    observed = _distinct(
        whole + [e for e in passing if not any(e.message[:40] in m for m in known)]
    )
    # Where no label tells, one of two errors may be the one that is wished for.
    unlabelled = [one for one in observed if one in foreign] if len(observed) > 1 else []
    return Errors(
        tuple(one for one in observed if one not in unlabelled),
        _distinct(expected),
        tuple(unlabelled),
    )


def _without(quote: Quotation, prose: str) -> str:
    for line in () if quote.is_fenced else quote.text.split("\n"):
        before, label, after = prose.partition(quote.said)
        prose = before + label + after.replace(line, "", 1) if quote.said else prose
    return prose


def _distinct(errors: list[QuotedError]) -> tuple[QuotedError, ...]:
    distinct: dict[tuple[str | None, str], QuotedError] = {}
    for error in errors:
        if not (error.kind or "").endswith(_SAYS_NOTHING) and (error.message or error.user_lines):
            key = (error.kind, error.message)
            distinct[key] = max(distinct.get(key, error), error, key=lambda e: len(e.user_lines))
    return tuple(distinct.values())[:MAX_ERRORS]


def given_error(text: str) -> tuple[QuotedError, ...]:
    """An error that a maintainer supplies: a traceback, a class, or a piece of a message."""
    if errors := quoted_errors(text) or tuple(error for error, _ in _in_sentences(text)):
        return errors
    if bare := logs.ERROR_LINE.match(text.strip()):
        return (QuotedError(kind=bare[1], message=""),)
    return (QuotedError(kind=None, message=clean_message(text)),) if text.strip() else ()


def _checked_by(code: str) -> list[QuotedError]:
    """The words that a handler looks for in what it caught: `"..." in str(error)`."""
    tree = parse(code)
    handlers = (
        (node for node in ast.walk(tree) if isinstance(node, ast.ExceptHandler)) if tree else ()
    )
    return [
        QuotedError(kind=None, message=test.left.value)
        for handler in handlers
        for test in ast.walk(handler)
        if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In)
        if isinstance(test.left, ast.Constant) and isinstance(test.left.value, str)
        if handler.name in loaded_names(test)
    ]


def _in_sentences(text: str) -> list[tuple[QuotedError, bool]]:
    """Errors in the middle of a line, each with whether its sentence only expects it."""
    errors = []
    lines = [line[: logs.MAX_LINE] for line in text.split("\n")]
    for number, line in enumerate(lines):
        match = logs.ERROR_IN_TEXT.search(line)
        if not match and (bare := _CLASSLESS.search(line)):
            is_expected = _is_expected(line, bare.start())
            errors += [(error, is_expected) for error in _as_message(bare[1] or bare[2])]
        if not match or match[1] in ("Error", "Exception"):
            continue
        before, message = line[: match.start()], line[match.end() :]
        if re.search(r"[Gg]raph break|Reason: $|\bexcept $|\blambda ", before):
            continue
        if before.count("`") % 2 and "`" not in message:
            message = "\n".join([message, *lines[number + 1 : number + 4]]).partition("\n\n")[0]
        if before.endswith("`") or before.count("`") % 2:
            message = re.split(r"(?<=\S)`+(?:[\s.,;:)]|$)", message)[0]
        elif before.endswith(('"', "**")):
            message = message.rpartition(before[-1])[0].rstrip("*") or message
        error = QuotedError(kind=match[1], message=clean_message(message))
        errors.append((error, _is_expected(line, match.start())))
    return errors


def _is_expected(line: str, position: int) -> bool:
    before = phrases.last_sentence(line[:position] + "x")
    is_wished = role_in(before) == "expected" or phrases.is_denied(line, position)
    return is_wished or phrases.is_intended(phrases.first_sentence(line[position:]))


def _without_class(quote: Quotation) -> list[QuotedError]:
    """A short quote that is introduced as an error, or the line that ends a log of one."""
    # Under a form's heading such as "Error logs", people also write that there was no error.
    is_said = phrases.says_it_raises(quote.said) and not quote.said.startswith("#")
    announced = is_said and _ANNOUNCED.search(quote.said)
    lines = quote.text.strip().split("\n")
    logged = logs.log_lines(lines)
    rest = [line for at, line in enumerate(lines) if at not in logged and line.strip(" ^~.")]
    if logged and max(logged) < len(lines) - 1 and re.search("error", quote.heading, re.I):
        return _as_message("\n".join(lines[max(logged) + 1 :]))
    return _as_message("\n".join(rest)) if announced else []


def _as_message(text: str) -> list[QuotedError]:
    """Words that could be an error's message, and are not code, a command or other output."""
    lines, message = text.strip().split("\n"), clean_message(text)
    is_sentence = len(re.findall(r"\b[A-Za-z]{2,}\b(?: |$)", message)) >= 3 and not parse(message)
    fits = len(lines) <= _MOST_CLASSLESS_LINES and shell_command(lines[0]) is None
    # An error among other printed lines is only a part of what the report shows.
    is_output = lines[1:] and any(map(PRINTED_ERROR.match, lines))
    wanted = fits and is_sentence and not (is_output or _NOT_A_MESSAGE.search(message))
    return [QuotedError(kind=None, message=message)] if wanted else []
