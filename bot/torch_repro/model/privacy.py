"""Keeps what is private out of all that may be published: variables, passwords and host paths."""

import html
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from itertools import product
from pathlib import Path, PurePath
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

from torch_repro.model.finding import Finding
from torch_repro.util.text import without_credentials, without_paths

Model = TypeVar("Model", bound=BaseModel)

# Any value of these is a setting of torch, and no secret.
SETTINGS = re.compile(
    r"TORCH_LOGS|PYTORCH_(?:CUDA_)?ALLOC_CONF|CUBLAS_WORKSPACE_CONFIG|CUDA_VISIBLE_DEVICES"
    r"|ATEN_CPU_CAPABILITY|TORCH_CPP_LOG_LEVEL|TORCH_DISTRIBUTED_DEBUG|NCCL_DEBUG"
    r"|TORCH_CUDA_ARCH_LIST|TORCHDYNAMO_REPRO_AFTER|TORCHINDUCTOR_NUMERICS"
)
# Some variables of these families hold addresses or tokens, so the value must be a switch too.
FAMILIES = re.compile(r"(?:(?:PY)?TORCH[A-Z]*|CUDA|CUDNN|NCCL|TRITON|OMP|MKL)_\w+")
SWITCH = re.compile(r"[0-9]{0,3}|true|false|on|off", re.IGNORECASE)
# A shorter value, such as 1, stands in any output by chance.
SHORTEST_VALUE = 4
# A value may be printed cut short, so each part of this length is hidden too.
SHORTEST_PART = 8
# Libraries shorten a value to its ends, as in `hf_ab...xyz`.
SHORTEST_END = 2
ESCAPES: dict[str, Callable[[str], str]] = {
    "repr": lambda text: repr(text)[1:-1],
    # Inside a longer text that has both kinds of quote.
    "quoted": lambda text: repr(text + '"')[1:-2],
    "bytes": lambda text: repr(text.encode(errors="replace"))[2:-1],
    "json": lambda text: json.dumps(text)[1:-1],
    "url": partial(quote, safe="", errors="replace"),
    "path": partial(quote, errors="replace"),
    "form": partial(quote_plus, errors="replace"),
    "html": html.escape,
}

# The keys of a Finding whose text a run, or a program on the host, has written.
FROM_THE_HOST = {"stopped", "why_no_test", "untested", "notes"}
FROM_RUNS = {
    "summary",
    "text",
    "reason",
    "traceback",
    "stdout",
    "stderr",
    "subject",
    "repairs",
    "good_failure",
    "command",
    "output_before",
    "output_after",
    *FROM_THE_HOST,
}
HOST_OBSTACLES = ("install", "sandbox", "library", "python", "model", "environment")


def private_variables(env: Mapping[str, str]) -> dict[str, str]:
    """All but the switches that are known to be harmless."""
    return {
        name: value
        for name, value in env.items()
        if not (SETTINGS.fullmatch(name) or (FAMILIES.fullmatch(name) and SWITCH.fullmatch(value)))
    }


def hide_values(text: str, private: Mapping[str, str]) -> str:
    """Each value becomes `<NAME>`, a part of it `<NAME[0:12]>`, and an escaped one `<NAME:url>`."""
    for name, value in _longest_first(private):
        forms, pieces, at = _forms(name, value), [], 0
        pattern = _telling_parts((*forms.values(),))
        while found := pattern.search(text, at):
            label, start, length = max(
                (
                    (label, start, _common(text, found.start(), form[start:]))
                    for label, form in forms.items()
                    for start in {form.find(found[0]), form.rfind(found[0])} - {-1}
                ),
                key=lambda part: part[2],
            )
            span = "" if length == len(forms[label]) else f"[{start}:{start + length}]"
            pieces += [text[at : found.start()], f"<{label}{span}>"]
            at = found.start() + length
        text = "".join(pieces) + text[at:]
    return text


