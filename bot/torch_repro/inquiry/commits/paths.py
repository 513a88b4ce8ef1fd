"""Which files of PyTorch's repository can be laid over a wheel, and which need a build."""

import re

from torch_repro.change import Change

PACKAGES = ("torch", "functorch", "torchgen")
# Besides Python, Inductor keeps headers and templates that it reads as it runs.
OVERLAID = re.compile(
    r"(?:torch|functorch|torchgen)/(?!(?:csrc|lib|include|bin|share|test|docs|examples)/)"
    r"(?:.*\.py|_inductor/.*\.(?:h|cpp|jinja|j2|ld))"
)
NATIVE = re.compile(
    r"(?:aten|c10|caffe2|cmake|third_party|tools/autograd|(?:func)?torch/csrc|torch/headeronly)/"
    r"(?!(?:.*/)?(?:tests?|benchmarks?)/|.*(?:\.md|_test\.\w+)$).*|torch/\w+\.h"
)


def is_overlaid(path: str) -> bool:
    return bool(OVERLAID.fullmatch(path)) and ".." not in path.split("/")


def overlaid_paths(change: Change) -> tuple[str, ...]:
    return tuple(filter(is_overlaid, change.paths))


def native_paths(change: Change) -> tuple[str, ...]:
    return tuple(filter(NATIVE.fullmatch, change.paths))
