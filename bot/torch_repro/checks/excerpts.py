"""Shortens what a run wrote, and takes out the sandbox's own paths and frames."""

import re

from torch_repro.model.attempt import PROJECT, SCRIPT, WORK
from torch_repro.util.text import cut_middle, first_sentences

LONGEST_SUMMARY = 500
LONGEST_EXCERPT = 12_000

HARNESS_FRAME = re.compile(
    r'^ *File "(?:[^"\n]*(?:/torch_repro_harness/[^"\n]*|/runpy\.py)|<frozen runpy>)".*\n'
    r"(?:    .*\n)*",
    re.MULTILINE,
)
STORE_PATH = re.compile(rf"/opt/\w+/(?:site-packages|lib(?:64)?)/|{WORK}/|{PROJECT}/")
# faulthandler ends with every loaded module, which says nothing.
MODULE_LIST = re.compile(r"^Extension modules: .*\n?", re.MULTILINE)
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
SCRIPT_LINE = re.compile(rf'{re.escape(SCRIPT)}(?:", line |:)(\d{{1,6}})')


def excerpt(text: str) -> str:
    text = MODULE_LIST.sub("", HARNESS_FRAME.sub("", text))
    return cut_middle(STORE_PATH.sub("", text).strip("\n"), LONGEST_EXCERPT)


def one_line(text: str) -> str:
    """Of a long text, the first sentences that fit."""
    line = " ".join(ADDRESS.sub("", STORE_PATH.sub("", text)).split())
    return first_sentences(line, LONGEST_SUMMARY)


def source_line(script: str, number: int) -> str:
    lines = script.split("\n")
    return lines[number - 1].strip() if 0 < number <= len(lines) else ""


def last_script_line(text: str, script: str) -> str:
    """The source of the innermost line of the script that a stack or a log entry names."""
    numbers = SCRIPT_LINE.findall(text)
    return source_line(script, int(numbers[-1])) if numbers else ""
