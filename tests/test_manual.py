"""The manual names all that the product has, and leads nowhere that is not there."""

import re

import pytest
import typer
from markdown_it import MarkdownIt
from pydantic import BaseModel

from tests.support.machine import ROOT
from torch_repro.cli.app import COMMANDS, app, load_command
from torch_repro.model.config import Config

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MANUAL = "\n".join(page.read_text() for page in PAGES)


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors(page):
    found = tokens(page)
    headings = (found[at + 1] for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", one.content.lower()).replace(" ", "-") for one in headings}


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [one for child in inline if (one := child.attrs.get("href") or child.attrs.get("src"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= {*links(ROOT / "README.md")}


def flags(command):
    yield from (name for one in command.params for name in one.opts if name.startswith("--"))
    for inner in getattr(command, "commands", {}).values():
        yield from flags(inner)


def keys(model):
    for name, field in model.model_fields.items():
        yield name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from keys(field.annotation)


def test_every_template_says_what_it_holds():
    parts = (path for path in ROOT.glob("templates/*.j2") if not path.name.startswith("reply-"))
    assert [path.name for path in parts if not path.read_text().startswith("{# ")] == []


def test_every_flag_and_key_is_named():
    # Only action.yml calls the steps of `action`.
    commands = [load_command(name) for name in COMMANDS if name != "action"]
    used = (flag for one in (typer.main.get_command(app), *commands) for flag in flags(one))
    names = {*used, *keys(Config)}
    assert {name for name in names if not re.search(rf"[`. ]{name}\b", MANUAL)} == set()


def documented_flags(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2].partition("\n#")[0]
    first_cells = re.findall(r"^\| (`--.*?) \|", section, re.MULTILINE)
    return {flag for cell in first_cells for flag in re.findall(r"--[\w-]+", cell)}


def test_the_tables_of_flags_are_those_of_the_commands():
    commands = {name: load_command(name) for name in COMMANDS}
    shared = documented_flags("commands.md", "Flags of run")
    assert {*flags(commands["run"])} == {*flags(commands["minimize"])} == shared
    shared -= {"--data", "--with"}
    assert {*flags(commands["sweep"])} == shared | documented_flags("commands.md", "Flags of sweep")
