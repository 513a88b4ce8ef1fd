"""Makes a Repro of each script in a report, and ranks them."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from torch_repro.model.claim import QuietSymptom, QuotedError
from torch_repro.model.reading import Repro
from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.claims import ReportText, claim_of
from torch_repro.reading.repair.imports import imported_modules
from torch_repro.reading.repair.repairs import Setting, repair
from torch_repro.reading.scripts.commands import Launch, launch_of
from torch_repro.reading.scripts.drafts import Draft, drafts_of
from torch_repro.reading.scripts.packages import builds_on_torch
from torch_repro.reading.text.blocks import code_block
from torch_repro.reading.text.posts import Post, blocks_of, inline_blocks
from torch_repro.source.logs import normalise
from torch_repro.source.syntax import Definition, parse
from torch_repro.source.traits import comments

# The judge runs only the first few.
MAX_CANDIDATES = 8

_IMPORTS_TORCH = re.compile(r"^[ \t]*+(?:import|from) .{0,80}torch", re.M)
_GENERATED = re.compile(
    r"async_compile|^[ \t]*+def forward\(self, (?:L_|arg0_1|primals_1|s\d)", re.M
)
_RUNS_A_STRING = re.compile(r"\bsubprocess\.\w+\(|\bexec\(|\bos\.system\(")
_SOURCE_PATH = re.compile(r"\btorch/[\w/]{1,200}\.py")


@dataclass(frozen=True, eq=False)
class FoundRepro:
    draft: Draft
    repro: Repro

    @property
    def introduction(self) -> str:
        return phrases.last_sentence(self.draft.block.lead)

    @cached_property
    def remarks(self) -> str:
        return "\n".join(comments(self.draft.block.text).values())

    @property
    def is_fragment(self) -> bool:
        obstacle = self.repro.obstacle
        return obstacle is not None and obstacle.kind in ("undefined_name", "syntax")

    @property
    def is_announced(self) -> bool:
        said = self.introduction
        return phrases.announces_repro(said) or phrases.says_it_misbehaves(said)

    @property
    def is_demonstration(self) -> bool:
        """It shows the right behaviour, even if that is an error."""
        return phrases.is_intended(self.introduction)

    @property
    def is_control(self) -> bool:
        """It is shown as the variant that works, or as the way round."""
        said = self.introduction
        after = phrases.first_sentence(self.draft.block.trail)
        if self.is_demonstration or phrases.calls_output_right(after):
            return True
        if phrases.says_it_misbehaves(self.remarks) or self.is_announced:
            return False
        first_line = self.draft.block.text.partition("\n")[0]
        labels = [said, self.draft.block.heading, first_line if first_line.startswith("#") else ""]
        return any(phrases.says_it_works(text) or phrases.offers_remedy(text) for text in labels)


def is_reproducer(candidate: FoundRepro, complains: bool, extra: Collection[str] = ()) -> bool:
    """False for illustrations, quoted source and generated code."""
    draft, repro = candidate.draft, candidate.repro
    imports_torch = bool(_IMPORTS_TORCH.search(draft.code)) or any(
        module.partition(".")[0] in extra for module in _modules(draft.code)
    )
    tree = parse(repro.script)
    if tree is None:
        return imports_torch and complains
    if not any(isinstance(node, ast.Call | Definition) for node in ast.walk(tree)):
        # Imports and settings alone are a reproducer only where there is nothing else.
        return complains and imports_torch and len(draft.post.texts("code")) == 1
    modules = [
        module for text in (repro.script, *repro.files.values()) for module in _modules(text)
    ]
    foreign = repro.obstacle is not None and repro.obstacle.kind == "package"
    in_a_string = imports_torch and _RUNS_A_STRING.search(draft.code)
    if not (any(builds_on_torch(module, extra) for module in modules) or foreign or in_a_string):
        return False
    if imports_torch and not _GENERATED.search(draft.code):
        return complains or not candidate.is_fragment
    if candidate.is_fragment:
        is_source = _SOURCE_PATH.search(draft.block.lead) or "self" in draft.code
        return (
            complains and not is_source and draft.post.origin == "body" and repro.traits.exercises
        )
    return repro.traits.exercises or (complains and _is_compiled_definition(tree))


def _modules(code: str) -> list[str]:
    tree = parse(code)
    return list(imported_modules(tree)) if tree else []


def _is_compiled_definition(tree: ast.Module) -> bool:
    return any(isinstance(node, Definition) and node.decorator_list for node in tree.body)


def rank(candidates: list[FoundRepro], errors: tuple[QuotedError, ...]) -> list[FoundRepro]:
    blamed = {line for error in errors for line in error.user_lines}
    distinct: dict[str, FoundRepro] = {}
    for candidate in sorted(candidates, key=lambda candidate: _order(candidate, blamed)):
        distinct.setdefault(candidate.repro.script, candidate)
    ranked = list(distinct.values())
    modules = {text.strip() for candidate in ranked for text in candidate.draft.files.values()}
    ranked = [candidate for candidate in ranked if candidate.draft.code.strip() not in modules]
    serious = [candidate for candidate in ranked if _is_serious(candidate)]
    if any(candidate.repro.obstacle is None for candidate in serious):
        controls = [
            c for c in ranked if c.is_control and c.repro.traits.exercises and not c.repro.obstacle
        ]
        return (serious + controls)[:MAX_CANDIDATES]
    # Run alone, a lesser script would pass, and be taken for the one that cannot run.
    lesser = [candidate for candidate in ranked if not candidate.is_control]
    own = [candidate for candidate in ranked if candidate.draft.post.origin == "body"]
    return (serious or lesser or own)[:MAX_CANDIDATES]


def _is_serious(candidate: FoundRepro) -> bool:
    return (
        not candidate.is_control and candidate.repro.traits.exercises and not candidate.is_fragment
    )


def _order(candidate: FoundRepro, blamed: set[str]) -> tuple[bool, bool, int]:
    draft, repro = candidate.draft, candidate.repro
    lines = {line.strip() for line in draft.code.split("\n")}
    said = f"{draft.block.heading}\n{draft.block.lead[-150:]}"
    score = (
        {"body": 4, "gist": 3, "reply": 0}[draft.post.origin]
        + 2 * bool(blamed & lines)
        + 2 * phrases.announces_repro(said)
        + 2 * phrases.says_it_misbehaves(f"{candidate.introduction}\n{candidate.remarks}")
        + phrases.says_it_raises(phrases.first_sentence(draft.block.trail))
        + 2 * bool(_IMPORTS_TORCH.search(draft.code))
        # The whole of a script before its first part.
        + (draft.parts > 1)
        - phrases.says_it_works(phrases.first_sentence(draft.block.trail))
        + repro.traits.compiles
        - bool(repro.packages)
        - repro.devices.moved_to_cpu
    )
    return repro.obstacle is not None, candidate.is_fragment, -score


def candidates_of(posts: list[Post], told: ReportText, setting: Setting) -> list[FoundRepro]:
    """One for each code block, in order."""
    drafts = drafts_of(posts, setting.extra_packages)
    keep_logs = "TORCH_LOGS" in told.title or "logging" in told.title.lower()
    usual = launch_of(told.body, keep_logs=keep_logs)
    owners = {id(draft.post): draft.post for draft in drafts}
    launches = {key: launch_of(post, keep_logs=keep_logs) for key, post in owners.items()}
    candidates = []
    for draft in drafts:
        own = launches[id(draft.post)]
        launch = own if own != Launch() or draft.post.origin == "reply" else usual
        candidates.append(FoundRepro(draft, repair(draft, launch, setting)))
    return candidates


def given_candidate(code: str, told: ReportText, setting: Setting) -> list[FoundRepro]:
    """A script that a maintainer supplies, with or without a fence or prompts."""
    blocks = [code_block(normalise(code))]
    if parse(blocks[0].text) is None and ("```" in code or ">>>" in code):
        blocks = [block for block in blocks_of(code) if block.kind == "code"] or blocks
    return candidates_of([Post("body", blocks)], told, setting)[-1:] if code.strip() else []


def reproducers_of(posts: list[Post], told: ReportText, setting: Setting) -> list[FoundRepro]:
    found = candidates_of(posts, told, setting)
    claim = claim_of(told, "", raises=False)
    if not found and (claim.errors or claim.crash_signal) and not told.is_request:
        prose = [block for block in told.body.blocks if block.kind == "prose"]
        inline = Post("body", [block for text in prose for block in inline_blocks(text)])
        found = [c for c in candidates_of([inline], told, setting) if not c.is_fragment]
    if told.is_request:
        # Its code is a wish, unless it is complete and shows what goes wrong today.
        found = [c for c in found if not c.is_fragment and c.repro.traits.exercises]
        if not claim.errors:
            found = [c for c in found if claim.graph_break and c.repro.traits.compiles]
    complains = (
        phrases.is_bug_form("\n".join(told.body.texts("prose")))
        or claim.quiet != QuietSymptom.OTHER
        or phrases.says_it_misbehaves(told.words)
    )
    return rank(
        [c for c in found if is_reproducer(c, complains, setting.extra_packages)], told.errors
    )
