"""Taking code out of REPL, IPython and shell transcripts."""

import ast
import re
import shlex
from dataclasses import dataclass

from torch_repro.reading.text.statements import open_brackets
from torch_repro.source.syntax import dotted, parse

_PROMPT = re.compile(r"\s*+(?:>>>|In ?\[[\d ]*\]:)(?: (?!.{0,20}>>)|$|(?=[a-z]))")
_CONTINUATION = re.compile(r"\s*+\.\.\.+:?(?: |$)")
_OUT = re.compile(r"\s*+Out ?\[\d+\]: ?")
_MAGIC = re.compile(r"(\s*+)(?:%time(?:it)? +(?!-)(.+)|(?:%%?|!)[A-Za-z_].*)")
SHELL_PROMPT = re.compile(r"(?:\([\w.-]{1,40}\) ?)?(?:\S{0,200}(?: \S{1,80}\])? ?\$|[%\u276f]) +")
_COMMAND = re.compile(
    r"(?:export +[A-Z]|(?:[A-Z_][A-Z0-9_]*=\S* +)*+"
    r"(?:python[\d.]* +[-\w./]+(?:\.py| |$)|torchrun |pytest [-\w]|pip3? install |conda install ))"
)
_CAT = re.compile(r"(?:cat +(?:> *)?|%%writefile +)(\S+\.py)\b")
_PYTHON_C = re.compile(r"\bpython[\d.]* +(?:-[A-Za-z] (?:\w+ )?){0,3}-c +(?=[\"'])")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+\"""", re.S)


@dataclass(frozen=True)
class Transcript:
    code: str
    output: str
    echoes: bool


def has_prompts(lines: list[str]) -> bool:
    return any(is_prompt(line) for line in lines)


def is_prompt(line: str) -> bool:
    return bool(_PROMPT.match(line))


def read_transcript(lines: list[str]) -> Transcript:
    """What was typed, with `print` around each expression whose value the prompt showed."""
    entries: list[tuple[list[str], list[str]]] = []
    for line in lines:
        if prompt := _PROMPT.match(line):
            entries.append(([line[prompt.end() :]], []))
        elif entries:
            typed, shown = entries[-1]
            if not shown and (prompt := _CONTINUATION.match(line)):
                typed.append(line[prompt.end() :])
            elif not shown and line.strip() and _goes_on(typed, line):
                typed.append(line)
            elif line.strip():
                shown.append(_OUT.sub("", line, count=1))
    plain = ["\n".join(typed).rstrip() for typed, _ in entries]
    code = [_echoed(text, shown) for text, (_, shown) in zip(plain, entries, strict=True)]
    output = [line for _, shown in entries for line in shown]
    return Transcript("\n".join(code), "\n".join(output), code != plain)


def _goes_on(typed: list[str], line: str) -> bool:
    """A continuation line that lost its dots."""
    last = typed[-1].rstrip()
    in_body = line[0] == " " and typed[0].rstrip().endswith(":")
    return in_body or last.endswith((":", ",")) or bool(open_brackets(last))


def _echoed(code: str, shown: list[str]) -> str:
    tree = parse(code) if shown and not shown[0].startswith(("Traceback", "---")) else None
    if not tree or len(tree.body) != 1 or not isinstance(last := tree.body[0], ast.Expr):
        return code
    if isinstance(last.value, ast.Call) and dotted(last.value.func) == "print":
        return code
    source = ast.get_source_segment(code, last) or code
    value = f"({source})" if isinstance(last.value, ast.Tuple) else source
    return code.replace(source, f"print(repr({value}))", 1)


def drop_magics(code: str) -> str:
    """Without `%magic` and `!shell` lines; `%time f()` keeps its statement."""
    lines = []
    for line in code.split("\n"):
        if not (magic := _MAGIC.fullmatch(line)):
            lines.append(line)
        elif magic[2] or magic[1]:
            lines.append(magic[1] + (magic[2] or "pass"))
    return "\n".join(lines)


def shell_command(line: str) -> str | None:
    """The command on a line that has a shell prompt, or that plainly is one."""
    line = line.strip()
    if not line.startswith("#") and (prompt := SHELL_PROMPT.match(line)):
        command = line[prompt.end() :]
        if prompt[0].strip() != "%" or _COMMAND.match(command) or _CAT.match(command):
            return command
    return line if _COMMAND.match(line) or _CAT.match(line) else None


def listed_file(command: str) -> str | None:
    match = _CAT.match(command)
    return match[1] if match else None


def python_c_programs(text: str) -> list[str]:
    programs, position = [], 0
    while command := _PYTHON_C.search(text, position):
        if not (quoted := _QUOTED.match(text, command.end())):
            break
        # shlex takes quadratic time on one long word, and no shell line is this long.
        if len(quoted[0]) < 20_000:
            programs += shlex.split(quoted[0].replace("\\\n", ""))
        position = quoted.end()
    return programs
