"""Declares `torch-repro init`, which writes the files and says what is left to do."""

import json
import re
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from packaging.utils import InvalidName, canonicalize_name

from torch_repro.cli import arguments
from torch_repro.github.setup_files import CONFIG, config_text, distribution_in, import_names_in
from torch_repro.github.workflows import (
    PLACEHOLDER,
    PLACES,
    Form,
    called_version,
    own_action,
    pins,
    workflow_text,
)
from torch_repro.mcp.setup_files import SKILLS, client_settings, skill_text
from torch_repro.util.errors import BadInputError, as_bad_input
from torch_repro.util.files import read_text, write_text, yml_or_yaml

ACTION = re.compile(r"[\w.-]+/[\w.-]+@[\w./-]+", re.ASCII)
ON_GITHUB = re.compile(r"[/@]github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?$", re.ASCII)

app = typer.Typer()


@app.command()
def init(
    package: Annotated[
        str | None, typer.Option(metavar="NAME", help="Instead of the name in pyproject.toml.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="OWNER/REPO@REF", help="Where to take the Action from.")
    ] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also sweep all issues daily.")] = False,
    nightly: Annotated[
        bool, typer.Option("--nightly", help="Also run the test suite on each torch nightly.")
    ] = False,
    only_nightly: Annotated[
        bool, typer.Option("--only-nightly", help="Write that workflow, and answer no issues.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Write the jobs out, instead of calling them.")
    ] = False,
    enterprise_server: Annotated[
        bool, typer.Option("--enterprise-server", help="For GitHub Enterprise Server.")
    ] = False,
    agents: Annotated[
        bool, typer.Option("--agents", help="Set up a coding agent instead of the workflows.")
    ] = False,
    force: arguments.Force = False,
) -> None:
    here = Path.cwd()
    # GitHub looks for workflows only at the root.
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    if agents:
        if package or action or sweep or nightly or only_nightly or full or enterprise_server:
            raise BadInputError("--agents writes no workflow", "Run `init` again for those")
        _set_up_agent(root, force)
        return
    if action and not ACTION.fullmatch(action):
        raise BadInputError(f"--action: {action!r} is not of the form OWNER/REPO@REF")
    places = {
        path: str(yml_or_yaml(root / path).relative_to(root)) for path in (*PLACES.values(), CONFIG)
    }
    config, paths = places[CONFIG], (root / places[one] for one in PLACES.values())
    existing = [read_text(path) for path in paths if path.exists()]
    # The version that a copied workflow names may be older than the reusable workflows.
    copied = None if action or called_version(existing) else own_action(existing)
    action = action or called_version(existing) or copied or installed_from() or PLACEHOLDER
    form = Form(action, full or bool(copied), enterprise_server, pins(existing))
    name = package or distribution_in(root)
    # A project that is no package has tests, but no releases that a report could be about.
    has_issues = not only_nightly and bool(name or sweep or not nightly)
    if only_nightly and (sweep or package):
        raise BadInputError("--only-nightly goes with neither --sweep nor --package")
    name = _package(name) if has_issues else None
    wanted = dict.fromkeys(("issues", "cache"), has_issues)
    wanted |= {"sweep": sweep, "nightly": nightly or only_nightly}
    files = {places[PLACES[one]]: workflow_text(one, form) for one in PLACES if wanted[one]}
    files |= {config: config_text(name, list(import_names_in(root)))} if has_issues else {}
    differing = [path for path, text in files.items() if _differs(root / path, text)]
    if not force and (workflows := [path for path in differing if path != config]):
        cause = f"{workflows[0]} is there already, and differs, so nothing was written"
        raise BadInputError(cause, "--force replaces it")
    to_do = []
    if config in differing:
        # It holds a person's choices, so not even --force replaces it.
        del files[config]
        print(f"Kept {config}")
        if name and not re.search(r"^package\s*:", read_text(root / config), re.MULTILINE):
            to_do.append(f"Add the line `package: {name}` to {config}.")
    for path, text in files.items():
        _write(root, path, text)
    if action.startswith("OWNER/"):
        version = ", and VERSION with a commit or a tag" * (action == PLACEHOLDER)
        to_do.append(
            f"In the workflows, replace OWNER/torch-repro with the Action's repository{version}."
        )
    if copied and not (full or enterprise_server):
        to_do.append("To call the jobs instead of copying them, name a new version with --action.")
    if has_issues:
        to_do.insert(0, f"The bot will search the releases of {name or 'torch'}.")
    start = "comment /repro on an issue" if has_issues else "start the workflow on the Actions page"
    print("", *to_do, f"Push the files to your default branch, and {start}.", sep="\n")


def _set_up_agent(root: Path, force: bool) -> None:
    settings = client_settings(root, yml_or_yaml(root / CONFIG))
    for path in SKILLS:
        if not force and _differs(root / path, skill_text()):
            raise BadInputError(f"{path} is there already, and differs", "--force replaces it")
    for path in SKILLS:
        _write(root, path, skill_text())
    print(f"\n{settings}", end="")
    if find_spec("mcp") is None:
        print(
            "\nThe server needs the MCP SDK. Install torch-repro with its extra: torch-repro[mcp]"
        )


def _write(root: Path, path: str, text: str) -> None:
    with as_bad_input(f"cannot write {root / path}"):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
    write_text(root / path, text)
    print(f"Wrote {path}")


def installed_from() -> str | None:
    """Names the commit that is running, if pip or uv took it from git."""
    with suppress(metadata.PackageNotFoundError, KeyError):
        origin = json.loads(
            metadata.distribution("torch-repro").read_text("direct_url.json") or "{}"
        )
        found = ON_GITHUB.search(origin["url"])
        return f"{found[1] if found else 'OWNER/torch-repro'}@{origin['vcs_info']['commit_id']}"
    return None


def _package(name: str | None) -> str | None:
    if name is None:
        cause = "no pyproject.toml, setup.cfg or setup.py at the repository's root names a package"
        raise BadInputError(cause, "Name it with --package, or give --package torch")
    try:
        normal = canonicalize_name(name.strip(), validate=True)
    except InvalidName as error:
        raise BadInputError(f"{name!r} is not the name of a package") from error
    return None if normal == "torch" else normal


def _differs(path: Path, text: str) -> bool:
    return path.exists() and read_text(path).splitlines() != text.splitlines()
