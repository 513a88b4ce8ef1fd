"""Whether a script does the same when it is forked from a process that has imported torch."""

import ast
import re
import sys
from functools import lru_cache

from torch_repro.source.syntax import parse

# Torch looks at it when it compiles. Most other variables are read on import.
READ_LATE = {"TORCHDYNAMO_DISABLE"}
NEEDS_NEW_PROCESS = re.compile(
    r"environ|putenv|sys\.(?:modules|path|meta_path)|importlib|__import__|\bgc\.|set_num_interop"
    r"|subprocess|multiprocessing|spawn|fork|system\(|popen|Pool|joblib|num_workers|distributed"
)


@lru_cache(maxsize=64)
def can_fork(source: str) -> bool:
    """Not if it starts processes, or if anything that it does comes before an import of torch."""
    tree = parse(source)
    body = [one for one in tree.body if not _is_inert(one)] if tree else []
    places = [at for at, one in enumerate(body) if "torch" in _imported_by(one)]
    is_first = all(_imported_by(one) for one in body[: max(places, default=0)])
    # A library that is loaded before torch may bring its own OpenMP.
    return is_first and not any(places[:1]) and not NEEDS_NEW_PROCESS.search(source)


def _is_inert(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    modules = _imported_by(statement)
    return is_text or bool(modules and modules <= {*sys.stdlib_module_names, "numpy"})


def _imported_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import):
        return {one.name.partition(".")[0] for one in statement.names}
    is_from = isinstance(statement, ast.ImportFrom) and statement.module
    return {is_from.partition(".")[0]} if is_from else set()
