"""Finds code that is commented out, and restores it where it is the variant that fails."""

import ast
import re
from collections.abc import Iterator
from itertools import groupby

from torch_repro.reading.claim.accused import accuses
from torch_repro.source.syntax import dotted, loaded_names, parse
from torch_repro.source.traits import comments

# Each costs a parse of the script.
MOST_TRIED = 40

_COMMENT = re.compile(r"^(\s*)# ?")
_CODE = re.compile(
    r"\s*(?:@[\w.]+|return \S|[\w.,\[\]: ]+?(?<![=!<>])[-+*/|]?=(?!=)"
    r"|(?:await )?[\w.]+\(|(?:with|for|if) .*:)"
)
_UNCOMMENT = re.compile(r"\bun-?comment", re.IGNORECASE)
_TO_CURE = re.compile(r"\b(?:fix|work|avoid|pass|go(?:es)? away)", re.IGNORECASE)


def restore_failing_code(script: str) -> tuple[str, list[str]]:
    """Only where no line that runs is accused, since that is then the variant that works."""
    remarks, stretches = comments(script), list(commented_code(script))
    accused = [one for one in stretches if _is_accused(one, script, remarks)]
    theirs = {line for one in stretches for line in range(one.start - 1, one.stop)}
    if not accused or any(accuses(text) for line, text in remarks.items() if line not in theirs):
        return script, []
    return _restored(script, accused[0]), [
        f"uncommented line {accused[0].start}, which is said to fail"
    ]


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


def _is_accused(stretch: range, script: str, remarks: dict[int, str]) -> bool:
    """By a comment beside it, or by the one just above."""
    own = comments(_restored(script, stretch))
    is_alone = script.split("\n")[stretch.start - 2].lstrip().startswith("#")
    above = remarks.get(stretch.start - 1, "") if is_alone else ""
    texts = [*(own.get(line, "") for line in stretch), "" if _CODE.match(above) else above]
    return any(
        (accuses(text) or _UNCOMMENT.search(text))
        and not (_TO_CURE.search(text) and not accuses(text))
        for text in texts
    )
