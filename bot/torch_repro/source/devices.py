"""Which hardware a script asks for, and how a CUDA script is moved to the CPU, line for line."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from torch_repro.model.finding import Obstacle
from torch_repro.source.names import reached_nodes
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

CUDA_DEVICE = re.compile(r"cuda(?::\d*)?")
_OTHER_DEVICE = re.compile(r"(mps|xpu|xla|hpu|npu|mtia)(?::\d+)?")
_WAY_OUT = re.compile(r"return\b|raise\b|(?:\w+\.)?(?:exit|quit|skip\w*)\(")
_NAMES = {"mps": "an Apple GPU (MPS)", "xpu": "an Intel GPU (XPU)"}
_ONLY_ON_CUDA = re.compile(
    r"torch\.cuda\.(?:Stream|ExternalStream|stream|current_stream|default_stream|Event|CUDAGraph"
    r"|graph|graph_pool_handle|make_graphed_callables|mem_get_info|MemPool|memory\.\w+"
    r"|\w*memory_(?:allocated|reserved|stats|summary|snapshot)|[sg]et_rng_state|nccl\.\w+)"
)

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


def _keys(tree: ast.Module) -> list[ast.Constant]:
    """A dictionary's keys are data, whatever they spell, and so is what looks one up."""
    dictionaries = (node for node in ast.walk(tree) if isinstance(node, ast.Dict))
    keys = [key for node in dictionaries for key in node.keys if isinstance(key, ast.Constant)]
    indexes = (node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript))
    known = {key.value for key in keys}
    return keys + [one for one in indexes if isinstance(one, ast.Constant) and one.value in known]


def uses_cuda(tree: ast.Module) -> bool:
    for node in {*ast.walk(tree)}.difference(_keys(tree)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if CUDA_DEVICE.fullmatch(node.value) or node.value == "nccl":
                return True
        elif isinstance(node, ast.Call):
            name = dotted(node.func)
            if name.endswith(".cuda") or (name.startswith("torch.cuda.") and not _is_inert(name)):
                return True
            if _uses_a_gpu_unnamed(node):
                return True
            if any(is_device_number(value) for value in device_arguments(node)):
                return True
    return any(name.partition(".")[0] == "triton" for name in _imports(tree))


def _uses_a_gpu_unnamed(call: ast.Call) -> bool:
    name = dotted(call.func)
    pins = any(
        one.arg == "pin_memory" and getattr(one.value, "value", True) is not False
        for one in call.keywords
    )
    return pins or name.endswith(".pin_memory") or name.startswith("torch.accelerator.")


def _is_inert(name: str) -> bool:
    return any(word in name for word in ("manual_seed", "is_available", "empty_cache", "custom_"))


def _imports(tree: ast.Module) -> list[str]:
    plain = [node.name for node in ast.walk(tree) if isinstance(node, ast.alias)]
    return plain + list(import_origins(tree).values())


def device_arguments(call: ast.Call) -> list[ast.expr]:
    name = dotted(call.func)
    takes_device = name.endswith(".to") or name in ("torch.device", "torch.set_default_device")
    keywords = [keyword.value for keyword in call.keywords if keyword.arg == "device"]
    return keywords + (call.args[:1] if takes_device else [])


def is_device_number(node: ast.expr) -> bool:
    """A bare number as a device means that GPU."""
    if isinstance(node, ast.Constant):
        return type(node.value) is int
    return dotted(node).rpartition(".")[2] in ("rank", "local_rank", "gpu_id", "device_id")


def gpus_needed(tree: ast.Module, processes: int | None) -> int:
    """By the GPUs that it surely names, the number that it insists on, and its NCCL ranks."""
    counts = [1, *map(_insisted_on, ast.walk(tree))]
    for node in reached_nodes(tree, surely=True):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            if numbered := re.fullmatch(r"cuda:(\d{1,2})", node.value):
                counts.append(int(numbered[1]) + 1)
            elif node.value == "nccl":
                counts.append(processes or 1)
        elif isinstance(node, ast.Call):
            by_number = dotted(node.func).endswith((".cuda", "cuda.set_device", "cuda.device"))
            values = [*device_arguments(node), *(node.args[:1] if by_number else ())]
            counts += [number + 1 for number in map(_number, values) if number]
    return max(counts)


def _insisted_on(node: ast.AST) -> int:
    """`assert device_count() >= 2`, or `if device_count() < 2:` followed by a way out."""
    test = None
    beyond: dict[type[ast.cmpop], int] = {}
    if isinstance(node, ast.Assert):
        test, beyond = node.test, {ast.GtE: 0, ast.Eq: 0, ast.Gt: 1}
    elif isinstance(node, ast.If) and _WAY_OUT.match(ast.unparse(node.body[-1])):
        test, beyond = node.test, {ast.Lt: 0, ast.LtE: 1}
    for part in ast.walk(test) if test else ():
        if isinstance(part, ast.Compare) and ast.unparse(part.left).endswith("device_count()"):
            number, relation = _number(part.comparators[0]), type(part.ops[0])
            if number and relation in beyond:
                return number + beyond[relation]
    return 1


def _number(node: ast.expr) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def other_device(tree: ast.Module) -> str | None:
    """An accelerator other than CUDA, unless the script asks for it only under a condition."""
    for node in reached_nodes(tree, surely=True):
        values = device_arguments(node) if isinstance(node, ast.Call) else []
        if isinstance(node, ast.Assign):
            values = [node.value]
        elif isinstance(node, ast.For) and isinstance(node.iter, ast.List | ast.Tuple):
            values = node.iter.elts
        elif isinstance(node, ast.Call) and dotted(node.func).endswith((".xpu", ".npu")):
            return dotted(node.func)[-3:]
        for value in (str(value.value) for value in values if isinstance(value, ast.Constant)):
            if match := _OTHER_DEVICE.fullmatch(value):
                return match[1]
    return None


def needs_device(device: str) -> Obstacle:
    return Obstacle(kind="hardware", subject=_NAMES.get(device, f"an {device.upper()} device"))


def hardware_obstacle(tree: ast.Module, gpu: bool) -> Obstacle | None:
    if device := other_device(tree):
        return needs_device(device)
    origins = import_origins(tree)
    for node in () if gpu else reached_nodes(tree, surely=True):
        if isinstance(node, ast.Call):
            name = full_name(node.func, origins)
            if _ONLY_ON_CUDA.fullmatch(name):
                return Obstacle(kind="hardware", subject=f"a CUDA GPU, for {name}")
    return None


def move_to_cpu(code: str) -> str:
    tree = parse(code)
    if tree is None:
        return code
    origins, traced = import_origins(tree), compiles(code)
    kept = {(key.lineno, key.col_offset + 1) for key in _keys(tree)}
    edits = _all_edits(tree, code.split("\n"), origins, traced)
    moved = apply_edits(code, (edit for edit in edits if edit.start not in kept))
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
