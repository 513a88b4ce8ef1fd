"""The errors that a report quotes, wherever it quotes them."""

import re

from torch_repro.claim import QuotedError
from torch_repro.code import logs
from torch_repro.code.tracebacks import clean_message, quoted_errors
from torch_repro.code.traits import comments
from torch_repro.reading.claim import phrases
from torch_repro.reading.text.blocks import Block
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command

# A log of many ranks repeats a few errors; nobody reports more distinct ones than this.
MAX_ERRORS = 12

# Launchers report that a process failed, whatever the cause.
_SAYS_NOTHING = ("ChildFailedError", "CalledProcessError", "KeyboardInterrupt", "SystemExit")
_ANNOUNCED = re.compile(r"\b(?:error|exception|fails with|raises|throws)\b[^.\n]{0,30}$", re.I)
_WISHED = re.compile(
    r"^\W*expected\b|\bshould (?:raise|throw|fail|give|be)\b|\b(?:as|I would) expect|\bcorrectly"
    r"|\beager(?: mode)? (?:raises|gives|throws)\b",
    re.I,
)
_NOT_A_MESSAGE = re.compile(
    r"Warning|[Gg]raph break|Segmentation|core dumped|^ *+(?:tensor\(|File \")", re.M
)


def errors_of(post: Post, title: str = "") -> tuple[QuotedError, ...]:
    """Tracebacks first, then errors named in passing; none that is only wished for."""
    whole: list[QuotedError] = []
    passing: list[QuotedError] = []
    for block in post.blocks:
        if block.kind == "code":
            passing += _in_comments(block.text)
        elif block.kind == "prose":
            whole += quoted_errors(block.text, prose=True)
            passing += _in_sentences(block.text)
        elif not _is_wished(block):
            found = quoted_errors(block.text)
            whole += found
            passing += [] if found else _in_sentences(block.text) or _without_class(block)
    passing += _in_sentences(title)
    known = [error.message for error in whole[:MAX_ERRORS]]
    passing = [e for e in passing if not any(e.message[:40] in message for message in known)]
    distinct: dict[tuple[str | None, str], QuotedError] = {}
    for error in whole + passing:
        if not (error.kind or "").endswith(_SAYS_NOTHING) and (error.message or error.user_lines):
            key = (error.kind, error.message)
            distinct[key] = max(distinct.get(key, error), error, key=lambda e: len(e.user_lines))
    return tuple(distinct.values())[:MAX_ERRORS]


def given_error(text: str) -> tuple[QuotedError, ...]:
    """An error that a maintainer supplies: a traceback, a class, or a piece of a message."""
    if errors := quoted_errors(text) or tuple(_in_sentences(text)):
        return errors
    if bare := logs.ERROR_LINE.match(text.strip()):
        return (QuotedError(kind=bare[1], message=""),)
    return (QuotedError(kind=None, message=clean_message(text)),) if text.strip() else ()


def _is_wished(block: Block) -> bool:
    said = phrases.last_sentence(block.lead)
    return bool(_WISHED.search(said)) and not re.search(
        r"\b(?:but|instead|however|actual)", said, re.I
    )


def _in_comments(code: str) -> list[QuotedError]:
    return [error for comment in comments(code).values() for error in _in_sentences(comment)]


def _in_sentences(text: str) -> list[QuotedError]:
    """`Class: message` in the middle of a line, up to the mark that closes the quotation."""
    errors = []
    lines = [line[: logs.MAX_LINE] for line in text.split("\n")]
    for number, line in enumerate(lines):
        match = logs.ERROR_IN_TEXT.search(line)
        if (
            not match
            or match[1] in ("Error", "Exception")
            or phrases.is_denied(line, match.start())
        ):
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
        errors.append(QuotedError(kind=match[1], message=clean_message(message)))
    return errors


def _without_class(block: Block) -> list[QuotedError]:
    """A short quotation that is introduced as an error, or the line that ends a traceback."""
    lines = block.text.strip().split("\n")
    logged = logs.log_lines(lines)
    rest = [
        line for number, line in enumerate(lines) if number not in logged and line.strip(" ^~.")
    ]
    said = phrases.last_sentence(block.lead)
    announced = _ANNOUNCED.search(said) and (phrases.says_it_raises(said))
    if not announced or not 0 < len(rest) <= 5 or shell_command(rest[0]):
        return []
    message = clean_message("\n".join(rest))
    is_sentence = len(re.findall(r"\b[A-Za-z]{2,}\b ", message)) >= 3
    return (
        [QuotedError(kind=None, message=message)]
        if is_sentence and not _NOT_A_MESSAGE.search(message)
        else []
    )
