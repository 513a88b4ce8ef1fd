"""Finds the lines on which a script prints a duration or an amount of memory."""

import ast
import re

from torch_repro.code.syntax import calls, dotted, parse
from torch_repro.code.top_level import lines_of, touching

_CLOCK = re.compile(
    r"(?:^|\.)(?:time|time_ns|perf_counter(?:_ns)?|process_time|monotonic|default_timer|timeit"
    r"|blocked_autorange|adaptive_autorange|elapsed_time|do_bench|now)$|^timeit\.repeat$"
)
_GAUGE = re.compile(
    r"(?:^|\.)(?:getrusage|memory_info|virtual_memory|get_traced_memory|\w*memory_(?:allocated|reserved))$"
)


def timing_lines(script: str) -> set[int]:
    return _printing(script, _CLOCK)


def prints_only_timings(script: str) -> bool:
    tree, timing = parse(script), timing_lines(script)
    prints = [call for call in calls(tree) if dotted(call.func) == "print"] if tree else []
    return bool(timing) and all(call.lineno in timing for call in prints) and "assert" not in script


def measuring_lines(script: str) -> set[int]:
    """What these print is meant to differ between a compiled run and an eager one."""
    return _printing(script, _CLOCK) | _printing(script, _GAUGE)


def _printing(script: str, source: re.Pattern[str]) -> set[int]:
    tree = parse(script)

    def is_source(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and bool(source.search(dotted(node.func)))

    found = touching(tree, is_source) if tree else []
    return lines_of(one for one in found if any(dotted(c.func) == "print" for c in calls(one)))
