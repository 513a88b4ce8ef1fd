"""A Case as commented YAML, which a person or a program can correct and run."""

import textwrap
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, ConfigDict, Field, StringConstraints

from torch_repro.model.claim import Claim
from torch_repro.model.options import VariableName
from torch_repro.model.reading import Reading, Reporter, Repro, Role
from torch_repro.model.report import Report
from torch_repro.reading.claim.errors import given_error
from torch_repro.reading.repair.imports import wanted_from_a_library
from torch_repro.reading.repair.repairs import Setting, may_fail_first, repair, replaceable
from torch_repro.reading.scripts.commands import MAX_PROCESSES, Launch
from torch_repro.reading.scripts.drafts import Draft
from torch_repro.reading.scripts.packages import optional_packages
from torch_repro.reading.stored import QUIET_WORDS, StoredClaim, StoredVersions
from torch_repro.reading.text.blocks import Block
from torch_repro.reading.text.posts import Post
from torch_repro.util.values import Value
from torch_repro.util.yaml_files import parse_yaml

RelativePath = Annotated[str, StringConstraints(pattern=r"^(\w[\w.-]*/)*\w[\w.-]*$")]

HEADER = "# What torch-repro read in a report. Correct it, and then: torch-repro run THIS_FILE\n"
HELP = {
    "created": "The day of the report. It decides the first build where `torch` is null.",
    "versions": "The reporter's environment. Null means that it is not known.",
    "torch": "The build that shows the failure, such as 2.4.1 or nightly.",
    "python": "Such as 3.12.",
    "os": "linux, macos or windows.",
    "device": "What the report is about: cuda, mps, xpu or rocm. Null is the CPU.",
    "cuda": "The CUDA version of the reporter's build, such as 12.1.",
    "packages": "Versions of other distributions, by name.",
    "optional_packages": "Packages that it does not import, but that change what torch does.",
    "bugs": "Each bug has one claim, and the scripts that may show it.",
    "claim": "What the reporter says goes wrong. The runs look for this.",
    "errors": "Exceptions, each with its `kind` (the class, or null) and its `message`.",
    "crash_signal": "SIGSEGV, SIGABRT, SIGFPE, SIGBUS or SIGILL.",
    "hangs": "The script never ends.",
    "intermittent": "The failure comes and goes, so each build gets more attempts.",
    "warnings": "The texts of the warnings that the report is about.",
    "graph_break": "The report is about a graph break.",
    "graph_break_reasons": "The reasons that Dynamo logged for it.",
    "graph_break_lines": "The lines of the script that the log blames.",
    "wrong_result": "The script runs, but its result is wrong.",
    "outputs": "What the script prints when the bug is there.",
    "expected_outputs": "What it should print.",
    "unobservable": (
        f"A complaint without a traceback: {', '.join(list(QUIET_WORDS.values())[:-1])}. "
        "Other words keep a clean exit from passing, and null lets it pass."
    ),
    "recompile_reasons": "The failed guards that Dynamo logged when it recompiled.",
    "regression": "An older version is said to be faster, or to need less memory.",
    "expected_errors": "Errors that are right, or raised on purpose. Ending in one is a pass.",
    "unlabelled_outputs": "Move each to `outputs` or to `expected_outputs`, so that it can decide.",
    "unlabelled_errors": "Move each to `errors` or to `expected_errors`, so that it can decide.",
    "eager_counts": "It is not about the compiler, so a failure counts even if eager mode has it.",
    "title": "A few words that name it.",
    "worked_on": "A version of torch on which it is said to have worked.",
    "worked_with": "Versions of libraries with which it is said to have worked, by name.",
    "blamed": "Libraries that the report names. The latest release of the first is run too.",
    "differs": "It is not all that the reporter ran, so its passing alone rules nothing out.",
    "unmet_condition": "What else the failure may need. With null, a pass can clear the report.",
    "accused": "The lines at which an error that is not quoted counts. Null finds them anew.",
    "scripts": "The likeliest first. Missing imports are added again when the case is run.",
    "files": "Modules that the script imports, by relative path.",
    "env": "Environment variables.",
    "processes": "For torchrun --nproc-per-node. Null runs plain Python.",
    "said_to_fail": "The script is known to raise, even if no error is quoted.",
    "complete": "False if code is missing from it, so that its passing proves nothing.",
    "repairs": "What was changed to get this script. The comment lists these.",
    "url": "The reply or gist that it came from.",
}


def _is_optional(package: str) -> str:
    if package not in optional_packages():
        raise ValueError(f"it must be one of {', '.join(optional_packages())}")
    return package


class CaseScript(Value):
    code: str
    files: dict[RelativePath, str] = Field(default_factory=dict)
    env: dict[VariableName, str] = Field(default_factory=dict)
    processes: int | None = Field(default=None, ge=1, le=MAX_PROCESSES)
    said_to_fail: bool = False
    complete: bool = True
    differs: bool = False
    unmet_condition: str | None = None
    accused: tuple[int, ...] | None = None
    optional_packages: tuple[Annotated[str, AfterValidator(_is_optional)], ...] = ()
    repairs: tuple[str, ...] = ()
    url: str | None = None

    model_config = ConfigDict(coerce_numbers_to_str=True)


