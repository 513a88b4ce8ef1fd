"""Renders the comment for a Finding."""

import re
from pathlib import Path

from torch_repro.comment import sections
from torch_repro.comment.commands import pip_command, rerun_command
from torch_repro.comment.commits import culprits_of
from torch_repro.comment.headline import headline_of
from torch_repro.comment.libraries import library_part
from torch_repro.comment.templates import fill
from torch_repro.finding import Finding
from torch_repro.privacy import for_publishing, public_path
from torch_repro.subject import as_told, subject_runs


def render(finding: Finding, templates: Path | None = None) -> str:
    """Markdown that fits a GitHub comment. Files in `templates` replace the bundled ones."""
    stored = _without_given_paths(for_publishing(finding))
    finding = as_told(stored)
    headline = headline_of(finding)
    runs = zip(finding.runs, subject_runs(stored), strict=True)
    failing = next(
        (run for told, (_, run) in runs if headline.spans and told is headline.witness), None
    )
    return fill(
        "comment",
        templates,
        finding=finding,
        story=headline,
        culprits=culprits_of(stored),
        changes=sections.changes(finding),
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
        run.model_copy(update={"path": public_path(re.sub(r"(?<=.)/bin/[^/]+$", "", run.path))})
        for run in finding.local_runs
    )
    return finding.changed(
        source=public_path(finding.source),
        config_file=config and public_path(config),
        commits=finding.commits.model_copy(update={"history": history and public_path(history)}),
        local_runs=tuple(local_runs),
    )
