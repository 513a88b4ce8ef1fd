"""Joins code blocks into whole scripts, and finds the files that they import."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from torch_repro.model.reading import SCRIPT_NAME
from torch_repro.reading.claim import phrases
from torch_repro.reading.repair.imports import imported_modules, known_imports
from torch_repro.reading.scripts.packages import is_installable
from torch_repro.reading.text.blocks import Block
from torch_repro.reading.text.posts import Post
from torch_repro.source.names import undefined_names
from torch_repro.source.syntax import (
    MAX_SCRIPT,
    Definition,
    Import,
    bound_name,
    full_name,
    global_names,
    import_origins,
    parse,
)

# Joining compares blocks in pairs; long threads have a few dozen.
MAX_BLOCKS = 60
# Each draft repeats the blocks that it builds on; this bounds their length taken together.
MAX_TOTAL = 2 * MAX_SCRIPT

_FILE_NAME = re.compile(r"(?<![\w/.-])(?:[\w-]+/){0,3}[\w-]+\.py\b")
_PATH = re.compile(r"(?<![\w-])(?:[\w-]{1,60}/){1,8}[\w-]{1,60}\.py\b")


@dataclass(frozen=True)
class Draft:
    code: str
    post: Post
    # The block that ends the script; its surroundings describe the whole.
    block: Block
    repairs: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    # How many blocks were joined, and whether the last line of one was cut short.
    parts: int = 1
    cut_short: bool = False


@dataclass(frozen=True, eq=False)
class _Part:
    post: Post
    block: Block
    tree: ast.Module
    defines: set[str]
    needs: set[str]


def drafts_of(posts: list[Post], extra: Mapping[str, str]) -> list[Draft]:
    """`extra` are the packages that a maintainer has added."""
    code = [(post, block) for post in posts for block in post.blocks if block.kind == "code"]
    if len(code) > MAX_BLOCKS:
        code = [(post, block) for post, block in code if "torch" in block.text][:MAX_BLOCKS]
    parts = [_part(post, block) for post, block in code]
    parts = [part for part in parts if not _is_a_librarys_file(part, extra)]
    drafts, total = [], 0
    for part in parts:
        if total <= MAX_TOTAL:
            drafts.append(_draft(part, parts, extra))
            total += sum(map(len, [drafts[-1].code, *drafts[-1].files.values()]))
    return drafts


def _part(post: Post, block: Block) -> _Part:
    tree = parse(block.text) or ast.Module([], [])
    return _Part(post, block, tree, global_names(tree), set(undefined_names(block.text)))


def _is_a_librarys_file(part: _Part, extra: Mapping[str, str]) -> bool:
    """It quotes a library's source, or proposes new source. Run, it could hide the bug."""
    folders = {name for path in _labelled_paths(part, _PATH) for name in path.split("/")[:-1]}
    return _only_defines(part) and not folders.isdisjoint(extra)


def _draft(part: _Part, parts: list[_Part], extra: Mapping[str, str]) -> Draft:
    chosen, imports = _providers(part, parts)
    last = max(
        (other for other in chosen if not _only_defines(other)), key=parts.index, default=part
    )
    ordered = sorted(chosen, key=lambda other: (other is last, parts.index(other)))
    repairs = [repair for other in ordered for repair in other.block.repairs]
    repairs += [f"joined {len(ordered)} code blocks"] if len(ordered) > 1 else []
    repairs += ["took imports from another block"] if imports else []
    code = "\n\n".join(filter(None, ["\n".join(imports), *(p.block.text for p in ordered)]))
    files = _files(ordered, [other for other in parts if other.post is part.post], extra)
    repairs += [f"saved a block as {name}" for name in files if name not in part.post.files]
    files |= part.post.files
    cut_short = any(other.block.cut_short for other in ordered)
    listed = tuple(dict.fromkeys(repairs))
    return Draft(code, part.post, part.block, listed, files, len(ordered), cut_short)


