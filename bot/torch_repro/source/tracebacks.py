"""Parses the tracebacks and error lines in a report, or in what a run printed."""

import re

from torch_repro.model.claim import QuotedError
from torch_repro.source import logs
from torch_repro.source.logs import normalise

# Some messages end with a whole FX graph; the start is what identifies them.
MAX_MESSAGE_LINES = 40
# Real chains have two or three links.
MAX_CAUSES = 8
# A message without a class has no clear start, so only its end is taken.
_CLASSLESS_LINES = 4

_CHAINED = re.compile(r"\s*+(?:The above exception was the direct|During handling of the above)")
_LIBRARY = re.compile(
    r"(?:site|dist)-packages|(?:^|[/\\])(?:torch|functorch|torchinductor_\w+)[/\\]"
    r"|[/\\]lib(?:64)?[/\\](?:python|runpy|contextlib|unittest)|^<(?:frozen|eval_with_key)",
    re.I,
)
_ARROW = re.compile(r"-*> *\d+ (.*)")
_NUMBERED = re.compile(r" *\d+(?: |$)| *\(\.\.\.")
_ELISION = re.compile(r"[\s.\u2026~^]*+$|\s*+[\[<(]?\.\.\.|\s*+\[Previous line|\s*+\d+ frames")
_END_OF_MESSAGE = re.compile(
    r"\s*+(?:[-=_]{10}|```|\$ |>>> |#{2,4} |Ran \d+ tests? in|FAILED |Process finished"
    r"|Exception raised from|frame #\d|While executing %|Original traceback)"
)
# What follows a frame in logs and prose, and looks like a class.
_LABELS = {"Note", "Hint", "Explanation", "Reason", "Output", "Expected", "Actual", "Versions"}
_CLASSLESS = re.compile(r"INTERNAL ASSERT FAILED|^\s*+(?:what\(\):|Failed running call_\w+)")


def clean_message(message: str) -> str:
    """A message without log prefixes, "from user code" and Dynamo's advice."""
    kept = []
    for line in map(logs.without_prefix, normalise(message).split("\n")):
        if logs.ADVICE.match(line):
            break
        kept.append(line.partition(" Set TORCHDYNAMO_VERBOSE=")[0])
    return "\n".join(kept).strip()


def quoted_errors(text: str, *, prose: bool = False) -> tuple[QuotedError, ...]:
    """One error for each traceback, chain of tracebacks or error line, in order of appearance.

    With `prose`, the line after a message is taken for the author's, unless it plainly goes on.
    """
    raw = normalise(text).split("\n")
    lines = [logs.without_prefix(line) for line in raw]
    errors: list[QuotedError] = []
    frames = _Frames()
    chained = False
    number = last_end = 0
    while number < len(lines):
        line = lines[number]
        number += 1
        if _CHAINED.match(line):
            chained = bool(errors)
        elif logs.TRACEBACK_START.search(line):
            frames = _Frames()
        elif frames.take(line):
            continue
        elif frames.blame_last and errors and not logs.ERROR_LINE.match(line):
            errors[-1], frames = _with_lines(errors[-1], frames.user_lines), _Frames()
        elif line.strip() == "from user code:":
            if orphan := _paragraph_above(
                lines, [*map(logs.is_logged, raw)], number - 1, after=last_end
            ):
                errors.append(QuotedError(kind=None, message=orphan))
            frames = _Frames(blame_last=True)
        elif header := _header(line, after_frame=frames.open):
            if frames.blame_last and errors:
                errors[-1], frames = _with_lines(errors[-1], frames.user_lines), _Frames()
            end = _message_end(raw, lines, number, prose)
            causes = (*errors[-1].causes, errors.pop()) if chained else ()
            errors.append(
                QuotedError(
                    kind=header[0],
                    message=clean_message("\n".join([header[1], *lines[number:end]])),
                    user_lines=tuple(frames.user_lines),
                    causes=tuple(_alone(cause) for cause in causes[:MAX_CAUSES]),
                )
            )
            number = last_end = end
            frames, chained = _Frames(), False
        else:
            frames.open = False
    if frames.blame_last and errors:
        errors[-1] = _with_lines(errors[-1], frames.user_lines)
    return tuple(errors)


