"""Suggests labels from what the runs showed, and from the files that the commit changed. Pure."""

from collections import Counter
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from torch_repro.model.config import LabelSuggestions, Sign
from torch_repro.model.finding import SAW_THE_FAILURE, Finding
from torch_repro.model.subject import headline_of, is_regression, searched_library
from torch_repro.util.files import environment_data

# A commit that touches more parts than this says little about any of the others.
MOST_FROM_PATHS = 2


def suggested_labels(finding: Finding, settings: LabelSuggestions) -> tuple[str, ...]:
    """A map that the config leaves out is PyTorch's for torch, and empty for a library."""
    is_by_chance = finding.numerics and finding.numerics.result == "random"
    if finding.verdict not in SAW_THE_FAILURE or headline_of(finding).intended or is_by_chance:
        return ()
    usual = {} if searched_library(finding) else environment_data("labels")
    by_sign = usual.get("results", {}) if settings.results is None else settings.results
    by_path = usual.get("paths", {}) if settings.paths is None else settings.paths
    from_runs = (by_sign[sign] for sign in _signs(finding) if sign in by_sign)
    return tuple(dict.fromkeys([*from_runs, *_from_paths(finding, by_path)]))


def _signs(finding: Finding) -> Iterator[Sign]:
    if finding.verdict == "reproduced" and is_regression(finding):
        yield "regression"
    if finding.symptom in ("crash", "hang", "wrong_output", "graph_break"):
        yield finding.symptom
    if finding.layer and finding.layer.name != "outside":
        yield finding.layer.name
    if any(one.verified and one.option == "static" for one in finding.workarounds):
        yield "dynamic_shapes"
    if finding.cuda_only:
        yield "cuda_only"


def _from_paths(finding: Finding, by_path: Mapping[str, str]) -> list[str]:
    """Only a commit that runs have proved counts. Of several patterns, the longest wins."""
    commits = (finding.commits.introduced, finding.commits.gone)
    paths = (path for one in commits if one and one.proof == "run" for path in one.paths)
    patterns = sorted(by_path, key=len, reverse=True)
    chosen = (next((one for one in patterns if _matches(one, path)), None) for path in paths)
    counts = Counter(by_path[pattern] for pattern in chosen if pattern is not None)
    return [label for label, _ in counts.most_common(MOST_FROM_PATHS)]


def _matches(pattern: str, path: str) -> bool:
    name = pattern.removeprefix("./").strip("/")
    return fnmatchcase(path, name) or fnmatchcase(path, f"{name}/*")
