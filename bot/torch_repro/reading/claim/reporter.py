"""The reporter's versions, system and device, from `collect_env` or from prose."""

import re
from collections.abc import Sequence
from itertools import filterfalse

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torch_repro.model.claim import QuotedError
from torch_repro.model.markers import is_for_another_system
from torch_repro.model.reading import Reporter
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.quotations import quotations_of
from torch_repro.reading.text.posts import Post
from torch_repro.source.logs import MAX_LINE
from torch_repro.source.tracebacks import quoted_errors

_SUFFIX = (
    r"(?:\.?dev\d{0,8}|a\d|[-.]?rc\d{1,2}|\.post\d{1,3})?(?:\+[A-Za-z0-9]+(?:\.[A-Za-z0-9]+)*)?"
)
_VERSION = rf"([1-9]\.\d{{1,2}}(?:\.\d{{1,2}})?{_SUFFIX})(?!\d)"
_GAP = r"""[ `'"*:=@(|-]{0,8}v?"""
_STATED = [
    # collect_env's own line, which a script's output may imitate.
    re.compile(rf"^\W{{0,6}}PyTorch version{_GAP}{_VERSION}.*\n+Is debug build", re.M),
    re.compile(rf"^\W{{0,6}}PyTorch version(?: \(.{{0,40}}?\))?{_GAP}{_VERSION}", re.I | re.M),
    re.compile(rf"^\[(?:pip3?|conda)\] (?:py)?torch(?:==| +){_VERSION}", re.M),
]
_NAMED = re.compile(
    rf"(?<![\w/-])(?:py)?torch(?:\.__version__| versions?| nightly| release| is)*{_GAP}{_VERSION}",
    re.I,
)
_BUILD = re.compile(
    rf"(?<![\w.=-])(?=\d\.\d+\.\d+(?:\+(?:cu|cpu|rocm|git)|\.dev20|a0\+)){_VERSION}"
)
_BARE = re.compile(r"\b(?:since|on|in|with|to|version) `?v?([23]\.\d{1,2}\.\d)(?![\d.]\d)", re.I)
_ANY_LINE = re.compile(rf"\b(?:(?:py)?torch|on|in|with|from|than|version) `?v?{_VERSION}", re.I)
_UPGRADED = re.compile(r"(?:upgrad|updat|mov|switch|go|went)\w* .*from $", re.I)
_BETTER = re.compile(
    r"\b(?:than|compared (?:to|with)|upgrad\w+ from|fast(?:er)? (?:on|in|with))"
    rf"(?: (?:on|in|with|(?:py)?torch|version))* `?v?{_VERSION}(?! ?(?:x|m?s|[MG]B|times)\b)",
    re.I,
)
# "1.03" is how people shorten 1.0.3, and is not 1.3.
_LOST_DOT = re.compile(r"(?<=[=v])(\d)\.0([1-9])(?![\w.])")
# A form's own examples and links are not the reporter's answers.
_OF_THE_FORM = re.compile(r"\(e\.g\.[^()\n]{0,80}\)|https?://\S+")
_SECTION = re.compile(r"^\W{0,6}(?:Versions?|Environment)\b\W{0,4}", re.I | re.M)
_SECTION_VERSION = re.compile(rf"(?:^|(?<=\n))\W{{0,6}}v?{_VERSION}")
_UNRELEASED = re.compile(
    r"\b(?:main|master|nightl(?:y|ies)|trunk|head|viable/strict|[0-9a-f]{7,40})\b", re.I
)
_PYTHON = [
    re.compile(r"^\W{0,6}Python version\W{1,6}(3\.\d{1,2})\b", re.I | re.M),
    re.compile(r"(?<![\w/])python[ :=`v]{0,4}(3\.\d{1,2})\b", re.I),
    # The paths of a traceback, and the names of wheels and extension modules.
    re.compile(r"[/\\]python(3\.\d{1,2})[/\\]|Versions/(3\.\d{1,2})/"),
    re.compile(r"(?:\bPython|\bcpython-|\bcp|[/\\_]py_?)3\.?(1\d|[789])(?![\d.])"),
]
# An error that only a GPU gives, in a report that need not name one.
_CUDA_ERROR = re.compile(r"(?i:cuda|cudnn|cublas|cusolver|nccl|triton)|\.cuh?\b")
_OS_LINE = re.compile(r"^\W{0,6}OS\b[^:\n]{0,20}: *(.+)", re.M)
_SYSTEMS = {
    "macos": re.compile(r"\bmac ?os|\bmacbook|\bOS ?X\b|\bdarwin\b|apple silicon", re.I),
    "linux": re.compile(
        r"\b(?:linux|ubuntu|debian|centos|fedora|red hat|rhel|wsl2?|colab)\b", re.I
    ),
    "windows": re.compile(r"\bWindows\b|\b(?:on|microsoft) windows\b"),
}
_CUDA = re.compile(r"CUDA used to build PyTorch: *(\d+\.\d+)")
_CUDA_TAG = re.compile(r"\+cu(\d\d)(\d)")
_CUDA_IN_PROSE = re.compile(r"\bCUDA(?: version)?[ :=`]{1,4}(1\d\.\d)\b", re.I)
_PIN = re.compile(r"(?<![\w.-])([A-Za-z][\w.-]{0,60}) ?== ?(\d[\w.+]{0,40})")
_LISTED = re.compile(
    r"^[-* `]{0,4}([A-Za-z][\w-]{0,60})`?(?: version)?:? +v?(\d+\.\d[\w.+]{0,40}) *$", re.M
)
_NOT_PACKAGES = {"torch", "pytorch", "python", "cuda", "cmake", "libc", "clang", "gcc", "bogomips"}
_DEVICES = {
    "mps": re.compile(r"\bmps\b", re.I),
    "xpu": re.compile(r"\bxpu\b", re.I),
    "rocm": re.compile(r"\brocm\b|\bMI[23]\d\dX?\b", re.I),
    "cuda": re.compile(r"\b(?:cuda|gpus?|cudnn|nccl|cublas|[AHV]100)\b", re.I),
}


