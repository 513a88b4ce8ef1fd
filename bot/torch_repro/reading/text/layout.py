"""One post as a sequence of blocks, each with the words around it."""

import re
from dataclasses import replace

from torch_repro.code.characters import normalise, straighten_quotes, with_plain_line_ends
from torch_repro.reading.claim.phrases import last_sentence
from torch_repro.reading.text.blocks import (
    Block,
    code_block,
    is_script,
    noting_changed_strings,
    script_block,
)
from torch_repro.reading.text.fenced_code import fenced_blocks
from torch_repro.reading.text.fences import stretches
from torch_repro.reading.text.prompts import python_c_programs
from torch_repro.reading.text.unfenced_code import loose_blocks

# The last sentence or two before a block say what it is.
LEAD_LENGTH = 300

_HEADING = re.compile(r"^(?:#{1,6} ++(.{1,100})|\*\*([^*\n]{1,60})\*\*:? *+)$", re.M)
# The form's own words would otherwise count as the reporter's.
FORM_TEXT = re.compile(
    r"^#{1,4} .{0,3}(?:Error (?:logs|messages)|Describe the bug).*|^cc @.*|_No response_|https?://\S+",
    re.M,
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
