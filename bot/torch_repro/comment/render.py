"""Renders the comment for a Finding."""

import re
import shlex
from pathlib import Path

from torch_repro.comment import sections
from torch_repro.comment.changes import answer_to, change_rows
from torch_repro.comment.commits import culprits_of, patch_name
from torch_repro.comment.libraries import library_part
from torch_repro.comment.templates import fill
from torch_repro.model.axis import CANDIDATE, is_candidate, is_nightly, numpy_for
from torch_repro.model.finding import Finding, Run
from torch_repro.model.library import is_checkout
from torch_repro.model.privacy import for_publishing, private_variables, public_path
from torch_repro.model.reading import SCRIPT_NAME
from torch_repro.model.subject import (
    for_display,
    headline_of,
    is_regression,
    searched_library,
    subject_runs,
)
from torch_repro.util.files import environment_data


def render(finding: Finding, templates: Path | None = None, *, on_github: bool = False) -> str:
    """Markdown that fits a GitHub comment. Files in `templates` replace the bundled ones."""
    stored = _without_given_paths(for_publishing(finding))
    finding = for_display(stored)
    headline = headline_of(finding)
    runs = zip(finding.runs, subject_runs(stored), strict=True)
    failing = next(
        (run for told, (_, run) in runs if headline.spans and told is headline.witness), None
    )
    return fill(
        "project" if finding.project else "comment",
        templates,
        finding=finding,
        on_github=on_github,
        story=headline,
        is_regression=is_regression(stored),
        is_torchs=bool(stored.introduced) and not searched_library(stored),
        culprits=culprits_of(stored),
        changes=sections.changes(finding),
        change_rows=change_rows(finding),
        patch_name=patch_name(stored),
        answer=answer_to(stored),
        rows=sections.rows(finding),
        comparisons=sections.comparisons(stored),
        libraries=sections.libraries(finding),
        part=library_part(stored),
        tracebacks=sections.tracebacks(finding),
        outputs=sections.outputs(finding),
        rerun_command=rerun_command(finding),
        pip_command=failing and pip_command(stored, failing),
    )


def _without_given_paths(finding: Finding) -> Finding:
    """A Finding keeps them for its owner. They mean nothing on a reader's machine."""
    history, config = finding.commits.history, finding.config_file
    local_runs = (
        run.but(path=public_path(re.sub(r"(?<=.)/bin/[^/]+$", "", run.path)))
        for run in finding.local_runs
    )
    return finding.changed(
        source=public_path(finding.source),
        config_file=config and public_path(config),
        commits=finding.commits.but(history=history and public_path(history)),
        local_runs=tuple(local_runs),
    )


def rerun_command(finding: Finding) -> str:
    """It names all that the first run was given, so that it gives the same result."""
    options = finding.options
    source, error = finding.source, options.error
    if options.code is not None or finding.from_agent:
        # The code is not in the report, so the script stands in for it and needs the claim.
        source = SCRIPT_NAME
        error = error or (finding.reported if finding.symptom == "exception" else None)
    elif source.startswith("-") and source != "-":
        source = f"./{source}"
    private = private_variables(options.env)
    kept_off_the_gpu = finding.moved_to_cpu and not options.allow_gpu
    flags = [
        ("--versions", ",".join(options.versions)),
        ("--package", options.package),
        ("--patch", options.patch),
        ("--good", options.good),
        ("--bad", options.bad),
        ("--failed-on", options.failed_on),
        ("--device", "cpu" if kept_off_the_gpu else options.device),
        ("--python", options.python),
        ("--error", error),
        *(
            ("--env", f"{name}={value}")
            for name, value in options.env.items()
            if name not in private
        ),
        ("--history", finding.commits.history),
        ("--sandbox", finding.sandbox),
        ("--config", finding.config_file),
        *(("--with-python", run.path) for run in finding.local_runs),
    ]
    words = [word for flag, value in flags if value for word in (flag, value)]
    switches = {"--no-bisect": not options.bisect, "--fresh": options.fresh}
    switches["--find-commit"] = options.find_commit
    switches["--fetch-models"] = options.fetch_models
    command = "minimize" if options.minimize else "run"
    line = shlex.join(["torch-repro", command, source, *words, *filter(switches.get, switches)])
    return line + "".join(f' --env {name}="${name}"' for name in private)


def pip_command(finding: Finding, run: Run) -> str:
    """What a person installs to have that build without the bot. Empty for a library's checkout."""
    if any(map(is_checkout, run.libraries.values())):
        return ""
    pins = {name: f"{name}=={version}" for name, version in run.libraries.items()}
    packages = (pins.get(name, name) for name in finding.packages)
    numpy = pins.get("numpy", numpy_for(run.torch))
    words = ["pip", "install", f"torch=={run.torch.partition(CANDIDATE)[0]}", numpy, *packages]
    if is_nightly(run.torch) or is_candidate(run.torch):
        index = environment_data("indexes")["nightlies"].replace("{variant}", "cpu")
        index = index.replace("nightly", "test") if is_candidate(run.torch) else index
        words += ["--pre", "--extra-index-url", index]
    return shlex.join(words)