def restore_values(text: str, private: Mapping[str, str]) -> str:
    """Undoes `hide_values`, so that a stored attempt is judged as it ran."""
    for name, value in reversed(_longest_first(private)):
        for label, form in _forms(name, value).items():
            text, *rest = re.split(rf"<{label}(?:\[(\d{{1,6}}):(\d{{1,6}})\])?>", text)
            for start, end, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
                text += (form[int(start) : int(end)] if start else form) + after
    return text


def _forms(name: str, value: str) -> dict[str, str]:
    """By label: as it is, escaped, and escaped twice, as in the `repr` of an error's message."""
    forms = {value: name}
    for _ in range(2):
        for form, label in [*forms.items()]:
            for kind, escape in ESCAPES.items():
                forms.setdefault(escape(form), f"{label}:{kind}")
    return {label: form for form, label in forms.items()}


@lru_cache(maxsize=64)
def _telling_parts(forms: tuple[str, ...]) -> re.Pattern[str]:
    """Any part that is long enough, and the shorter ends that stand beside an ellipsis."""
    parts: dict[str, None] = {}
    for form in forms:
        size = min(len(form), SHORTEST_PART)
        parts |= {re.escape(form[at : at + size]): None for at in range(len(form) - size + 1)}
    for form, size in product(forms, range(SHORTEST_PART, SHORTEST_END - 1, -1)):
        parts[rf"{re.escape(form[:size])}(?=\.\.\.|…|\*\*)"] = None
        parts[rf"(?:(?<=\.\.\.)|(?<=[…*])){re.escape(form[-size:])}"] = None
    return re.compile("|".join(parts))


def _common(text: str, at: int, wanted: str) -> int:
    return len(os.path.commonprefix([text[at : at + len(wanted)], wanted]))  # noqa: RUF071


def _longest_first(private: Mapping[str, str]) -> list[tuple[str, str]]:
    telling = (
        (name, value)
        for name, value in private.items()
        if len(value) >= SHORTEST_VALUE and value != f"<{name}>"
    )
    return sorted(telling, key=lambda pair: -len(pair[1]))


def public_path(given: str) -> str:
    """A path from the command line, without the folders outside the working one."""
    path, here = PurePath(given.removeprefix("file://")), Path.cwd()
    if path.is_relative_to(here) and here not in Path.home().parents:
        given = str(path := path.relative_to(here))
    return path.name if path.is_absolute() or ".." in path.parts else given


def changed_texts(model: Model, change: Callable[[str, str], str]) -> Model:
    """`change` gets each string at any depth, after the name of the field that holds it."""

    def walk(key: str, value: Any) -> Any:
        if isinstance(value, BaseModel):
            return value.model_copy(update={name: walk(name, one) for name, one in value})
        if isinstance(value, dict):
            return {name: walk(key, one) for name, one in value.items()}
        if isinstance(value, tuple):
            return tuple(walk(key, one) for one in value)
        return change(key, value) if isinstance(value, str) else value

    return walk("", model)  # type: ignore[no-any-return]


def for_publishing(finding: Finding, folders: Iterable[Path] = ()) -> Finding:
    """`folders` are the host's, which a native error or the list of mounts may name."""
    private = private_variables(finding.options.env)
    runs = (*finding.runs, *finding.local_runs, *finding.library_runs)
    obstacles = filter(None, (finding.obstacle, *(run.obstacle for run in runs)))
    of_host = {one.subject for one in obstacles if one.kind in HOST_OBSTACLES}
    # The sandbox has a /tmp and a /usr of its own.
    known = sorted((str(one) for one in folders if one.parts[2:] or one == Path.home()), key=len)
    folder = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, known[::-1]))})(?=/|\s|$)")

    def public(key: str, text: str) -> str:
        is_hosts = key in FROM_THE_HOST or text in of_host
        if key in FROM_RUNS:
            text = hide_values(text, private)
            text = folder.sub("…", text) if known else text
        return without_credentials(without_paths(text) if is_hosts and key in FROM_RUNS else text)

    def named(env: Mapping[str, str]) -> dict[str, str]:
        return {name: f"<{name}>" if name in private else value for name, value in env.items()}

    options = finding.options.but(env=named(finding.options.env))
    return changed_texts(finding.but(env=named(finding.env), options=options), public)
