"""The reporter's versions of the imported libraries, in the forms that their trackers use."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from torch_repro.model.reading import Reporter
from torch_repro.reading.claim import phrases
from torch_repro.reading.text.posts import Post
from torch_repro.source.logs import MAX_LINE

MAIN = "nightly"
_NUMBER = (
    r"v?(\d{1,4}(?:\.\d{1,4}){1,3}(?:[.-]?(?:dev|rc|a|b|post)\d{0,14}){0,2})(?:\+[\w.]+)?(?!\w)"
)
_VERSION = rf"(?:{_NUMBER}|(main|master|nightly)\b)"
# What a form says before the answer: "Version (e.g., 2.4.0)".
_LABEL = r"""[`*'"]{0,3}(?: ?versions?\b|\.__version__)?[`*]{0,3}(?: ?\([^()\n]{0,80}\))?"""
_GAP = r"""[ \t`*'":=|@-]{1,60}"""
# Lightning's form has a list of release lines to choose from.
_ASKED = re.compile(
    rf"^\W{{0,6}}(?:What|Which) version[^\n]{{0,60}}\?\W{{0,8}}{_VERSION}", re.I | re.M
)
_UPGRADE = re.compile(
    rf"\b(?:upgrad|updat|bump|mov)\w* [^\n]{{0,60}}?(?:from {_NUMBER} )?to {_NUMBER}", re.I
)
_ALSO_CALLED = {
    "lightning": "(?:pytorch[ _-])?lightning",
    "pytorch-lightning": "(?:pytorch[ _-])?lightning",
    "torch-geometric": "torch[ _-]geometric|pyg",
    "torch": "(?:py)?torch",
}


def with_library_versions(
    reporter: Reporter, title: str, body: Post, libraries: Iterable[str]
) -> Reporter:
    """`libraries` are the imported distributions that have a tracker and forms of their own."""
    lines = "\n".join([title, *body.texts("prose", "quote")]).split("\n")
    text, words = "\n".join(line[:MAX_LINE] for line in lines), f"{title}\n{body.words}"
    libraries = sorted(set(libraries))
    versions: dict[str, str] = {}
    worked_with: dict[str, str] = {}
    named = [name for name in libraries if _is_named(name, text)]
    for name in libraries:
        # A bare version can only be that of the one library which the report talks about.
        failing, working = _versions_of(name, text, words, is_alone=(named or libraries) == [name])
        versions |= {name: failing} if failing else {}
        worked_with |= {name: working} if working and working != failing else {}
    torch, worked_on = reporter.torch, reporter.worked_on
    if libraries and (torch is None or torch in versions.values()):
        # A version without a name beside it was taken for torch's.
        torch = _versions_of("torch", text, "", is_alone=False)[0] or None
    update = {
        "torch": torch,
        "worked_on": None if worked_on in worked_with.values() else worked_on,
        "packages": {**reporter.packages, **versions},
        "worked_with": worked_with,
        "blamed": tuple(name for name in libraries if _is_named(name, words)),
    }
    return reporter.model_copy(update=update)


def _name(name: str) -> str:
    spelled = _ALSO_CALLED.get(name, "[ _.-]?".join(map(re.escape, name.split("-"))))
    return rf"(?<![\w/.-])(?:{spelled})(?![\w/]|-[a-z])"


def _is_named(name: str, text: str) -> bool:
    return bool(re.search(_name(name), text, re.I))


def _stated(name: str, text: str) -> Iterator[str]:
    """On a line of its own, as in a form, a list of packages or a table."""
    exact = rf"(?<![\w-]){'[_-]'.join(map(re.escape, name.split('-')))}"
    for spelled in (exact, _name(name)):
        line = rf"^(?:\[\w+\])?[^\w\n]{{0,20}}{spelled}{_LABEL}{_GAP}{_VERSION}"
        for match in re.finditer(line, text, re.I | re.M):
            if not _is_said_to_work(text, match):
                yield from _cleaned(match)


def _versions_of(name: str, text: str, words: str, *, is_alone: bool) -> tuple[str, str]:
    """The version that fails, and one that is said to work. Either may be empty."""
    failing = [*_stated(name, text)]
    working: list[str] = []
    in_prose = rf"{_name(name)}{_LABEL}(?: is| from| to| of| on)?{_GAP}{_VERSION}"
    mentions = list(re.finditer(in_prose, text, re.I))
    for match in mentions:
        (working if _is_said_to_work(text, match) else failing).extend(_cleaned(match))
    if is_alone:
        failing += (version for match in _ASKED.finditer(text) for version in _cleaned(match))
    for match in _UPGRADE.finditer(words):
        if _is_named(name, match[0]) or (
            is_alone and mentions and not _is_named("torch", match[0])
        ):
            working += filter(None, [match[1]])
            failing.append(match[2])
    # A release line gives way to one of its patches.
    first = next(iter(failing), "")
    first = next((one for one in failing if one.startswith(f"{first}.")), first)
    return first, next(iter(working), "")


def _cleaned(match: re.Match[str]) -> Iterator[str]:
    if match[2]:
        yield MAIN
    else:
        with suppress(InvalidVersion):
            yield Version(match[1]).public


def _is_said_to_work(text: str, match: re.Match[str]) -> bool:
    before, after = phrases.clause_around(text, match)
    is_origin = before.endswith("from ") or " from " in match[0].partition("(")[0]
    return phrases.says_it_works(f"{before} {after}") or (is_origin and not match[2])
