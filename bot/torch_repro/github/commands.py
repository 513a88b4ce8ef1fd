"""Parses the `/repro` command in a comment."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pydantic import ValidationError

from torch_repro.model.options import Options
from torch_repro.reading.text.fenced_code import fenced_blocks
from torch_repro.source.logs import normalise
from torch_repro.source.tracebacks import quoted_errors
from torch_repro.util.values import first_problem

# Each build costs a download of a minute or so; more would not fit in the time budget.
MAX_VERSIONS = 12

_BUILD = "a build such as `2.4`, `2.9.1`, `stable` or `nightly`"
_EXPECTED = {
    "versions": _BUILD,
    # The same, in the word that is clear where a library is searched.
    "torch": _BUILD,
    "good": _BUILD,
    "bad": _BUILD,
    "bisect": "`yes` or `no`",
    "device": "`cpu` or `cuda`",
    "python": "a Python version such as `3.12`",
    "error": "the text of an error",
    "minimize": "`yes` or `no`",
    "patch": "a pull request such as `#123`",
    "script": "the link to a comment, `issue`, or `this` for the code below",
}
_COMMAND = re.compile(r"^[^\S\n]*/repro(?!\S)(.*)", re.IGNORECASE | re.MULTILINE)
# Phones and word processors curl the quotes.
_ARGUMENT = re.compile(
    r"""(?P<key>[\w-]+) \s*=\s* (?:
        (?P<quoted> ["“”](?:\\.|[^\\])*?["“”] | ['\u2018].*?['\u2019] | `.*?` ) (?!\S)
        | (?P<bare> [^\s,]+ (?:\s*,\s*[^\s,=]+(?![^\s,]))* ),?
    )? | \S+""",
    re.VERBOSE,
)
_PYTHON_TAG = re.compile(r"\{?\.?(?:i?py(?:thon|con|torch)?[\d.]*|torch)\b", re.IGNORECASE)
_LATER_OPTION = re.compile(r"\s*-*(?:([\w-]+)\s*=|(minimi[sz]e)(?:\s*$|\s+\w+=))", re.IGNORECASE)
_SCRIPT = re.compile(r"issue|this|(?:\S*#issuecomment-)?(\d{1,15})")
# Longer than any sensible error text, and it bounds the time that matching takes.
_MAX_LINE = 2_000
_BLOCKS = MarkdownIt("commonmark").disable("inline")


@dataclass(frozen=True)
class Help:
    pass


@dataclass(frozen=True)
class Command:
    options: Options = field(default_factory=Options)
    # The id of the comment whose script is to stand. With 0 it is the issue's, or the code below.
    script: int | None = None


class MistakeError(Exception):
    """A sentence for the person who typed the command."""


def is_command(body: str) -> bool:
    return _find(body) is not None


def parse_command(body: str, package: str | None = None) -> Command | Help | None:
    """Parses the first command that stands outside quotes, lists and code.

    With a `package`, `good` and `bad` are versions of that library.
    """
    expected = _EXPECTED
    if package:
        version = f"a version of {package} such as `1.2` or `1.2.3`, or `latest` or `main`"
        expected = _EXPECTED | {"good": version, "bad": version}
    found = _find(body)
    if found is None:
        return None
    line, later = found
    if line.lower() in ("help", "--help", "-h", "?"):
        return Help()
    if len(line) > _MAX_LINE:
        raise MistakeError(f"The command is longer than {_MAX_LINE:,} characters.")
    values: dict[str, object] = {}
    for argument in _ARGUMENT.finditer(line):
        key, value = _pair(argument, expected)
        if key in values:
            raise MistakeError(f"`{key}` is given twice.")
        values[key] = value
    code, named = _code(later), values.pop("script", None)
    script = _SCRIPT.fullmatch(str(named))
    if named and not (script and (named == "this") == (code is not None)):
        raise MistakeError(f"`script` needs {expected['script']}.")
    try:
        options = Options.model_validate({**values, "code": code})
        return Command(options, script and int(script[1] or 0))
    except ValidationError as error:
        wrong = first_problem(error)
        key = str(wrong.place[0])
        raise MistakeError(f"`{key}` needs {expected[key]}, not `{wrong.value}`.") from error


def code_in(body: str) -> str | None:
    """The script of a command, or the first of any other comment."""
    found = _find(body)
    with suppress(MistakeError):
        return _code(found[1] if found else _BLOCKS.parse(body))
    return None


def _find(body: str) -> tuple[str, list[Token]] | None:
    if "/repro" not in body.lower():
        return None
    tokens = _BLOCKS.parse(body.lstrip("\ufeff"))
    for index, token in enumerate(tokens):
        if token.type == "inline" and token.level == 1 and (hit := _COMMAND.search(token.content)):
            line = " ".join([hit[1], *_later_options(hit, tokens[index + 1 :])])
            return line.strip(), tokens[index:]
    return None


def _later_options(command: re.Match[str], tokens: list[Token]) -> Iterator[str]:
    """Yields the lines below the command, up to the first that is no option."""
    prose = takewhile(lambda token: token.type not in ("fence", "blockquote_open"), tokens)
    texts = (
        command.string[command.end() :],
        *(token.content for token in prose if token.type == "inline"),
    )
    for line in filter(str.strip, "\n".join(texts).split("\n")):
        found = _LATER_OPTION.match(line)
        # A misspelt option is a mistake to name, and `x = 3 fails too` is a remark.
        if not (found and get_close_matches((found[1] or found[2]).lower(), _EXPECTED, 1, 0.8)):
            return
        yield line


def _code(tokens: list[Token]) -> str | None:
    for token in tokens:
        is_code = token.type in ("fence", "code_block") and token.level == 0
        if is_code and (not token.info.strip() or _PYTHON_TAG.match(token.info.strip())):
            if not token.content.strip():
                raise MistakeError("The code block is empty.")
            # People paste their traceback or output too, under any tag.
            kinds = {block.kind for block in fenced_blocks(normalise(token.content), "")}
            if "code" in kinds or (token.info.strip() and not quoted_errors(token.content)):
                return token.content
    return None


def _pair(argument: re.Match[str], expected: Mapping[str, str]) -> tuple[str, object]:
    word = argument["key"] or argument[0]
    key = word.lower().lstrip("-").replace("minimise", "minimize")
    if key == "minimize" and argument[0] == word:
        return key, True
    if word.startswith("```"):
        raise MistakeError("The code block must start on a line of its own.")
    if key not in _EXPECTED:
        close = get_close_matches(key, [*_EXPECTED, "help"], 1)
        if close == ["help"]:
            hint = "`/repro help` stands alone."
        elif close:
            hint = f"Did you mean `{close[0]}`?"
        else:
            hint = "Options are written `name=value`, and a value with spaces goes in quotes."
        raise MistakeError(f"`{word}` is not an option. {hint}")
    if argument["bare"] and argument["bare"][0] in "\"'`“\u2018":
        raise MistakeError(f"The quote after `{key}=` is not closed.")
    value = (argument["quoted"] or "")[1:-1].replace('\\"', '"').strip() or argument["bare"]
    if not value:
        raise MistakeError(f"`{key}=` needs {expected[key]}.")
    if key in ("error", "patch", "script"):
        return key, value
    words = [word.strip().lower().removeprefix("v") for word in value.split(",")]
    if key in ("good", "bad") and words in (["main"], ["master"]):
        return key, "nightly"
    if key not in ("versions", "torch"):
        return key, ",".join(words)
    if len(words) > MAX_VERSIONS:
        raise MistakeError(f"`versions` takes at most {MAX_VERSIONS} builds.")
    return "versions", words
