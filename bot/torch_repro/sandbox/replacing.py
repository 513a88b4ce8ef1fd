"""Runs a script again, with a replacement, for each removed API at which it stops."""

import re
from collections.abc import Callable

from torch_repro.code.messages import says_the_same
from torch_repro.code.replacements import replaced, replacements
from torch_repro.code.tracebacks import quoted_errors
from torch_repro.sandbox.model import Observation, Spec


def with_replacements(run: Callable[[Spec], Observation], spec: Spec) -> Observation:
    left = (
        [one for one in replacements() if one.name in spec.replaceable] if spec.replaceable else []
    )
    made: list[str] = []
    while True:
        seen = run(spec)
        errors = [
            error
            for error in _errors(seen)
            if not any(says_the_same(reported, error) for reported in spec.reported_errors)
        ]
        needed = next((one for one in left if re.search(one.error, "\n".join(errors))), None)
        if needed is None:
            return seen.model_copy(update={"replaced": tuple(made)})
        left.remove(needed)
        made.append(needed.name)
        files = {name: replaced(text, needed) for name, text in spec.files.items()}
        spec = spec.model_copy(update={"script": replaced(spec.script, needed), "files": files})


def _errors(seen: Observation) -> list[str]:
    """A test runner shows an error only in its output, where a warning may say the same."""
    links = [link for one in (*seen.caught, seen.uncaught) if one for link in one.chain]
    written = quoted_errors(f"{seen.stdout}\n{seen.stderr}") if seen.exit_code and not links else ()
    return [*(one.message for one in links), *(one.message for one in written)]
