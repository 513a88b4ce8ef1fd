"""Finds signs that the failure needs more than running the script as it stands, on this machine.

They only withhold "not reproduced". A failure that shows counts whatever they say.
"""

import platform
import re
from collections.abc import Iterator

from torch_repro.model.claim import Claim
from torch_repro.model.reading import Repro
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.quotations import quotations_of
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command
from torch_repro.source.commented_code import has_commented_code

_SPAN = re.compile(r"`([^`\n]{1,200})`")
_NAME = re.compile(r"(?<![\w.+-])[A-Za-z_][\w.:]*\w")
_SETTING = re.compile(r"(?<![\w=!<>])([A-Za-z_]\w*) ?= ?([\w.-]+)")
_ALTERS = re.compile(
    r"\bun-?comment|\bcomment(?:ing|ed)? (?:\w+ ){0,2}out\b|\btwice\b|\bsecond (?:time|run)\b"
    r"|\b(?:if|when|after|once) (?:(?:I|you|we) )?"
    r"(?:chang|replac|switch|remov|toggl|sett?)(?:e|ing)?\b",
    re.I,
)
_OTHER_DEVICE = re.compile(r"""["'](mps|xpu|hpu|npu|xla)(?::\d)?["']""")
_PROCESSOR = re.compile(r"\b(x86_64|aarch64|arm64|ppc64le|s390x|riscv64)\b")


def unmet_condition(repro: Repro, claim: Claim, body: Post) -> str | None:
    """As a sentence for the comment."""
    return next(_signs(repro, claim, body), None)


def _signs(repro: Repro, claim: Claim, body: Post) -> Iterator[str]:
    code = "\n".join((repro.script, *repro.files.values(), *map("=".join, repro.env.items())))
    words = set(re.findall(r"\w+", code))
    if device := _OTHER_DEVICE.search(repro.script):
        yield f"The script would use {device[1]} where there is one, and here there is none."
    named = _PROCESSOR.search("\n".join(body.texts("prose", "quote")))
    if named and named[1].replace("arm64", "aarch64") != platform.machine():
        yield f"The report is from {named[1]}, and this is another kind of processor."
    quoted = [line for error in claim.errors[:1] for line in error.user_lines]
    if quoted and not any(set(re.findall(r"\w+", line)) - {"cuda"} <= words for line in quoted):
        yield "The quoted traceback comes from other code than this script."
    if has_commented_code(repro.script):
        yield "The script has code that is commented out, which the failure may need."
    sentences = re.split(r"[.!?]\s|\n", "\n".join(body.texts("prose")))
    for sentence in filter(_may_lead_to_failure, sentences):
        settings = (one for span in _SPAN.findall(sentence) for one in _SETTING.findall(span))
        if _ALTERS.search(sentence) or any(
            not _is_set(name, value, code) for name, value in settings
        ):
            yield "The report speaks of a change or a further step that the script does not make."
    for quote in quotations_of(body):
        is_the_error = any(one.message[:40] in quote.text for one in claim.errors[:1])
        spans = (one for one in _SPAN.findall(quote.said) if shell_command(one) is None)
        names = (one.rpartition(".")[2] for span in spans for one in _NAME.findall(span))
        if is_the_error and any(one not in words and one not in quote.text for one in names):
            yield "The report ties its error to code that the script does not have."


def _may_lead_to_failure(sentence: str) -> bool:
    return not (phrases.says_it_works(sentence) or phrases.offers_remedy(sentence))


def _is_set(name: str, value: str, code: str) -> bool:
    """A value that the script passes by position or through a dictionary counts too."""
    own = re.findall(rf"\b{name}\b\W{{1,6}}([\w.-]+)", code)
    return value in own if own else not name.isupper() and value in code


def impossible_request(claim: Claim) -> str | None:
    """Running out of memory is otherwise a matter of the card's size, and of what else it held."""
    sizes = r"(Tried to allocate (\d+\.?\d*) GiB).*?(\d+\.?\d*) GiB"
    found = (re.search(sizes, error.message, re.DOTALL) for error in claim.errors)
    return next((one[1] for one in found if one and float(one[2]) > float(one[3])), None)
