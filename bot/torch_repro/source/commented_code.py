"""Finds code that is commented out, which the failure may need."""

import ast
import re
from collections.abc import Iterator
from itertools import groupby

from torch_repro.source.syntax import dotted, loaded_names, parse
from torch_repro.source.traits import comments

# Each costs a parse of the script.
MOST_TRIED = 40

_COMMENT = re.compile(r"^(\s*)# ?")
_CODE = re.compile(
    r"\s*(?:@[\w.]+|return \S|[\w.,\[\]: ]+?(?<![=!<>])[-+*/|]?=(?!=)"
    r"|(?:await )?[\w.]+\(|(?:with|for|if) .*:)"
)


def commented_code(script: str) -> Iterator[range]:
    """The numbers of each stretch of lines that is code once its `#` is taken away."""
    tree, lines = parse(script), script.split("\n")
    alone = [at for at in comments(script) if lines[at - 1].lstrip().startswith("#")]
    starts = [at for at in alone if _CODE.match(_COMMENT.sub("", lines[at - 1]))][:MOST_TRIED]
    done = 0
    for start in starts if tree else ():
        following = next(groupby(range(start, start + 12), lambda at: at in alone))[1]
        stretches = (range(start, end + 1) for end in following if start > done)
        whole = (one for one in stretches if parse(_restored(script, one)))
        if (found := next(whole, None)) and not _is_output(lines[start - 1], script):
            done = found[-1]
            yield found


def _restored(script: str, stretch: range) -> str:
    lines = enumerate(script.split("\n"), 1)
    return "\n".join(_COMMENT.sub(r"\1", line) if at in stretch else line for at, line in lines)


def _is_output(line: str, script: str) -> bool:
    """`tensor([1])` and `torch.Size([1])` look like calls."""
    found, tree = parse(_COMMENT.sub("", line).strip()), parse(script)
    call = getattr(found.body[0], "value", None) if found and found.body else None
    if not (tree and found and isinstance(found.body[0], ast.Expr) and isinstance(call, ast.Call)):
        return False
    known = loaded_names(tree) | {getattr(one, "name", "") for one in tree.body} | {"print"}
    return dotted(call.func) == "torch.Size" or not loaded_names(call) & known
