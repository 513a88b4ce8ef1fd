"""The Jinja environment: sandboxed, overridable, and safe by default in what it prints."""

import re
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

from torch_repro.comment import markdown
from torch_repro.comment.markdown import Markdown
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import DATA, read_text

# GitHub takes 65,536 characters; the rest is for the bot's state and footer.
MAX_LENGTH = 63_000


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
    return Markdown(re.sub(r" *\n\s*", " ", re.sub(r" *\n\s*(?=[;,.])", "", text.strip())))


def _environment(room: Room, overrides: Path | None) -> _Environment:
    def printed(value: object) -> Markdown:
        return value if isinstance(value, Markdown) else markdown.prose(str(value), room.line)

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
        block=lambda text, language="text": markdown.block(str(text), language, room.block),
        cell=lambda text: markdown.cell(printed(text)),
        code=lambda text: markdown.code(str(text), room.line),
        line=_line,
        link=lambda text, url: markdown.link(printed(text), url, room.line),
        safe=Markdown,
        series=series,
    )
    environment.globals.update(room=room, line_break=Markdown("  "))
    return environment


@cache
def _bundled(room: Room) -> _Environment:
    return _environment(room, None)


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
