"""How likely each commit is before it is run, and why."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from torch_repro.builds.git import Change
from torch_repro.source.messages import PHRASE_WORDS

# A function, as its file's path and its name.
Function = tuple[str, str]

DEFINED = re.compile(r"^(?:@@.*?@@|[+-])\s*(?:async )?def (\w+)", re.MULTILINE)
# A line of C++ that starts a definition, and the header of a hunk inside one.
DEFINES = re.compile(r"(?:@@.*?@@ |[+-])?(?=[A-Za-z_])(?:TORCH_\w+_FUNC2?\()?[^(]*?(\w+)\)? ?\(")
WORD = re.compile(r"[A-Za-z_]\w{2,}")
# Words that are in more of the titles than this say nothing about one of them.
RARE_SHARE = 0.005
# Each kind of clue has its own share of the odds, so a wrong one costs a run or two and no more.
SHARES = {
    "thread": 0.6, "message": 0.3, "traceback": 0.15, "words": 0.3, "ran": 0.3, "file": 0.06,
    "any": 0.01,
}  # fmt: skip
# What is taken back inside the range is seldom the cause.
UNDONE = 0.05
# Of a function that runs whatever is compiled, and of one that ran only without the failure.
EVERYDAY, ONLY_WITHOUT = 0.05, 0.5


@dataclass(frozen=True)
class Clues:
    script: str = ""
    error: str = ""
    # Parts of the error's text that stand in the source, and the files that hold them.
    phrases: Collection[str] = ()
    raising_files: Collection[str] = ()
    traceback: Collection[Function] = ()
    # Each with how much it says of this script, from 0 to 1.
    ran: Mapping[Function, float] = field(default_factory=dict)
    imported: Collection[str] = ()
    named_pulls: Collection[int] = ()
    # The changed lines of the files above, by commit and path.
    patches: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Odds:
    weight: float
    # None where nothing speaks for the commit that would be worth a maintainer's time.
    reason: str | None = None


def best_lines(phrases: Sequence[str], lines: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    """The phrases by path, for the lines that hold the most of them."""
    held = [(path, [one for one in phrases if one in line]) for path, line in lines]
    most = max((len(found) for _, found in held), default=0)
    best = {path: found for path, found in held if len(found) == most}
    # So common a wording says nothing.
    return best if len(best) <= PHRASE_WORDS else {}


def weighed_calls(
    bad: Collection[Function], good: Collection[Function], everyday: Collection[Function]
) -> dict[Function, float]:
    weights = dict.fromkeys(good, ONLY_WITHOUT) | dict.fromkeys(bad, 1.0)
    return {one: EVERYDAY if one in everyday else weight for one, weight in weights.items()}


def native_calls(
    sources: Mapping[str, bytes], own: Collection[str], everyday: Collection[str]
) -> dict[Function, float]:
    """From the names of the functions and files that ran. A blank name is for the whole file."""
    defined = {
        (path, found[1])
        for path, text in sources.items()
        for found in map(DEFINES.match, text.decode(errors="replace").split("\n"))
        if found and found[1] in own
    }
    files = {(path, ""): name for path in sources if (name := path.rpartition("/")[2]) in own}
    names = {one: one[1] for one in defined} | files
    # A name that many files share may have run in any of them.
    places = Counter(names.values())
    ran = {one: (EVERYDAY if name in everyday else 1) / places[name] for one, name in names.items()}
    return {one: weight for one, weight in ran.items() if weight >= EVERYDAY}


def odds_of(changes: Sequence[Change], clues: Clues) -> dict[str, Odds]:
    """By commit. The weights are relative."""
    touched = {change.sha: _functions(clues.patches.get(change.sha, {})) for change in changes}
    touches = Counter(function for functions in touched.values() for function in functions)
    titles = {change.sha: _words(change.title) for change in changes}
    wanted = _words(f"{clues.script} {clues.error}")
    in_lines = {
        change.sha: wanted & _words(" ".join(clues.patches.get(change.sha, {}).values()))
        for change in changes
    }
    in_paths = {change.sha: wanted & _words(" ".join(change.paths[:20])) for change in changes}
    rarity = [_rarities(found.values()) for found in (titles, in_lines, in_paths)]
    ran_files = {path for path, _ in clues.ran} | set(clues.raising_files)
    undone = {sha for change in changes for sha in change.reverts} & set(touched)

    def scores(change: Change) -> dict[str, float]:
        sha = change.sha
        # A sweeping change touches everything a little.
        narrow = 1 / math.sqrt(max(len(change.paths), len(touched[sha]), 4))
        ran = sum(clues.ran.get(one, 0) * touches[one] ** -0.5 for one in touched[sha]) ** 0.5
        raising = sum(1 / touches[one] for one in touched[sha] if one in clues.traceback)
        in_file = any(path in ran_files for path in change.paths)
        said = (titles[sha] & wanted, in_lines[sha], in_paths[sha])
        title, lines, paths = (
            sum(sorted((rare[word] for word in words), reverse=True)[:3])
            for rare, words in zip(rarity, said, strict=True)
        )
        near = max(min(ran, 1), 0.3 if in_file else 0.03)
        return {
            "thread": change.pull in clues.named_pulls,
            "message": _has_message(change, clues) * narrow,
            "traceback": raising * narrow,
            "words": math.expm1(0.5 * title + 0.25 * (lines + paths)) * near * narrow**2,
            # Most for a commit that changes nothing but what ran.
            "ran": ran**2 / (len(touched[sha]) + 1) * narrow,
            "file": (in_file + 0.2 * any(one in clues.imported for one in change.paths)) * narrow,
            "any": 1,
        }

    scored = {change.sha: scores(change) for change in changes}
    totals = {kind: sum(one[kind] for one in scored.values()) or 1 for kind in SHARES}
    odds = {}
    for change in changes:
        sha = change.sha
        weight = sum(share * scored[sha][kind] / totals[kind] for kind, share in SHARES.items())
        is_undone = sha in undone or not undone.isdisjoint(change.reverts)
        least = -math.log(max(RARE_SHARE, 1 / len(changes)))
        rare = sorted(word for word in titles[sha] & wanted if rarity[0][word] >= least)
        reason = None if sha in undone else _reason(change, clues, touched[sha], rare)
        odds[sha] = Odds(weight * (UNDONE if is_undone else 1), reason)
    return odds


def _reason(
    change: Change, clues: Clues, touched: Collection[Function], rare: Sequence[str]
) -> str | None:
    if change.pull in clues.named_pulls:
        return "it is named in the thread as the fix"
    if _has_message(change, clues):
        return "it changes a line with the error's text"
    if names := sorted(name for path, name in touched if (path, name) in clues.traceback):
        return f"it changes `{names[0]}`, which is in the traceback"
    # A word of the error's prose is weaker than a name that the script uses.
    used = _words(" ".join(re.findall(r"\.(\w+)", clues.script)))
    if named := [word for word in rare if word in used]:
        return f"its title names `{max(named, key=len)}`, which the script uses"
    return None


def _has_message(change: Change, clues: Clues) -> bool:
    patches = clues.patches.get(change.sha, {})
    texts = (patches.get(path, "") for path in clues.raising_files)
    return any(phrase in text for text in texts for phrase in clues.phrases)


def _functions(patches: Mapping[str, str]) -> set[Function]:
    def names(path: str, patch: str) -> Iterable[str]:
        native = (found[1] for found in map(DEFINES.match, patch.split("\n")) if found)
        return DEFINED.findall(patch) if path.endswith(".py") else ("", *native)

    return {(path, name) for path, patch in patches.items() for name in names(path, patch)}


def _words(text: str) -> set[str]:
    return {word.strip("_").lower() for word in set(WORD.findall(text))}


def _rarities(texts: Iterable[Collection[str]]) -> dict[str, float]:
    texts = list(texts)
    counts = Counter(word for words in texts for word in words)
    return {word: math.log(len(texts) / count) for word, count in counts.items()}