class CaseBug(Value):
    claim: StoredClaim = StoredClaim()
    scripts: tuple[CaseScript, ...] = ()


class CaseFile(Value):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    title: str = ""
    created: date | None = None
    versions: StoredVersions = StoredVersions()
    bugs: tuple[CaseBug, ...] = Field(min_length=1)


def case_report(text: str, source: str) -> Report:
    """Mistakes show here, before any work."""
    case = parse_yaml(CaseFile, text, source)
    return Report(body=text, title=case.title, created=case.created, source=source, is_case=True)


def read_case(
    report: Report,
    gpu: bool,
    error: str | None,
    extra_packages: Mapping[str, str],
    exports: Mapping[str, str],
) -> Reading:
    """The scripts go through the same repairs and the same allow-list as a report's."""
    case = parse_yaml(CaseFile, report.body, report.source)
    claims, repros = [bug.claim.claim() for bug in case.bugs], []
    if error:
        claims[0] = Claim(errors=given_error(error), eager_counts=True)
    for at, (bug, claim) in enumerate(zip(case.bugs, claims, strict=True)):
        setting = Setting(gpu, extra_packages, claim.errors, False, case.title, exports)
        own = [_repro(script, at, setting) for script in bug.scripts]
        apis = (replaceable(one, claim, case.title, case.versions.torch) for one in own)
        own = [one.but(replaceable=names) for one, names in zip(own, apis, strict=True)]
        repros += sorted(own, key=lambda repro: repro.obstacle is not None)
    return Reading(
        candidates=tuple(repros),
        claim=claims[0],
        further_claims=tuple(claims[1:]),
        reporter=Reporter(**dict(case.versions)),
        unknown_names=wanted_from_a_library(one.script for one in repros if extra_packages),
    )


def _repro(script: CaseScript, bug: int, setting: Setting) -> Repro:
    block = Block("code", script.code.rstrip("\n"))
    post = Post("body", [block], script.url)
    draft = Draft(block.text, post, block, script.repairs, script.files, 1, not script.complete)
    repro = repair(draft, Launch(script.env, script.processes), setting)
    role = Role(
        said_to_fail=script.said_to_fail,
        differs=script.differs or repro.role.differs,
        unmet_condition=script.unmet_condition,
        accused=repro.role.accused if script.accused is None else script.accused,
    )
    return repro.but(
        bug=bug,
        role=role,
        packages=tuple(sorted({*repro.packages, *script.optional_packages})),
        obstacle=None if setting.errors and may_fail_first(repro) else repro.obstacle,
    )


def case_text(report: Report, reading: Reading, *, is_brief: bool = False) -> str:
    """`reading` must be made for a GPU, so that CUDA scripts stand as written.

    A brief case has no comments, and no key that is at its default.
    """
    bugs = (
        CaseBug(
            claim=StoredClaim.of(claim),
            scripts=tuple(_script(r) for r in reading.candidates if r.bug == at),
        )
        for at, claim in enumerate(reading.claims)
    )
    case = CaseFile(
        title=report.title,
        created=report.created,
        versions=StoredVersions(**dict(reading.reporter)),
        bugs=tuple(bugs),
    )
    if is_brief:
        data = case.model_dump(mode="json", exclude_defaults=True)
        return str(yaml.dump(data, Dumper=_Dumper, **_STYLE))
    return HEADER + _commented(case)


def _script(repro: Repro) -> CaseScript:
    kept = repro.model_dump(include={"files", "env", "processes", "repairs", "url"})
    return CaseScript(
        code=repro.script,
        said_to_fail=repro.role.said_to_fail,
        complete=not repro.traits.cut_short,
        differs=repro.role.differs,
        unmet_condition=repro.role.unmet_condition,
        # Line numbers would not survive an edit, so they are written only for a whole script.
        accused=None if repro.role.accused else (),
        optional_packages=tuple(one for one in repro.packages if one in optional_packages()),
        **kept,
    )


def _commented(value: Value) -> str:
    data, parts = value.model_dump(mode="json"), []
    for (name, field), key in zip(value, data, strict=True):
        parts.append(f"# {HELP[name]}\n" if name in HELP else "")
        if isinstance(field, StoredVersions | StoredClaim):
            parts.append(f"{key}:\n{textwrap.indent(_commented(field), '  ')}")
        elif field and name in ("bugs", "scripts"):
            items = (textwrap.indent(_commented(item), "  ") for item in field)
            parts.append(f"{key}:\n" + "".join(f"-{item[1:]}" for item in items))
        else:
            parts.append(yaml.dump({key: data[key]}, Dumper=_Dumper, **_STYLE))
    return "".join(parts)


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block, which can be edited like a file."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A block that ends in blank lines would end the document, and indenting drops blanks.
        is_block = "\n" in data and not data.endswith("\n\n") and data.strip()
        style = "|" if is_block else '"' if not data.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
_STYLE: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 2**20}
