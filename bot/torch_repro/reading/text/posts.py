"""A report as posts: its body, its replies and the files of its gists."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from torch_repro.code.characters import normalise, straighten_quotes
from torch_repro.code.logs import ENVIRONMENT_LINE, MAX_LINE, log_lines
from torch_repro.reading.text.blocks import Block, script_block
from torch_repro.reading.text.layout import FORM_TEXT, blocks_of
from torch_repro.report import Attachment, Report


@dataclass(frozen=True)
class Post:
    origin: Literal["body", "gist", "reply"]
    blocks: list[Block]
    url: str | None = None
    files: dict[str, str] = field(default_factory=dict)

    def texts(self, *kinds: str) -> list[str]:
        return [block.text for block in self.blocks if block.kind in kinds]

    @cached_property
    def words(self) -> str:
        """What the author wrote: the prose without logs, links and `collect_env`."""
        kept = []
        for text in self.texts("prose"):
            lines = text.split("\n")
            logged = log_lines(lines)
            in_environment = False
            for number, line in enumerate(lines):
                if ENVIRONMENT_LINE.match(line):
                    in_environment = not line.lstrip().startswith("[")
                elif line.startswith("#"):
                    in_environment = False
                if not in_environment and number not in logged:
                    kept.append(line[:MAX_LINE])
        return FORM_TEXT.sub("", "\n".join(kept))


def posts_of(report: Report) -> list[Post]:
    """The body comes first."""
    body = [script_block(report.body)] if report.is_script else blocks_of(report.body)
    gists: dict[str, list[Block]] = {}
    for file in report.attachments:
        # The files of one gist can import each other.
        gists.setdefault(file.url.partition("#")[0], []).extend(_file_blocks(file))
    return [
        Post("body", body, files=report.files),
        *(Post("gist", blocks, url) for url, blocks in gists.items()),
        *(Post("reply", blocks_of(reply.body), reply.url) for reply in report.replies),
    ]


def title_of(report: Report, body: Post) -> str:
    if report.title or not body.blocks or body.blocks[0].kind != "prose":
        return straighten_quotes(normalise(report.title))[:MAX_LINE]
    # A pasted thread starts with its title.
    line = body.blocks[0].text.strip().partition("\n")[0][:MAX_LINE]
    return "" if line.startswith("##") else line


def _file_blocks(file: Attachment) -> list[Block]:
    if file.name.endswith(".py"):
        return [script_block(file.text, file.name)]
    return blocks_of(file.text if file.name.endswith(".md") else f"`````\n{file.text}\n`````")