def reporter_of(
    title: str, body: Post, script_device: str | None, errors: Sequence[QuotedError] = ()
) -> Reporter:
    text = stated_text(title, body)
    torch = _torch_version(text, "\n".join(_working_transcripts(body)))
    device = script_device or next((n for n, name in _DEVICES.items() if name.search(title)), None)
    if not device and any(_CUDA_ERROR.search(_first_words(error)) for error in errors[:1]):
        device = "cuda"
    if device == "cuda" and re.search(r"ROCM used to build PyTorch: \d", text):
        device = "rocm"
    before, packages = relevant_lines("\n".join(_lists_from_before(body))), _packages(text)
    listed = (match[1] for match in _NAMED.finditer(before) if match[1] != torch)
    return Reporter(
        torch=torch,
        python=_python(text),
        worked_on=_worked_on(f"{title}\n{body.words}", torch) or next(listed, None),
        worked_with=dict(sorted(_packages(before).items() - packages.items())),
        os=_system(text, f"{title}\n{body.words}"),
        device=device,
        cuda=_cuda(text, torch or ""),
        packages=packages,
    )


def stated_text(title: str, body: Post) -> str:
    """Without the lists of what was installed while it still worked."""
    before = _lists_from_before(body)
    quotes = (text for text in body.texts("prose", "quote") if text not in before)
    return relevant_lines("\n".join([title, *quotes]))


def _lists_from_before(body: Post) -> list[str]:
    lists = (one for one in quotations_of(body) if _PIN.search(one.text) and one.role == "control")
    return [one.text for one in lists if "Is debug build" not in one.text]


def relevant_lines(text: str) -> str:
    """A pasted requirement for another system says nothing about a run here."""
    lines = (line[:MAX_LINE] for line in text.split("\n"))
    return _LOST_DOT.sub(r"\1.0.\2", "\n".join(filterfalse(is_for_another_system, lines)))


def _first_words(error: QuotedError) -> str:
    """Without the list of every backend that ends some messages."""
    return error.message.partition("\n")[0].partition("is only available for")[0]


def _python(text: str) -> str | None:
    found = next(filter(None, (pattern.search(text) for pattern in _PYTHON)), None)
    return found and "3." + (found[found.lastindex or 0]).removeprefix("3.")


def _working_transcripts(body: Post) -> list[str]:
    """Those that end well, where another one shows the failure."""
    quotes = [one for one in quotations_of(body) if _STATED[1].search(one.text)]
    failing = [one for one in quotes if quoted_errors(one.text)]
    return [
        one.text
        for one in quotes
        if one not in failing and "Is debug build" not in one.text
        if failing or one.role in ("control", "expected")
    ]


def _worked_on(words: str, reported: str | None) -> str | None:
    good = [match[1] for match in _ANY_LINE.finditer(words) if _is_last_good(words, match)]
    good += _BETTER.findall(words)
    return next((one for one in good if one != reported and not one.startswith("3.")), None)


def _torch_version(text: str, working: str) -> str | None:
    """The form's own section outranks any transcript."""
    headings = list(_SECTION.finditer(text))
    answer = text[headings[-1].end() :] if headings else ""
    # The answer to the form's question is in the first lines after it.
    section = answer[:300].partition("\ncc ")[0]
    good = {match[1] for match in _STATED[1].finditer(working)}
    stated = (match[1] for pattern in _STATED for match in pattern.finditer(text))
    ranked = (
        *(match[1] for pattern in _STATED if (match := pattern.search(answer))),
        *(match[1] for match in [_STATED[0].search(text)] if match),
        *(
            match[1]
            for pattern in (_NAMED, _BUILD, _SECTION_VERSION)
            for match in pattern.finditer(section)
            if not _is_last_good(section, match)
        ),
        *(version for version in stated if version not in good),
    )
    if ranked:
        return ranked[0]
    if _UNRELEASED.search(phrases.first_sentence(_OF_THE_FORM.sub("", section))):
        return "nightly"
    for pattern in (_NAMED, _BUILD, _BARE):
        for match in pattern.finditer(text):
            if not _is_last_good(text, match):
                return match[1]
    return None


def _is_last_good(text: str, match: re.Match[str]) -> bool:
    """As in "this works in torch 2.5" and "after upgrading from torch 2.5"."""
    before, after = phrases.clause_around(text, match)
    return phrases.says_it_works(f"{before} {after}") or bool(_UPGRADED.search(before))


def _system(text: str, words: str) -> str | None:
    stated = _OS_LINE.search(text)
    for source in (stated[1] if stated else "", _OF_THE_FORM.sub("", words)):
        for name, pattern in _SYSTEMS.items():
            if pattern.search(source):
                return name
    return "linux" if "Python platform: Linux" in text else None


def _cuda(text: str, torch: str) -> str | None:
    if tag := _CUDA_TAG.search(torch):
        return f"{tag[1]}.{tag[2]}"
    if "CUDA used to build PyTorch: None" in text:
        return None
    match = _CUDA.search(text) or _CUDA_IN_PROSE.search(text)
    return match[1] if match else None


def _packages(text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, written in _PIN.findall(text) + _LISTED.findall(text):
        try:
            version = Version(written.rstrip("."))
        except InvalidVersion:
            continue
        if "." in written and name.lower() not in _NOT_PACKAGES:
            found.setdefault(canonicalize_name(name), version.public)
    return found