def _providers(part: _Part, parts: list[_Part]) -> tuple[list[_Part], list[str]]:
    """The part with those that define what it lacks, and import lines that do the same."""
    position = parts.index(part)
    earlier = [
        p for p in reversed(parts[:position]) if p.post is part.post or p.post.origin == "body"
    ]
    later = [
        p
        for p in parts[position + 1 :]
        if p.post is part.post and _only_defines(p) and not _is_proposed(p)
    ]
    chosen, imports = [part], []
    needs, size = set(part.needs), len(part.block.text)
    for other in earlier + later:
        borrowed = _imports_of(needs, other.tree)
        wanted = (needs & other.defines) - set(borrowed) - set(known_imports())
        if wanted or (needs and other.post is part.post and _is_step(other, needs)):
            size += len(other.block.text)
            if size > MAX_SCRIPT:
                break
            chosen.append(other)
            needs = (needs - other.defines) | other.needs
        else:
            imports += [
                line for name, line in borrowed.items() if line != known_imports().get(name)
            ]
            needs -= {name for name, line in borrowed.items() if line != known_imports().get(name)}
    return chosen, imports


def _is_proposed(part: _Part) -> bool:
    said = f"{part.block.heading}\n{phrases.last_sentence(part.block.lead)}"
    return phrases.proposes_fix(said)


def _is_step(part: _Part, needs: set[str]) -> bool:
    """A block between two parts that works on their objects, and is no example of its own."""
    said = phrases.last_sentence(part.block.lead)
    shared = (part.needs & needs) - set(known_imports())
    is_example = phrases.says_it_works(said) or phrases.says_it_misbehaves(said + part.block.trail)
    return bool(shared) and part.needs <= needs | set(known_imports()) and not is_example


def _imports_of(names: set[str], tree: ast.Module) -> dict[str, str]:
    lines = {}
    for node in tree.body:
        for alias in node.names if isinstance(node, Import) else ():
            if bound_name(alias) in names:
                module = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
                lines[bound_name(alias)] = f"{module}import {ast.unparse(alias)}"
    return lines


def _only_defines(part: _Part) -> bool:
    return all(isinstance(node, Definition | Import) for node in part.tree.body)


def _files(script: list[_Part], siblings: list[_Part], extra: Mapping[str, str]) -> dict[str, str]:
    files: dict[str, str] = {}
    importers = list(script)
    for importer in importers:
        for module, names in imported_modules(importer.tree).items():
            # What `import helper` needs of the file is what the script takes from `helper.`
            names = names or _attributes_of(module, importer.tree)
            path = module.lstrip(".").replace(".", "/") + ".py"
            if path in files or path == SCRIPT_NAME or is_installable(module, extra):
                continue
            others = (other for other in siblings if other not in importers)
            if file := next((other for other in others if _is_file(other, path, names)), None):
                files[path] = file.block.text + "\n"
                importers.append(file)
    return files


def _attributes_of(module: str, tree: ast.Module) -> set[str]:
    origins = import_origins(tree)
    used = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return {node.attr for node in used if full_name(node.value, origins) == module}


def _labelled_paths(part: _Part, pattern: re.Pattern[str]) -> list[str]:
    """The files that the nearest of its labels names."""
    first_line = part.block.text.partition("\n")[0][:200]
    labels = [part.block.name or "", first_line if first_line.startswith("#") else ""]
    labels += [phrases.last_sentence(part.block.lead)]
    return next((found for label in labels if (found := pattern.findall(label))), [])


def _is_file(part: _Part, path: str, names: set[str]) -> bool:
    if given := _labelled_paths(part, _FILE_NAME):
        return given[-1].rpartition("/")[2] == path.rpartition("/")[2]
    own = (node for node in part.tree.body if not isinstance(node, Import))
    defined = {name for node in own for name in global_names(node)}
    return bool(names) and names <= defined and "/" not in path
