"""Lists the commits between torch 2.0.0 and 2.1.0 in a seeded order, to draw the cases from.

python -m benchmarks.commit_draw PYTORCH_GIT SEED compiler|eager|native|cpp|nightly
"""

import argparse
import random
import re
from pathlib import Path

from torch_repro.builds.git import Change, Git, GitHistory
from torch_repro.features.commits.runs import native_paths, overlaid_paths
from torch_repro.util.cancellation import Cancellation

# The commits that the two wheels were built from.
OLD, NEW = "c263bd43e8e8502d4726643bc6fd046f0130ac0e", "7bcf7da3a268b435777fe87c7794c382f444e86d"
# Where the 2.1 branch left main. The Python of the commits just before it fits the 2.1.0 wheel.
BRANCH_POINT, FITTING = "138e2895d08a6517c5718b2a0118c1b23ff4664c", 200
COMPILER = re.compile(r"torch/_(dynamo|inductor|functorch/(aot_autograd|partitioners))")
# These need a GPU, several processes or another package, or are no part of the product.
OUT_OF_REACH = re.compile(r"torch/(distributed|cuda|mps|onnx|testing|utils/(hipify|tensorboard))/")


def kind_of(change: Change) -> str | None:
    """A commit without a test seldom has an effect to show, and a revert only takes one back."""
    python = [path for path in overlaid_paths(change) if not OUT_OF_REACH.match(path)]
    if change.reverts or not any(path.startswith("test/") for path in change.paths):
        return None
    if native_paths(change):
        return None if python else "native"
    return None if not python else "compiler" if any(map(COMPILER.match, python)) else "eager"


def is_fix_in_cpp(change: Change) -> bool:
    native = native_paths(change)
    is_tested = any(path.startswith("test/") and path.endswith(".py") for path in change.paths)
    is_fix = not change.reverts and re.search(r"(?i)\bfix", change.message)
    return bool(is_fix and is_tested and native) and all(path.endswith(".cpp") for path in native)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("kind", choices=["compiler", "eager", "native", "cpp", "nightly"])
    args = parser.parse_args()
    changes = GitHistory(Git(args.history, Cancellation())).changes(OLD, NEW)
    undone = {sha for change in changes for sha in change.reverts}
    kinds = [args.kind]
    if args.kind == "nightly":
        end = [one.sha for one in changes].index(BRANCH_POINT)
        changes, kinds = changes[end - FITTING : end], ["compiler", "eager"]
    kept = [one for one in changes if one.sha not in undone]
    drawn = [
        one for one in kept if (is_fix_in_cpp(one) if args.kind == "cpp" else kind_of(one) in kinds)
    ]
    random.Random(args.seed).shuffle(drawn)
    for place, change in enumerate(drawn, start=1):
        print(place, change.sha[:10], change.pull, change.title)


if __name__ == "__main__":
    main()
