"""Turns a draft into a runnable Repro, and lists every change."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath

from torch_repro.model.axis import line_of
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.model.finding import Obstacle
from torch_repro.model.reading import MOVED_TO_CPU, Devices, Repro, Role, Traits
from torch_repro.reading.claim.accused import accused_lines
from torch_repro.reading.repair.downloads import replace_downloads
from torch_repro.reading.repair.imports import (
    add_missing_imports,
    correct_library_names,
    drop_unused_imports,
    library_aliases,
    make_imports_absolute,
)
from torch_repro.reading.repair.missing_parts import (
    call_uncalled,
    print_commented_values,
    print_last_value,
    supply_arguments,
    supply_variables,
)
from torch_repro.reading.scripts.commands import Launch
from torch_repro.reading.scripts.drafts import Draft
from torch_repro.reading.scripts.packages import AllowList, library_modules
from torch_repro.source import devices, traits
from torch_repro.source.devices import move_to_cpu
from torch_repro.source.names import is_excerpt, reached_nodes, undefined_names
from torch_repro.source.replacements import Replacement, replaced, replacements
from torch_repro.source.syntax import parse, syntax_problem
from torch_repro.source.top_level import does_work, lines_of, top_statements


@dataclass(frozen=True)
class Setting:
    """What the repairs need to know beyond the script."""

    gpu: bool
    extra_packages: Mapping[str, str]
    errors: tuple[QuotedError, ...]
    # The report is about a wrong value, which only output can show.
    about_values: bool
    title: str = ""
    # The import lines for names that the searched library offers.
    exports: Mapping[str, str] = field(default_factory=dict)

    @property
    def library_imports(self) -> dict[str, str]:
        own = {module: f"import {module}" for module in library_modules(self.extra_packages)}
        return {**self.exports, **library_aliases(self.extra_packages), **own}


def repair(draft: Draft, launch: Launch, setting: Setting) -> Repro:
    if problem := syntax_problem(draft.code):
        obstacle = Obstacle(kind="syntax", subject=problem)
        return Repro(
            script=draft.code + "\n",
            url=draft.post.url,
            obstacle=obstacle,
            traits=Traits(exercises=False),
        )
    allowed = AllowList(setting.extra_packages, setting.gpu, tuple(draft.files))
    code, corrected = correct_library_names(draft.code, setting.extra_packages, allowed.allows)
    code, supplied = supply_variables(code)
    code, passed = supply_arguments(code, launch.arguments)
    printed: list[str] = []
    for printing in (print_commented_values, print_last_value) if setting.about_values else ():
        code, added = printing(code)
        printed += added
    modules = _used_modules(code, draft.files)
    uses_cuda = any(devices.uses_cuda(_tree(text)) for text in (code, *modules.values()))
    moved = uses_cuda and not setting.gpu

    code, called = call_uncalled(code, "cuda" if uses_cuda and setting.gpu else "cpu")
    repairs = [*draft.repairs, *corrected, *supplied, *passed, *printed, *called]
    sources, substitutes, imports = {}, list[str](), setting.library_imports
    for name, source in {"": code, **modules}.items():
        source, absolute = make_imports_absolute(source, draft.files)
        source, dropped = drop_unused_imports(source, allowed.allows)
        source, added = add_missing_imports(
            move_to_cpu(source) if moved else source,
            imports,
            " ".join((setting.title, *setting.extra_packages)),
        )
        if not setting.about_values:
            source, replaced = replace_downloads(source, setting.errors)
            source, more = add_missing_imports(source, imports) if replaced else (source, [])
            substitutes, added = substitutes + replaced, added + more
        sources[name] = source.rstrip("\n") + "\n"
        repairs += absolute + dropped + substitutes + added
    trees = [_tree(source) for source in sources.values()]
    script = sources.pop("")

    processes = launch.processes or _processes_needed(script)
    repairs += [f"set {name}={value}" for name, value in launch.env.items()]
    repairs += [f"ran it with torchrun --nproc-per-node {processes}"] if processes else []
    repairs += [MOVED_TO_CPU] if moved else []
    # Another name than the reporter meant could make the script pass.
    is_guessed = any(f"added {line}" in repairs for line in setting.exports.values())
    obstacles = [
        allowed.obstacle(trees),
        _undefined_name(script, trees[0], setting.errors),
        *(devices.hardware_obstacle(tree, setting.gpu) for tree in trees),
    ]
    return Repro(
        script=script,
        files=draft.files | sources,
        env=launch.env,
        processes=processes,
        packages=allowed.distributions(trees),
        repairs=tuple(dict.fromkeys(repairs)),
        url=draft.post.url,
        devices=Devices(
            uses_cuda=uses_cuda,
            gpus=max(devices.gpus_needed(tree, processes) for tree in trees),
            moved_to_cpu=moved,
        ),
        traits=Traits(
            compiles=any(map(traits.compiles, [script, *sources.values()])),
            exercises=is_complete(script, draft)
            and (traits.exercises(trees[0]) or _is_blamed(script, setting.errors)),
            cut_short=draft.cut_short,
            catches=any(map(traits.catches, trees)),
            print_comments=traits.print_comments(script, trees[0]),
        ),
        role=Role(
            differs=bool(substitutes or is_guessed),
            accused=accused_lines(script, setting.title),
        ),
        obstacle=next(filter(None, obstacles), None),
    )


def is_complete(script: str, draft: Draft) -> bool:
    return not draft.cut_short and not traits.has_gaps(_tree(script))


def may_fail_first(repro: Repro) -> bool:
    """The script does some work before it is sure to meet its undefined name."""
    if not (repro.obstacle and repro.obstacle.kind == "undefined_name" and repro.traits.exercises):
        return False
    undefined = {line for lines in undefined_names(repro.script).values() for line in lines}
    statements = top_statements(_tree(repro.script).body)
    before = takewhile(lambda one: undefined.isdisjoint(lines_of([one])), statements)
    return any(map(does_work, before))


def _is_blamed(script: str, errors: tuple[QuotedError, ...]) -> bool:
    """A quoted traceback starts at one of its top-level lines, so running them is the test."""
    lines = set(script.split("\n"))
    return any(error.user_lines and error.user_lines[0] in lines for error in errors)


def _tree(code: str) -> ast.Module:
    return parse(code) or ast.Module([], [])


def _processes_needed(script: str) -> int | None:
    """A script that joins a process group without saying where needs a launcher."""
    joins = any(call in script for call in ("init_process_group(", "_device_mesh(", "DeviceMesh("))
    alone = ("MASTER_ADDR", "init_method", "store", "spawn", "Process(", "fake")
    return 2 if joins and not any(word in script for word in alone) else None


def _undefined_name(
    script: str, tree: ast.Module, errors: tuple[QuotedError, ...]
) -> Obstacle | None:
    if is_excerpt(script):
        return Obstacle(kind="syntax", subject="a return, yield, break or continue out of place")
    undefined = undefined_names(script)
    uses = {(name, line) for name, lines in undefined.items() for line in lines}
    nodes = reached_nodes(tree, surely=True) if undefined else ()
    reached = {n.id for n in nodes if isinstance(n, ast.Name) and (n.id, n.lineno) in uses}
    for name in undefined:
        # A NameError can be the very thing that is reported.
        if name in reached and not any(f"'{name}' is not defined" in e.message for e in errors):
            return Obstacle(kind="undefined_name", subject=name)
    return None


def _used_modules(code: str, files: Mapping[str, str]) -> dict[str, str]:
    """The other files are data, or scripts of their own, and stay as they are."""
    return {
        name: text
        for name, text in files.items()
        if (path := PurePosixPath(name)).suffix == ".py"
        if path.stem == "__init__"
        or any(path.stem in one for one in (code, *files.values()) if one != text)
    }


def replaceable(repro: Repro, claim: Claim, title: str, torch: str | None) -> tuple[str, ...]:
    """`torch` is the reporter's version."""
    texts = (repro.script, *repro.files.values())
    blamed = [line for error in claim.errors for line in error.user_lines[-1:]]
    words = "\n".join([*(error.message for error in claim.errors), *claim.warnings, *blamed, title])
    quiet = claim.warnings or claim.graph_break or claim.wrong_result
    is_described = claim.names_failure or quiet or claim.names_quiet_symptom
    return tuple(
        one.name
        for one in replacements()
        if not one.is_named_in(words) and (is_described or _reporter_had(torch, one))
        if any(replaced(text, one) != text for text in texts)
    )


def _reporter_had(torch: str | None, replacement: Replacement) -> bool:
    """Then "it fails" cannot mean the removal."""
    reported = re.match(r"\d+\.\d+", torch or "")
    return bool(
        reported and replacement.removed and line_of(reported[0]) < line_of(replacement.removed)
    )
