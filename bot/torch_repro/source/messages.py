"""Whether two messages say the same, once all that varies between runs is set aside."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

# Of the quote's words, this share must recur in order. Lower lets different errors with the same
# boilerplate match; higher trips on one changed word.
SAME = 0.8
# Enough where the class and the failing line agree too.
ALIKE = 0.5
# The start of a message identifies it. The rest is hints, or a whole FX graph.
QUOTED_WORDS, OBSERVED_WORDS, LONGEST = 50, 400, 6000
# A first line this long stands for itself, even if prose got attached below it.
TELLING_WORDS = 8
# Shorter quotes would turn up inside many messages, so they must start one.
SHORT_WORDS = 4

WRAPPERS = re.compile(
    r"backend=\S+ raised:|\w+ raised (?=\w+:)|RuntimeError when making fake tensor call"
    # The call and its arguments, which a reporter may cut or wrap anywhere.
    r"|Dynamo failed to run FX node.{0,4000}?(?=\b\w+(?:Error|Exception)\()"
    r"|(?:Failed running|Dynamo failed to run FX node with fake tensors:)\s+call_\w+"
    r".{0,3000}?\*\*\{.{0,1000}?\}\):(?:\s+got (?=\w+\())?"
    r"|-- Process \d+ terminated with the following error:",
    re.DOTALL,
)
CLASS_PREFIX = re.compile(r"^(?:\w+\.)*(\w*(?:Error|Exception|Warning|Unsupported))(?::|\(|$)")
NOISE = re.compile(
    r"^\s*(?:Hint:|For more details about this graph break).*|Did you mean.*"
    r"|[<\[(](?:snip|truncated|omitted)\w*[>\])]"
    r"|\(Triggered internally at.*|Explanation:|\\n|\x1b\[\d*m",
    re.MULTILINE,
)
VARYING = (
    (re.compile(r"0x[0-9a-fA-F]+|please report a bug to PyTorch"), " "),
    (re.compile(r"(?<![\w.:/\\-])(?:[A-Z]:)?[\w.~-]*(?:[/\\][\w.~+-]+)+\.\w{1,3}\b"), " "),
    # Where the stack happened to run out.
    (re.compile(r"(?<=recursion depth exceeded) (?:while|in) .*"), " "),
    (re.compile(r"\b(?:cuda|cpu)(?::\d+)?\b", re.IGNORECASE), " device "),
    # These trackers name the thing that Dynamo could not handle. The others come and go.
    (re.compile(r"\b(?:Builtin|UserDefinedClass|Torch\w*|Skip\w+)Variable\b"), " "),
    (re.compile(r"\b\w+Variable(?:Tracker)?\b(?:\([^()]{0,200}\))?"), " tracker "),
    (re.compile(r"\b(?:[a-z]{1,3})?\d+(?:\.\d+)?(?:e[-+]?\d+)?\b"), " 0 "),
    (re.compile(r"(?<=[a-z])_\d+\b"), ""),
)
# Python's own messages in their older wording, and today's.
REWORDED_BY_PYTHON = (
    (
        r"(local|free) variable ('\w+') referenced before assignment",
        r"cannot access \1 variable \2 where it is not associated with a value",
    ),
    (r"(?:can't set attribute|property \S+ of \S+ object has no setter).*", "has no setter"),
    (r"Can't pickle local object", "Can't get local object"),
    (r"\(\) arg is an empty sequence", "() iterable argument is empty"),
    (r"(?:float |integer |complex |floor )*(?:division or )?(?:division|modulo) by", "division by"),
    (r"^[\w.<>]+\.(\w+\(\) (?:got|missing|takes) )", r"\1"),
)  # fmt: skip
NAME_IN_QUOTES = re.compile(r"""['"`]([A-Za-z_][\w.:]*)['"`]""")
CUT = re.compile(r"\.\.\.|\u2026")
WORD = re.compile(r"\w+")
PHRASE_WORDS, MOST_PHRASES = 4, 12


def unwrapped(message: str) -> tuple[str, tuple[str, ...]]:
    """The innermost message, and the classes that wrappers named on the way to it."""
    text = NOISE.sub(" ", WRAPPERS.sub(" ", message[:LONGEST])).strip()
    classes = []
    while prefix := CLASS_PREFIX.match(text):
        classes.append(prefix[1])
        text = text[prefix.end() :].strip()
    return text, tuple(classes)


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    for old, new in REWORDED_BY_PYTHON:
        text = re.sub(old, new, text)
    for pattern, replacement in VARYING:
        text = pattern.sub(replacement, text)
    return tuple(WORD.findall(text.lower()))


@lru_cache(maxsize=4096)
def start_of(message: str) -> tuple[str, ...]:
    """The words that identify it."""
    return words(unwrapped(message)[0])[:QUOTED_WORDS]


@lru_cache(maxsize=4096)
def likeness(quoted: str, observed: str) -> float:
    """The share of the quote that the observed message holds. A quote may be cut short."""
    quote, seen = unwrapped(quoted)[0], words(unwrapped(observed)[0])[:OBSERVED_WORDS]
    first_line = quote.partition("\n")[0]
    parts = [quote, first_line] if len(words(first_line)) >= TELLING_WORDS else [quote]
    return max(_share(part, seen) for part in parts)


def says_the_same(quoted: str, observed: str) -> bool:
    return likeness(quoted, observed) >= SAME


def _share(quote: str, seen: tuple[str, ...]) -> float:
    wanted = words(quote)[:QUOTED_WORDS]
    if len(wanted) < SHORT_WORDS:
        return float(bool(wanted) and seen[: len(wanted)] == wanted)
    blocks = SequenceMatcher(None, wanted, seen, autojunk=False).get_matching_blocks()
    # Between two cuts, even one word is a piece of the message.
    alone = {one[0] for one in map(words, CUT.split(quote)) if len(one) == 1}
    found = (one.size for one in blocks if one.size > 1 or alone & {*wanted[one.a : one.a + 1]})
    share = sum(found) / len(wanted)
    # "has no attribute 'a'" and "has no attribute 'b'" differ in just the word that matters.
    names = {word for name in NAME_IN_QUOTES.findall(quote) for word in words(name)}
    return share if names & set(wanted) <= set(seen) else min(share, ALIKE)


def phrases_of(error: str) -> list[str]:
    """Runs of plain words, since the source has placeholders where a message has values."""
    phrases = []
    for run in re.findall(r"[A-Za-z][A-Za-z_,'-]*(?: [A-Za-z][A-Za-z_,'-]*)+", error[:400]):
        words = run.split()
        starts = range(len(words) - PHRASE_WORDS + 1)
        phrases += [" ".join(words[at : at + PHRASE_WORDS]) for at in starts]
    return list(dict.fromkeys(phrases))[:MOST_PHRASES]
