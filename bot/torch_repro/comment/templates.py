"""The Jinja environment: sandboxed, overridable, and printing untrusted text as text."""

import re
import threading
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateSyntaxError
from jinja2.loaders import split_template_path
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel

from torch_repro.util.errors import BadInputError
from torch_repro.util.files import DATA, read_text
from torch_repro.util.text import cut_middle, first_sentences, one_line, printable

# GitHub's parser miscounts delimiters of more than 80 backticks, so none may be needed.
_LONG_BACKTICKS = re.compile(r"`{32,}")
_MARKER = re.compile(r"<!--(?=\s*torch-repro)", re.IGNORECASE)
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_PLAIN = re.compile(r"[^\W_]+(?:[-.,'/][^\W_]+)*%?")
# Plain words that GitHub links all the same: hosts, GH-1 and other trackers' keys, commits.
_LINKED = re.compile(r"www|[a-z]-[0-9]|(?<!\w)[0-9a-f]{7,}", re.IGNORECASE)
_BLOCK_START = re.compile(r"^([0-9]+)([.)])(?= |$)")
_TRUSTED_URL = re.compile(
    r"https://(?:(?:gist\.|redirect\.)?github\.com|(?:[a-z-]+\.)?pytorch\.org)/[\w./#?=%+-]{0,300}",
    re.ASCII,
)
_ISSUE_URL = re.compile(r"^https://github\.com/(?=[^/]+/[^/]+/(?:issues|pull|discussions)/)")

# GitHub takes 65,536 characters; the rest is for the footer, the side runs and the state.
MAX_LENGTH = 58_000


class Markdown(str):
    """Text that a template may print as it is. Any operation on it gives a plain `str` again."""


def _defused(text: str) -> str:
    return _MARKER.sub("<!- -", _LONG_BACKTICKS.sub("`…`", text))


def _delimiter(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, limit: int) -> Markdown:
    """A code span on one line."""
    line = _defused(one_line(text, limit)) or " "
    ticks = _delimiter(line, 1)
    pad = " " if "`" in line else ""
    return Markdown(f"{ticks}{pad}{line}{pad}{ticks}")


def block(text: str, language: str, limit: int) -> Markdown:
    """A fence, cut in the middle when it is long."""
    body = _defused(cut_middle(printable(text).strip("\n"), limit))
    ticks = _delimiter(body, 3)
    return Markdown(f"{ticks}{language}\n{body}\n{ticks}")


def prose(text: str, limit: int) -> Markdown:
    """A sentence, with every word that is not plainly a word in a code span."""
    words = (_word(word, limit) for word in _WORD.findall(one_line(text, limit)))
    return Markdown(_BLOCK_START.sub(r"\1\\\2", " ".join(words)))


def _word(word: str, limit: int) -> str:
    opened = word.lstrip("(\"'")
    core = opened.rstrip(".,;:?)\"'")
    if re.search("[(=]", core) and not core.endswith("`"):
        # The closing brackets and quotes of a call or an assignment belong to it.
        core = opened.rstrip(".,;:?")
    before, after = word[: len(word) - len(opened)], opened[len(core) :]
    if not core or (_PLAIN.fullmatch(core) and not _LINKED.search(core)):
        return word
    quoted = re.fullmatch(r"`([^`]+)`", core)
    return before + code(quoted[1] if quoted else core, limit) + after


def cell(text: Markdown) -> Markdown:
    """In a table, a bar ends the cell even inside a code span."""
    return Markdown(text.replace("|", r"\|"))


def link(text: Markdown, url: str | None, limit: int) -> Markdown:
    """A link if it leads to GitHub or PyTorch; any other address is shown and not linked."""
    if not url:
        return text
    if not _TRUSTED_URL.fullmatch(url):
        return Markdown(f"{text} ({code(url, limit)})")
    # The redirect host leaves no "mentioned this issue" entry on the target.
    return Markdown(f"[{text}]({_ISSUE_URL.sub('https://redirect.github.com/', url)})")


