"""Moving a CUDA script to the CPU, line for line."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from torch_repro.source.devices import CUDA_DEVICE, device_arguments, is_device_number
from torch_repro.source.syntax import (
    Edit,
    apply_edits,
    calls,
    dotted,
    end_of,
    full_name,
    import_origins,
    parse,
    replace_node,
    start_of,
)
from torch_repro.source.traits import compiles

_CPU = '"cpu"'
# Calls that would raise without a GPU, and what stands in for each.
_STAND_INS = {
    "torch.cuda.synchronize": "None",
    "torch.cuda.set_device": "None",
    "torch.cuda.init": "None",
    "torch.cuda.current_device": _CPU,
    "torch.cuda.get_device_name": _CPU,
    "torch.cuda.device": 'torch.device("cpu")',
    "torch.cuda.is_bf16_supported": "True",
    # Scripts count GPUs to start a process on each, and distributed bugs need two.
    "torch.cuda.device_count": "2",
}
_DROPPED_OPTIONS = {"device_ids": "None", "output_device": "None", "pin_memory": "False"}


def move_to_cpu(code: str) -> str:
    tree = parse(code)
    if tree is None:
        return code
    origins, traced = import_origins(tree), compiles(code)
    moved = apply_edits(code, _all_edits(tree, code.split("\n"), origins, traced))
    return moved if parse(moved) else code


def _all_edits(
    node: ast.AST, lines: list[str], origins: dict[str, str], traced: bool
) -> Iterator[Edit]:
    yield from _edits(node, origins, traced)
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _all_edits(child, lines, origins, traced)
    elif node.lineno == node.end_lineno:
        # Before Python 3.12, an f-string cannot hold its own kind of quote, and positions are
        # right only in one that fits on a line.
        closing = lines[node.lineno - 1].encode()[end_of(node)[1] - 1 :][:1]
        for part in (part for part in node.values if isinstance(part, ast.FormattedValue)):
            for edit in _all_edits(part.value, lines, origins, traced):
                yield replace(edit, text=edit.text.replace('"', "'")) if closing == b'"' else edit


def _edits(node: ast.AST, origins: dict[str, str], traced: bool) -> Iterator[Edit]:
    if isinstance(node, ast.JoinedStr):
        first = node.values[0] if 1 <= len(node.values) <= 2 else None
        if isinstance(first, ast.Constant) and CUDA_DEVICE.fullmatch(str(first.value)):
            yield replace_node(node, _CPU)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from _string(node, node.value)
    elif isinstance(node, ast.BinOp) and _is_device_template(node.left):
        yield replace_node(node, _CPU)
    elif isinstance(node, ast.Call):
        yield from _call(node, full_name(node.func, origins))
    elif isinstance(node, ast.Assert) or _is_refusal(node):
        yield from _assume_gpu(node, origins)
    elif isinstance(node, ast.Attribute):
        name = dotted(node)
        # Dynamo traces the legacy tensor types without a GPU, and they may be the subject.
        if name.startswith("torch.cuda.") and name.endswith("Tensor") and not traced:
            yield replace_node(node, f"torch.{node.attr}")


def _string(node: ast.Constant, value: str) -> Iterator[Edit]:
    new = "cpu" if CUDA_DEVICE.fullmatch(value) else "gloo" if value == "nccl" else None
    if new and end_of(node)[1] - node.col_offset == len(value) + 2:
        # Between the quotes, which may stand inside an f-string.
        yield Edit((node.lineno, node.col_offset + 1), (node.lineno, end_of(node)[1] - 1), new)


def _is_device_template(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value in (
        "cuda:",
        "cuda:%d",
        "cuda:%s",
        "cuda:{}",
    )


def _call(node: ast.Call, name: str) -> Iterator[Edit]:
    function = node.func
    if name in _STAND_INS and any(isinstance(arg, ast.NamedExpr) for arg in node.args):
        yield replace_node(function, "torch.device")  # the assignment inside must stay
    elif name in _STAND_INS:
        yield replace_node(node, _STAND_INS[name])
    elif name == "torch.cuda.amp.autocast" and not node.args:
        line, column = end_of(function)
        opening = f"torch.autocast({_CPU}{', ' if node.keywords else ''}"
        yield Edit(start_of(function), (line, column + 1), opening)
    elif name == "torch.device" and len(node.args) == 2:
        yield replace_node(node, f"torch.device({_CPU})")
    elif isinstance(function, ast.Attribute) and function.attr == "cuda":
        line, column = end_of(function)
        breaks = "\n" * (end_of(node)[0] - line)
        yield Edit((line, column - len("cuda")), end_of(node), f"cpu({breaks})")
    elif isinstance(function, ast.Attribute) and _is_device_template(function.value):
        yield replace_node(node, _CPU)
    else:
        yield from (
            replace_node(arg, _CPU) for arg in device_arguments(node) if is_device_number(arg)
        )
        for keyword in node.keywords:
            if keyword.arg in _DROPPED_OPTIONS:
                yield replace_node(keyword.value, _DROPPED_OPTIONS[keyword.arg])


def _is_refusal(node: ast.AST) -> bool:
    """`if not torch.cuda.is_available(): ...`"""
    return isinstance(node, ast.If) and isinstance(node.test, ast.UnaryOp) and not node.orelse


def _assume_gpu(node: ast.AST, origins: dict[str, str]) -> Iterator[Edit]:
    for call in calls(node.test) if isinstance(node, ast.Assert | ast.If) else ():
        if full_name(call.func, origins) == "torch.cuda.is_available":
            yield replace_node(call, "True")
