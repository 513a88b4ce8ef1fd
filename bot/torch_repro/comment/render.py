"""The comment for a Finding."""

from pathlib import Path

from torch_repro.comment import sections
from torch_repro.comment.story import story
from torch_repro.comment.templates import fill
from torch_repro.finding import Finding


def render(finding: Finding, templates: Path | None = None) -> str:
    """Markdown that fits a GitHub comment. Files in `templates` replace the bundled ones."""
    return fill(
        "comment",
        templates,
        finding=finding,
        story=story(finding),
        changes=sections.changes(finding),
        rows=sections.rows(finding),
        comparisons=sections.comparisons(finding),
        tracebacks=sections.tracebacks(finding),
        outputs=sections.outputs(finding),
        rerun_command=sections.rerun_command(finding),
    )
