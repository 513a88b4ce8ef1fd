"""What torch's own messages say of a failure, and the replacement that they name. Pure."""

import ast
import re
from collections.abc import Collection, Iterator

from torch_repro.checks.failures import Failure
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
)

REMOVED = re.compile(r"\b(?:removed|deprecated|no longer)\b", re.IGNORECASE)
REPLACEMENT = re.compile(
    r"(?:\buse|in favou?r of|replaced (?:by|with)|(?:renamed|moved|switch) to)"
    r"\W{1,4}((?:\w+\.)*\w+)(?=[`'\"(.,]| instead|$)",
    re.IGNORECASE | re.MULTILINE,
)


def says_removed(text: str, names: Collection[str]) -> bool:
    """It says so of one of these names, and not of the replacement that it goes on to offer."""
    subject, *rest = REMOVED.split(text, 1)
    return bool(rest) and any(name in re.findall(r"\w+", subject) for name in names)


def names_used_in(error: Failure, script: str) -> list[str]:
    """The functions, arguments and imports of the failing line, without their modules."""
    tree = parse(script)
    nodes = (
        [one for one in ast.walk(tree) if getattr(one, "lineno", 0) in error.stack[-1:]]
        if tree
        else []
    )
    owners = {id(one.value) for one in nodes if isinstance(one, ast.Attribute)}
    nodes = [one for one in nodes if id(one) not in owners]
    names = [one.attr for one in nodes if isinstance(one, ast.Attribute)]
    names += [one.arg for one in nodes if isinstance(one, ast.keyword) and one.arg]
    names += [one.name for one in nodes if isinstance(one, ast.alias)]
    return names + [one.id for one in nodes if isinstance(one, ast.Name)]


def with_replacement(script: str, error: Failure, message: str) -> Iterator[tuple[str, str, str]]:
    """The old name, the new one, and the script that uses it in each place."""
    tree = parse(script)
    if tree is None:
        return
    origins = import_origins(tree)
    failing = [
        call.func
        for call in calls(tree)
        if {*range(call.lineno, end_of(call)[0] + 1)} & {*error.stack[-1:]}
    ]
    said = f"{message} {error.summary} {error.origin.name if error.origin else ''}"
    blamed = [
        one
        for one in failing
        if re.search(rf"\b{re.escape(dotted(one).rpartition('.')[2] or '?')}\b", said)
    ]
    for new in dict.fromkeys(REPLACEMENT.findall(message)):
        for old in dict.fromkeys(full_name(one, origins) for one in blamed):
            uses = [call.func for call in calls(tree) if full_name(call.func, origins) == old]
            edits = list(filter(None, (_edit(one, old, new) for one in uses)))
            changed = apply_edits(script, edits)
            if old != new and changed != script:
                yield (
                    old,
                    new,
                    changed
                    if "torch" in origins or "import torch\n" in script
                    else f"import torch; {changed}",
                )


def _edit(function: ast.expr, old: str, new: str) -> Edit | None:
    if old.startswith("torch.") and "." in new:
        return replace_node(function, new if new.startswith("torch.") else f"torch.{new}")
    if isinstance(function, ast.Attribute):
        owner = ast.unparse(function.value)
        if new.startswith("torch.") and not new.startswith("torch.Tensor."):
            return replace_node(
                function, f"(lambda *args, **kwargs: {new}({owner}, *args, **kwargs))"
            )
        return replace_node(function, f"{owner}.{new.rpartition('.')[2]}")
    return None
