"""Renders the comment for a Finding."""

from pathlib import Path

from torch_repro.comment import sections
from torch_repro.comment.commands import pip_command, rerun_command
from torch_repro.comment.commits import culprits_of
from torch_repro.comment.headline import headline_of
from torch_repro.comment.templates import fill
from torch_repro.finding import Finding


def render(finding: Finding, templates: Path | None = None) -> str:
    """Markdown that fits a GitHub comment. Files in `templates` replace the bundled ones."""
    headline = headline_of(finding)
    failing = headline.witness if headline.spans else None
    return fill(
        "comment",
        templates,
        finding=finding,
        story=headline,
        culprits=culprits_of(finding),
        changes=sections.changes(finding),
        rows=sections.rows(finding),
        comparisons=sections.comparisons(finding),
        tracebacks=sections.tracebacks(finding),
        outputs=sections.outputs(finding),
        rerun_command=rerun_command(finding),
        pip_command=failing and pip_command(finding, failing),
    )
