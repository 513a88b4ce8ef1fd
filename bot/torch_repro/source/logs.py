"""Cleans pasted text, and recognises the lines of logs in it."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_LINE_END = re.compile("\r\n|[\r\x85\u2028\u2029]")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000\x0b\x0c]")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
_CURLY_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u201e", '\'\'"""')

# Enough for any message that is worth comparing; it also bounds the cost of every pattern.
MAX_LINE = 4_000

_PREFIX = re.compile(
    r"(?: ?\[(?:rank|default) ?\d+\]: ?"
    r"|\(\w{1,40} pid=\d+[^)]{0,40}\) "
    r"|\d{4}-\d\d-\d\dT[\d:.]{8,20}Z "
    r"|[VDIWEC]\d{4} [\d:.]{8,20} +\d+ \S{1,200}:\d+\] ?"
    r"|\[\d{4}-\d\d-\d\d [\d:,.]{8,20}\] (?:\[[\d/_!]+\] )?[\w.]{1,200}: \[[A-Z]+\] ?"
    r"|\[!?\d+/[\d/_]+\] ?|\[__\w{1,40}\] ?"
    r"|(?:ERROR|WARNING|INFO|DEBUG):torch[\w.]{0,100}:"
    r"|E {3}(?= *\S)|E {7})+"
)
FRAME = re.compile(r'\s*+(?:\| +)?File ["\u201c\u201d]([^"\u201d]{0,500})["\u201d], line \d+')
NOTEBOOK_FRAME = re.compile(
    r"(?:File )?(Cell In ?\[\d+\]|Input In \[\d+\]|<ipython-input-[\w-]+>|\S{1,300}\.py)"
    r"(?:, line \d+|(?::\d+)?,? in \S)"
)
TRACEBACK_START = re.compile(r"Traceback \(most recent call last\)")
ADVICE = re.compile(
    r"\s*+(?:Set TORCH_?(?:LOGS|DYNAMO_VERBOSE)=|Set torch\._dynamo\.config\.verbose"
    r"|You can suppress this exception|from user code:"
    r"|For more details about this graph break|To execute this test, run"
    r"|This message can be suppressed by setting)"
)
_CLASS = (
    r"(?:(?:[A-Za-z_]\w{0,60}\.){0,8}(?:[A-Z_]\w{0,60})?"
    r"(?:Error|Exception|Unsupported|CompilerFailed|Interrupt)|StopIteration"
    r"|GuardOnDataDependentSymNode|Unsupported[A-Z]\w{0,60}"
    r"|torch\.(?:\w{1,60}\.){0,6}(?:exc|errors|symbolic_shapes)\.[A-Z]\w{0,60})"
)
ERROR_LINE = re.compile(rf"\s*+({_CLASS})(?:: ?(.*)|$)")
ERROR_IN_TEXT = re.compile(rf"(?<![\w.])({_CLASS}): +(?=\S)")
# After a frame, the name need not say that it is an error.
RAISED_LINE = re.compile(r"((?:[A-Za-z_][\w<>]{0,60}\.){0,8}_?[A-Z]\w{1,60})(?:: ?(.*)|$)")
WARNING_LINE = re.compile(r"(?<![\w.])[A-Z]\w{0,40}Warning: +(\S.*)")
ENVIRONMENT_LINE = re.compile(
    r"\s*+(?:Collecting environment information|Is debug build:|CUDA used to build PyTorch:"
    r"|Versions of relevant libraries:|\[pip3?\] |\[conda\] )"
)


def normalise(text: str) -> str:
    """One kind of line end and space; no BOM, colour codes or invisible characters."""
    text = _LINE_END.sub("\n", _COLOUR.sub("", text))
    return _INVISIBLE.sub("", _ODD_SPACE.sub(" ", text))


def with_plain_line_ends(text: str) -> str:
    """Only what an editor or a browser adds to a whole text, and no author means."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def straighten_quotes(text: str) -> str:
    return text.translate(_CURLY_QUOTES)


def without_prefix(line: str) -> str:
    """A line without what torchrun, torch's loggers, CI or pytest put before it."""
    prefix = _PREFIX.match(line, 0, MAX_LINE)
    return line[prefix.end() if prefix else 0 : MAX_LINE].rstrip()


def is_logged(line: str) -> bool:
    return bool(_PREFIX.match(line, 0, MAX_LINE))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def log_lines(lines: list[str]) -> set[int]:
    """The lines that belong to logs and tracebacks, however much they look like code."""
    found: set[int] = set()
    # A frame shows one statement, which Python 3.13 spreads over up to about this many lines.
    frame_reach = 12
    frame = advice = -frame_reach - 1
    for number, raw in enumerate(lines):
        line = without_prefix(raw)
        error = ERROR_LINE.match(line)
        is_error = bool(error and (error[2] or not indent_of(line)))
        is_frame = bool(FRAME.match(line) or NOTEBOOK_FRAME.match(line))
        if (is_frame or is_error) and number - frame <= frame_reach:
            found.update(range(frame, number))
        if is_frame:
            frame = number
        elif is_error:
            frame = -frame_reach - 1
        if "suppress this exception" in line:
            advice = number
        if (
            is_frame
            or is_error
            or number == frame + 1
            or (number - advice <= 4 and "torch._dynamo" in line)
            or is_logged(raw)
            or ADVICE.match(line)
            or TRACEBACK_START.search(line)
        ):
            found.add(number)
    return found
