"""Which catalogues are used, and where their entries can be seen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import StringConstraints

from torch_repro.values import Value

Address = Annotated[str, StringConstraints(pattern=r"^https://\S+$")]


class WorkaroundSettings(Value):
    enabled: bool = True
    # The repository's own catalogue, and the address of that folder.
    catalogue: Path | None = None
    catalogue_url: Address | None = None
    # The address of the bundled `repros` folder.
    bundled_url: Address | None = None


def bundled_url(settings: WorkaroundSettings, environ: Mapping[str, str]) -> str | None:
    repository, ref = environ.get("GITHUB_ACTION_REPOSITORY"), environ.get("GITHUB_ACTION_REF")
    return settings.bundled_url or _tree(environ, repository, ref, "repros")


def own_url(settings: WorkaroundSettings, environ: Mapping[str, str]) -> str | None:
    workspace = environ.get("GITHUB_WORKSPACE")
    if settings.catalogue_url or not (settings.catalogue and workspace):
        return settings.catalogue_url
    folder, root = settings.catalogue.resolve(), Path(workspace).resolve()
    if not folder.is_relative_to(root):
        return None
    repository, commit = environ.get("GITHUB_REPOSITORY"), environ.get("GITHUB_SHA")
    return _tree(environ, repository, commit, folder.relative_to(root).as_posix())


def _tree(
    environ: Mapping[str, str], repository: str | None, ref: str | None, path: str
) -> str | None:
    server = environ.get("GITHUB_SERVER_URL", "https://github.com")
    return f"{server}/{repository}/tree/{quote(ref)}/{quote(path)}" if repository and ref else None