class _Frames:
    """The frames read so far of one traceback."""

    def __init__(self, blame_last: bool = False) -> None:
        self.user_lines: list[str] = []
        # They follow "from user code", and so belong to the error before them.
        self.blame_last = blame_last
        self.open = False
        self._indent = 0
        self._own = self._wants_source = self._notebook = False

    def take(self, line: str) -> bool:
        """Whether the line is part of a frame."""
        plain = logs.FRAME.match(line)
        if frame := plain or logs.NOTEBOOK_FRAME.match(line):
            self._own = not _LIBRARY.search(frame[1])
            self._indent, self._notebook = logs.indent_of(line), not plain
            self.open = self._wants_source = True
            return True
        if not self.open or _ELISION.match(line):
            return self.open
        if self._notebook and (arrow := _ARROW.match(line)):
            self._add(arrow[1])
        elif self._notebook and _NUMBERED.match(line):
            pass
        elif (error := logs.ERROR_LINE.match(line)) and (error[2] or not logs.indent_of(line)):
            return False
        elif logs.indent_of(line) > self._indent or (self._wants_source and not self._indent):
            self._add(line)
        else:
            return False
        return True

    def _add(self, source: str) -> None:
        if self._own and self._wants_source:
            self.user_lines.append(source.strip())
        self._wants_source = False


def _header(line: str, after_frame: bool) -> tuple[str | None, str] | None:
    """The class, if any, and the first line of the message."""
    raised = logs.RAISED_LINE.match(line.strip()) if after_frame else None
    if raised and (raised[2] is not None or "." in raised[1]) and raised[1] not in _LABELS:
        return raised[1], raised[2] or ""
    error = logs.ERROR_LINE.match(line)
    if error and (error[2] is not None or after_frame or "." in error[1]):
        return error[1], error[2] or ""
    if _CLASSLESS.search(line) and not logs.ERROR_IN_TEXT.search(line):
        return None, line.strip().removeprefix("what():")
    return None


def _message_end(raw: list[str], lines: list[str], start: int, prose: bool) -> int:
    last, end = lines[start - 1], start
    logged = logs.is_logged(raw[start - 1])
    for number in range(start, min(start + MAX_MESSAGE_LINES, len(lines))):
        line = lines[number]
        if not line:
            continue
        unfinished = last.endswith(":") or (last.endswith(",") and "(" in last)
        indented = logs.indent_of(line) > logs.indent_of(lines[start - 1])
        if (
            any(mark.match(line) for mark in (logs.ADVICE, logs.FRAME, _CHAINED, _END_OF_MESSAGE))
            or logs.TRACEBACK_START.search(line)
            or logs.is_logged(raw[number]) != logged
            or (not unfinished and (logs.ERROR_LINE.match(line) or logs.WARNING_LINE.search(line)))
            or not (unfinished or indented or (number == end and not prose))
        ):
            break
        last, end = line, number + 1
    return end


def _paragraph_above(lines: list[str], logged: list[bool], number: int, after: int) -> str:
    """The message above "from user code", where it is quoted without its class."""
    if after and number - after <= MAX_MESSAGE_LINES:
        return ""
    # What a logger wrote is no part of it.
    start = max(number - _CLASSLESS_LINES, 0)
    start = max(
        (at + 1 for at in range(start, number) if logged[at] != logged[number]), default=start
    )
    above = "\n".join(lines[start:number])
    return clean_message(above.strip().rpartition("\n\n")[2])


def _with_lines(error: QuotedError, lines: list[str]) -> QuotedError:
    # Dynamo repeats its frames in some logs; one set is enough.
    known = set(error.user_lines)
    merged = (*error.user_lines, *(line for line in lines if line not in known))
    return error.but(user_lines=merged)


def _alone(error: QuotedError) -> QuotedError:
    return error.but(causes=())
