"""A report as posts, and each post as blocks with the words around them."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from torch_repro.model.report import Attachment, Report
from torch_repro.reading.claim.phrases import last_sentence
from torch_repro.reading.text.blocks import (
    Block,
    code_block,
    is_script,
    loose_blocks,
    noting_changed_strings,
    script_block,
)
from torch_repro.reading.text.fenced_code import fenced_blocks
from torch_repro.reading.text.fences import stretches
from torch_repro.reading.text.prompts import python_c_programs
from torch_repro.source.logs import (
    ENVIRONMENT_LINE,
    MAX_LINE,
    log_lines,
    normalise,
    straighten_quotes,
    with_plain_line_ends,
)

# The last sentence or two before a block say what it is.
LEAD_LENGTH = 300

_HEADING = re.compile(r"^(?:#{1,6} ++(.{1,100})|\*\*([^*\n]{1,60})\*\*:? *+)$", re.M)
# The form's own words would otherwise count as the reporter's.
FORM_TEXT = re.compile(
    r"^#{1,4} .{0,3}(?:Error (?:logs|messages)|Describe the bug).*|^cc @.*|_No response_|https?://\S+",
    re.M,
)

_LINK = re.compile(
    r"(?<![\w.@/-])(?:https?://)?gist\.github(?:usercontent)?\.com/"
    r"(?:[\w-]{1,39}/)?([0-9a-f]{32}|[0-9a-f]{20})(?![\w-])",
    re.I | re.A,
)


def blocks_of(text: str) -> list[Block]:
    found: list[Block] = []
    written = with_plain_line_ends(text)
    for stretch in stretches(written):
        plain = normalise(stretch.text)
        if stretch.tag is None:
            found += [noting_changed_strings(block, written) for block in loose_blocks(plain)]
        elif plain != stretch.text and is_script(as_written := script_block(stretch.text)):
            found.append(as_written)
        else:
            blocks = fenced_blocks(plain, stretch.tag)
            found += [noting_changed_strings(block, stretch.text) for block in blocks]
        for program in python_c_programs(straighten_quotes(plain)):
            found.append(code_block(program, "took the code from python -c"))
    return _in_context([block for block in found if block.text.strip()])


def _in_context(found: list[Block]) -> list[Block]:
    found = [b if b.kind == "code" else replace(b, text=straighten_quotes(b.text)) for b in found]
    prose = ["", *(block.text if block.kind == "prose" else "" for block in found), ""]
    heading, placed = "", []
    for index, block in enumerate(found):
        before, after = prose[index], prose[index + 2].rstrip()
        if after.endswith(":") and [b.kind for b in found[index + 2 : index + 3]] == ["code"]:
            # It introduces the next script; "Also fails:" speaks of this one too.
            sentence = last_sentence(after)
            after = after if "also" in sentence.lower() else after.removesuffix(sentence)
        # What lies beyond a heading is about something else.
        section = max((match.start() for match in _HEADING.finditer(before)), default=0)
        lead = FORM_TEXT.sub("", before[section:]).strip()[-LEAD_LENGTH:]
        trail = FORM_TEXT.sub("", _HEADING.split(after, maxsplit=1)[0]).strip()[:LEAD_LENGTH]
        placed.append(replace(block, heading=heading, lead=lead, trail=trail))
        if block.kind == "prose" and (headings := _HEADING.findall(block.text)):
            heading = "".join(headings[-1])
    return placed


def inline_blocks(prose: Block) -> list[Block]:
    """Calls of torch in backticks, which can be all the code that a short report has."""
    spans = re.findall(r"`([^`\n]{1,500})`", prose.text)
    calls = (span for span in spans if re.search(r"\btorch\.[\w.]{1,80}\([^)]", span))
    return [code_block(span, "took the code from a sentence") for span in calls]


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


def posts_of(report: Report, *, by_anyone: bool = False) -> list[Post]:
    """The body comes first."""
    body = [script_block(report.body)] if report.is_script else blocks_of(report.body)
    gists: dict[str, list[Block]] = {}
    for file in report.attachments:
        # The files of one gist can import each other.
        gists.setdefault(file.url.partition("#")[0], []).extend(_file_blocks(file))
    return [
        Post("body", body, files=report.files),
        *(Post("gist", blocks, url) for url, blocks in gists.items()),
        *(
            Post("reply", blocks_of(reply.body), reply.url)
            for reply in report.replies
            if by_anyone or reply.is_authors
        ),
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


def gist_ids(report: Report) -> tuple[str, ...]:
    """Each linked gist once, those of the body first."""
    texts = [report.body, *(reply.body for reply in report.replies if reply.is_authors)]
    return tuple(dict.fromkeys(gist.lower() for text in texts for gist in _LINK.findall(text)))
