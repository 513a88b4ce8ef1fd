"""Finds where a script measures time, and the loops in which its memory can be watched."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from torch_repro.source.syntax import (
    Definition,
    Function,
    calls,
    dotted,
    global_names,
    loaded_names,
    parse,
    start_of,
)
from torch_repro.source.top_level import lines_of, top_statements, touching
from torch_repro.source.traits import compiles

_CLOCK = re.compile(
    r"(?:^|\.)(?:time|time_ns|perf_counter(?:_ns)?|process_time|monotonic|default_timer|timeit"
    r"|blocked_autorange|adaptive_autorange|elapsed_time|do_bench|now)$|^timeit\.repeat$"
)
_GAUGE = re.compile(
    r"(?:^|\.)(?:getrusage|memory_info|virtual_memory|get_traced_memory|\w*memory_(?:allocated|reserved))$"
)
_SETTING = re.compile(
    r"getpid|^id$|^hash$|get_ident|collect_env|get_pretty_env_info|__config__|get_num_\w*threads"
    r"|version\.(?:cuda|git_version|hip)|cudnn\.version|version_info|sys\.version|^platform\.|^dir$"
)
_VERSION = re.compile(r"[\w.]+\.__version__")

Loop = ast.For | ast.While


def timing_lines(script: str) -> set[int]:
    return _printing(script, _CLOCK)


def prints_only_timings(script: str) -> bool:
    tree, timing = parse(script), timing_lines(script)
    prints = [call for call in calls(tree) if dotted(call.func) == "print"] if tree else []
    return bool(timing) and all(call.lineno in timing for call in prints) and "assert" not in script


def measuring_lines(script: str) -> set[int]:
    """What these print is meant to differ between a compiled run and an eager one."""
    return _printing(script, _CLOCK) | _printing(script, _GAUGE)


@lru_cache(maxsize=16)
def incidental_lines(script: str) -> set[int]:
    """What these print is about the machine, the build or the moment, and not about the bug."""
    tree = parse(script)
    nodes = list(ast.walk(tree)) if tree else []
    prints = [one for one in nodes if isinstance(one, ast.Expr)]
    about = [one for one in prints if any(_SETTING.search(dotted(it)) for it in ast.walk(one))]
    derived: set[str] = set()
    for node in sorted((one for one in nodes if isinstance(one, ast.Assign)), key=start_of):
        if _is_only_a_version(node.value, derived):
            derived |= global_names(node)
    about += [one for one in prints if _is_only_a_version(one, derived)]
    return measuring_lines(script) | lines_of(about)


def _is_only_a_version(node: ast.AST, derived: set[str]) -> bool:
    """It is computed from a version, and from nothing else."""
    text, versions = _VERSION.subn("''", ast.unparse(node))
    names = loaded_names(parse(text) or node)
    others = names - derived - {*dir(builtins), "re", "version", "Version", "packaging"}
    return bool(versions or names & derived) and not others


def _printing(script: str, source: re.Pattern[str]) -> set[int]:
    tree = parse(script)

    def is_source(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(source.search(dotted(node.func)))

    found = touching(tree, is_source) if tree else []
    return lines_of(one for one in found if any(dotted(c.func) == "print" for c in calls(one)))


def watchable_loops(script: str) -> list[Loop]:
    """Dynamo could trace any function but one that is only ever called from the top level."""
    tree = parse(script)
    if tree is None:
        return []
    if not compiles(script):
        return sorted(
            (node for node in ast.walk(tree) if isinstance(node, Loop)), key=lambda one: one.lineno
        )
    called = [dotted(call.func) for one in top_statements(tree.body) for call in calls(one)]
    named = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
    plain = [
        node.body
        for node in tree.body
        if isinstance(node, Function) and not node.decorator_list
        if 0 < called.count(node.name) == named.count(node.name)
    ]
    found = (loop for block in (*plain, tree.body) for loop in _loops_in(block))
    return sorted(found, key=lambda loop: loop.lineno)


def loops_that_may_leak(script: str) -> set[int]:
    """A loop that fills a list for a later one is meant to grow."""
    loops = watchable_loops(script)
    last = max((loop.end_lineno or 0 for loop in loops), default=0)
    return {loop.lineno for loop in loops if loop.end_lineno == last or not _collects(loop)}


def watches_objects(script: str) -> bool:
    """It asks when objects are freed, or how many there are."""
    names = ("weakref", "gc.get_", "getrefcount", "tracemalloc", "objgraph", "__del__")
    return any(name in script for name in names)


def _collects(loop: Loop) -> bool:
    return any(dotted(call.func).endswith((".append", ".extend")) for call in calls(loop))


def _loops_in(nodes: Iterable[ast.AST]) -> Iterator[Loop]:
    for node in nodes:
        if isinstance(node, Loop):
            yield node
        if not isinstance(node, Definition):
            yield from _loops_in(ast.iter_child_nodes(node))
