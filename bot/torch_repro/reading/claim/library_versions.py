"""The reporter's versions of the imported libraries, in the forms that their trackers use."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from packaging.version import InvalidVersion, Version

from torch_repro.model.reading import Reporter
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.reporter import relevant_lines, stated_text
from torch_repro.reading.text.posts import Post
from torch_repro.source.logs import normalise

MAIN = "nightly"
_NUMBER = (
    r"v?(\d{1,4}(?:\.\d{1,4}){1,3}(?:[.-]?(?:dev|rc|a|b|post)\d{0,14}){0,2})(?:\+[\w.]+)?(?!\w)"
)
_VERSION = rf"(?:{_NUMBER}|(main|master|nightly)\b)"
_MARKS = r"""[`*'"]{0,3}"""
_WORD = r"(?: ?(?:versions?|ver|release)\b\.?|\.__version__\)?)"
# What a form says before the answer: "(e.g., 2.4.0)". A version alone in brackets is the answer.
_HINT = r"(?: ?\((?!v?\d[\w.+]{0,40}\))[^()\n]{0,120}\))?"
_LABEL = rf"{_MARKS}{_WORD}?{_MARKS}{_HINT}"
_GAP = r"""[ \t`*'":：=~^|@#(-]{1,60}"""  # noqa: RUF001
# Lightning's form has a list of release lines to choose from.
_ASKED = re.compile(
    rf"^\W{{0,6}}(?:What|Which) version[^\n]{{0,60}}\?\W{{0,8}}{_VERSION}", re.I | re.M
)
_UNNAMED = re.compile(rf"^\W{{0,6}}Versions?\b\W{{1,8}}{_VERSION}\W{{0,3}}$", re.I | re.M)
# From 2.0 on, a number without a name may as well be torch's or Python's.
_BARE = re.compile(rf"\b(?:in|on|with|using|version) `?(?=v[01]\.|[01]\.\d+\.\d){_VERSION}", re.I)
_UPGRADE = re.compile(
    rf"\b(?:upgrad|updat|bump|mov)\w* [^\n]{{0,60}}?(?:from {_NUMBER} )?to {_NUMBER}", re.I
)
# One question for two versions, as in "Python & PyTorch version: 3.10, 2.1".
_WITH_PYTHON = re.compile(rf"^\W{{0,6}}Python (?:&|and|/) PyTorch{_LABEL}(.*)", re.I | re.M)
# A line that prints versions, with the lines in which its output may follow.
_PRINTED = re.compile(r"^(?:>>> )?(?:print\()?(\w+\.__version__\b.*)(?=((?:\n.*){1,5}))", re.M)
# Each costs a search of the text.
_MOST_PRINTED = 20
_ALSO_CALLED = {
    "lightning": "(?:pytorch[ _-])?lightning|PL",
    "pytorch-lightning": "(?:pytorch[ _-])?lightning|PL",
    "torch-geometric": "(?:py)?torch[ _-]geometric|pyg",
    "torchmetrics": "torch ?metrics|TM",
    "torch": "(?:py)?torch",
}


def with_library_versions(
    reporter: Reporter,
    title: str,
    body: Post,
    written: str,
    libraries: Iterable[str],
    added: Collection[str],
) -> Reporter:
    """`libraries` are the imported distributions that have a tracker and forms of their own.

    `written` is the body as it was typed. `added` are the libraries that a maintainer has named.
    """
    libraries = sorted(set(libraries))
    if not libraries:
        return reporter
    text, words = stated_text(title, body), f"{title}\n{body.words}"
    # A script's comments and `pip install` lines give versions too.
    whole = f"{text}\n{relevant_lines(normalise(written))}"
    versions: dict[str, str] = {}
    worked_with: dict[str, str] = {}
    named = [name for name in libraries if _is_named(name, text)]
    for name in libraries:
        # A bare version can only be that of the one library which the report talks about.
        is_alone = (named or libraries) == [name]
        failing, working = _versions_of(name, whole, words, is_alone=is_alone)
        if is_alone and name in added:
            failing = failing or next(_without_a_name(text, words), "")
            working = working or next(_without_a_name(text, words, works=True), "")
        versions |= {name: failing} if failing else {}
        worked_with |= {name: working} if working and working != failing else {}
    torch, worked_on = reporter.torch, reporter.worked_on
    if shared := _WITH_PYTHON.search(text):
        answers = (match[0].lstrip("v") for match in re.finditer(_NUMBER, shared[1]))
        torch = next((one for one in answers if not one.startswith("3.")), None) or (
            None if torch and torch in shared[0] else torch
        )
    if torch is None or torch in versions.values():
        # A version without a name beside it was taken for torch's.
        torch = _versions_of("torch", _WITH_PYTHON.sub("", whole), "", is_alone=False)[0] or None
    if worked_on is None or worked_on in worked_with.values():
        worked_on = _versions_of("torch", words, "", is_alone=False)[1] or None
    update = {
        "torch": torch,
        "worked_on": None if worked_on == torch else worked_on,
        "packages": {**reporter.packages, **versions},
        "worked_with": reporter.worked_with | worked_with,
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
    start = r"^(?:\[\w+\])?[^\w\n]{0,20}"
    field = rf"{start}{_name(name)}{_MARKS}{_WORD}{_MARKS}{_HINT}"
    forms = (
        rf"{start}{exact}{_LABEL}{_GAP}",
        rf"{start}{_name(name)}{_LABEL}{_GAP}",
        # The answer follows a few words on how it was installed, or stands below the question.
        rf"{field}{_MARKS}:(?:(?!python|torch|cuda)[^\d\n]){{0,40}}?(?<![\w.])",
        rf"""{field}[ :*]{{0,4}}\n[\s`*'"]{{0,12}}""",
        # From `pip show`.
        rf"^Name: {_name(name)}\s{{1,4}}Version: ",
    )
    for form in forms:
        for match in re.finditer(form + _VERSION, text, re.I | re.M):
            if not _is_said_to_work(name, text, match):
                yield from _cleaned(match)
    for printed in islice(_PRINTED.finditer(text), _MOST_PRINTED):
        outputs = (line.strip("#`'\" ") for line in printed[2].split("\n"))
        words = next((line.split() for line in outputs if re.match(_VERSION, line)), [])
        for argument, word in zip(printed[1].split(","), words, strict=False):
            module, is_version, _ = argument.strip().partition(".__version__")
            imported = re.search(rf"^(?:>>> )?import (\w+) as {re.escape(module)}\b", text, re.M)
            if is_version and _is_named(name, imported[1] if imported else module):
                yield from (
                    found for one in [re.match(_VERSION, word)] if one for found in _cleaned(one)
                )


def _without_a_name(text: str, words: str, *, works: bool = False) -> Iterator[str]:
    """In a library's own tracker, "the version" is the library's."""
    for match in () if works else _UNNAMED.finditer(text):
        if not text[: match.start()].rstrip().rpartition("\n")[2].startswith("Name: "):
            yield from _cleaned(match)
    for match in _BARE.finditer(words):
        before, after = phrases.clause_around(words, match)
        is_anothers = match[0].lower().startswith("version") or after.startswith(" of ")
        if not is_anothers and bool(phrases.says_it_works(f"{before} {after}")) == works:
            yield from _cleaned(match)


def _versions_of(name: str, text: str, words: str, *, is_alone: bool) -> tuple[str, str]:
    """The version that fails, and one that is said to work. Either may be empty."""
    failing = [*_stated(name, text)]
    working: list[str] = []
    in_prose = (
        rf"{_name(name)}{_LABEL}(?: is| from| to| of| on| latest)?{_GAP}{_VERSION}",
        rf"(?<![\w.]){_VERSION}`? of `?{_name(name)}",
    )
    mentions = [match for form in in_prose for match in re.finditer(form, text, re.I)]
    for match in mentions:
        (working if _is_said_to_work(name, text, match) else failing).extend(_cleaned(match))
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


def _is_said_to_work(name: str, text: str, match: re.Match[str]) -> bool:
    before, after = phrases.clause_around(text, match)
    if name != "torch" and re.search(
        rf"work\w* (?:\w+ )?(?:on|with) {_name('torch')}", after, re.I
    ):
        # As in "kornia 0.8 worked on torch 2.5": it is torch that has changed since.
        return False
    is_origin = before.endswith("from ") or " from " in match[0].partition("(")[0]
    return phrases.says_it_works(f"{before} {after}") or (is_origin and not match[2])