@dataclass(frozen=True)
class Room:
    """Characters for a fence and for a line, and the number of items in a list."""

    block: int
    line: int
    items: int


# Tried in turn. The last fits whatever the Finding holds.
ROOMS = (Room(12_000, 300, 40), Room(4_000, 300, 20), Room(1_500, 200, 8), Room(400, 80, 3))


class _Environment(ImmutableSandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # A model's methods can read files.
        if isinstance(obj, BaseModel):
            return attr in type(obj).model_fields
        return super().is_safe_attribute(obj, attr, value)


def _line(text: str) -> Markdown:
    """Joins a sentence that a template spreads over several lines."""
    return Markdown(
        re.sub(r" *\n\s*|(?<=\|)  +", " ", re.sub(r" *\n\s*(?=[;,.])", "", text.strip()))
    )


def _environment(room: Room, overrides: Path | None) -> _Environment:
    def printed(value: object) -> Markdown:
        return value if isinstance(value, Markdown) else prose(str(value), room.line)

    def series(values: Iterable[object], separator: str = ", ") -> Markdown:
        items = list(values)
        rest = [f"and {len(items) - room.items} more"] if len(items) > room.items else []
        return Markdown(separator.join([*map(printed, items[: room.items]), *rest]))

    def source(name: str) -> tuple[str, str, None] | None:
        folders = (*([overrides] if overrides else []), DATA / "templates")
        paths = (folder.joinpath(*split_template_path(name)) for folder in folders)
        return next(((read_text(path), str(path), None) for path in paths if path.is_file()), None)

    environment = _Environment(
        loader=FunctionLoader(source),
        undefined=StrictUndefined,
        finalize=printed,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        block=lambda text, language="text": block(str(text), language, room.block),
        cell=lambda text: cell(printed(text)),
        code=lambda text: code(str(text), room.line),
        line=_line,
        link=lambda text, url: link(printed(text), url, room.line),
        safe=Markdown,
        sentences=lambda text: first_sentences(str(text), room.line),
        series=series,
    )
    environment.globals.update(room=room, line_break=Markdown("  "))
    return environment


@cache
def _bundled(room: Room) -> _Environment:
    return _environment(room, None)


def compile_templates_soon() -> None:
    """After a second a command only waits for its sandbox, so the work then costs it nothing."""
    environment = _bundled(ROOMS[0])
    names = [path.name for path in (DATA / "templates").glob("*.j2")]
    timer = threading.Timer(1, lambda: list(map(environment.get_template, names)))
    timer.daemon = True
    timer.start()


def fill(name: str, overrides: Path | None = None, **context: object) -> str:
    """The template `<name>.md.j2`, shortened until it fits in a comment."""
    if overrides and not overrides.is_dir():
        raise BadInputError(f"the templates folder {overrides} does not exist")
    for room in ROOMS:
        if overrides:
            text = _fill_overridden(f"{name}.md.j2", overrides, room, context)
        else:
            text = _bundled(room).get_template(f"{name}.md.j2").render(context)
        if len(text) < MAX_LENGTH:
            return text.strip() + "\n"
    raise BadInputError(f"the templates in {overrides} give more than {MAX_LENGTH:,} characters")


def _fill_overridden(name: str, overrides: Path, room: Room, context: dict[str, object]) -> str:
    environment = _environment(room, overrides)
    try:
        # Also those that this comment does not need, so that a mistake shows at once.
        for path in sorted(overrides.glob("*.j2")):
            environment.get_template(path.name)
        return environment.get_template(name).render(context)
    except TemplateSyntaxError as error:
        raise BadInputError(f"{error.filename}, line {error.lineno}: {error.message}") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f"{f.filename}, line {f.lineno}" for f in frames if f.filename.endswith(".j2")]
        raise BadInputError(f"{places[-1] if places else overrides}: {error}") from error
