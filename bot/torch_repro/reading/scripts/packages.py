"""The allow-list: which imports can be installed, and as what."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torch_repro.model.config import Config
from torch_repro.model.finding import Obstacle
from torch_repro.model.reading import Repro
from torch_repro.reading.repair.imports import imported_modules
from torch_repro.source.names import reached_nodes
from torch_repro.source.syntax import Import, parse
from torch_repro.util.files import environment_data


@cache
def _data() -> Any:
    return environment_data("packages")


def is_always_there(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in _data()["always"] or top == "__main__"


def optional_packages() -> dict[str, list[str]]:
    return dict(_data()["optional"])


def allowed_distributions(extra: Mapping[str, str]) -> dict[str, str]:
    """By import name."""
    added = {module: distribution_of(requirement) for module, requirement in extra.items()}
    return {**_data()["allowed"], **_data()["allowed_on_torch"], **added}


@cache
def distribution_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def requirements_of(extra: Mapping[str, str]) -> dict[str, str]:
    """The config's entries that have extras or bounds, by distribution."""
    named = {text: Requirement(text) for text in extra.values()}
    return {
        distribution_of(text): text for text, one in named.items() if one.extras or one.specifier
    }


def import_names(distribution: str, extra: Mapping[str, str]) -> tuple[str, ...]:
    allowed = allowed_distributions(extra).items()
    return tuple(module for module, name in allowed if name == distribution)


def allowed_packages(config: Config, package: str | None = None) -> dict[str, str]:
    """What is added to the allow-list. The library imports under its name, unless it is listed."""
    package, extra = package or config.package, config.packages
    if package is None or package == "torch":
        return dict(extra)
    modules = import_names(package, extra) or (package.replace("-", "_"),)
    return {**dict.fromkeys(modules, package), **extra}


def library_modules(extra: Collection[str]) -> list[str]:
    """The import names of what builds on torch, and of what a maintainer has added."""
    return [*_data()["allowed_on_torch"], *extra]


def is_installable(module: str, extra: Mapping[str, str]) -> bool:
    return is_always_there(module) or module.partition(".")[0] in allowed_distributions(extra)


def has_own_tracker(distribution: str, extra: Mapping[str, str]) -> bool:
    """It builds on torch, or a maintainer has added it."""
    added = map(distribution_of, extra.values())
    return distribution in (*_data()["allowed_on_torch"].values(), *added)


def recorded_distributions(repro: Repro) -> set[str]:
    """All that the script imports besides torch, those that come with every build included."""
    trees = filter(None, map(parse, (repro.script, *repro.files.values())))
    tops = {module.partition(".")[0] for tree in trees for module in imported_modules(tree)}
    with_torch = tops.intersection((*_data()["always"], *_data()["with_gpu"])) - {"torch"}
    return {*repro.packages, *map(canonicalize_name, with_torch)}


def with_optional_packages(repro: Repro, report_text: str) -> list[Repro]:
    """The script as it is and with each package that affects it. One the report names leads."""
    variants = [repro]
    for package, names in optional_packages().items():
        if package not in repro.packages and any(name in repro.script for name in names):
            update = {
                "packages": tuple(sorted((*repro.packages, package))),
                "repairs": (
                    *repro.repairs,
                    f"installed {package}, which torch uses if it is there",
                ),
            }
            is_named = package in report_text.replace("_", "-")
            variants.insert(0 if is_named else len(variants), repro.model_copy(update=update))
    return variants


def builds_on_torch(module: str, extra: Collection[str] = ()) -> bool:
    """`extra` are the import names that a maintainer has added."""
    top = module.partition(".")[0]
    return "torch" in top.lower() or top in _data()["allowed_on_torch"] or top in extra


@dataclass(frozen=True)
class AllowList:
    extra: Mapping[str, str]
    gpu: bool
    # The report's own modules, as relative paths.
    files: Iterable[str] = ()

    def allows(self, module: str) -> bool:
        if module.partition(".")[0] in _data()["with_gpu"]:
            return self.gpu
        return is_always_there(module) or self._is_own(module) or bool(self._distribution(module))

    def distributions(self, trees: list[ast.Module]) -> tuple[str, ...]:
        found: set[str] = set()
        for tree in trees:
            for module, names in imported_modules(tree).items():
                if not self._is_own(module) and (distribution := self._distribution(module)):
                    found.add(distribution)
                full = [f"{module}.{name}." for name in ["", *names]]
                for prefix, needed in _data()["needed_by"].items():
                    if any(name.startswith(prefix + ".") for name in full):
                        found.update(needed)
        return tuple(sorted(found))

    def obstacle(self, trees: list[ast.Module]) -> Obstacle | None:
        """The first import that is sure to be reached, and to fail."""
        modules = [module for tree in trees for module in _sure(tree)]
        # A maintainer's library brings its dependencies, under names that only a run can tell.
        brings_more = any(module.partition(".")[0] in self.extra for module in modules)
        for module in modules:
            top = module.partition(".")[0] or module
            if top in _data()["with_gpu"] and not self.gpu:
                return Obstacle(kind="hardware", subject=f"a CUDA GPU, for {top}")
            if not self.allows(module) and not (brings_more and top.isidentifier()):
                return Obstacle(kind="package", subject=top)
        return None

    def _distribution(self, module: str) -> str | None:
        top = module.partition(".")[0]
        return None if is_always_there(top) else allowed_distributions(self.extra).get(top)

    def _is_own(self, module: str) -> bool:
        return module.replace(".", "/") + ".py" in self.files


def _sure(tree: ast.Module) -> Iterator[str]:
    """The modules whose import is sure to be reached, and is not allowed to fail."""
    tries = (node for node in ast.walk(tree) if isinstance(node, ast.Try) and node.handlers)
    optional = {id(statement) for node in tries for statement in node.body}
    for node in reached_nodes(tree, surely=True):
        if isinstance(node, Import) and id(node) not in optional:
            yield from imported_modules(node)
