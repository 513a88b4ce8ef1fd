"""Fetches the harmless files of allowed models from the Hugging Face Hub, into read-only layers."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import requests

from torch_repro.builds.store import GB, Recipe
from torch_repro.model.config import ModelSettings
from torch_repro.model.library import HubModel
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Progress

HUB = "hub"
TIMEOUT_SECONDS = 20
# Between two bytes. A mirror may first have to fetch the file itself.
DOWNLOAD_SECONDS = 300
WEIGHTS = ".safetensors"
# Configs, vocabularies, merges, chat templates and SentencePiece models.
DATA = re.compile(
    r"[^/]*\.json|(vocab|merges)\.txt|chat_template\.jinja|(source|target)\.spm"
    r"|(spiece|tokenizer|spm|sentencepiece(\.bpe)?)\.model"
)
PLAIN_PATH = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*")
OTHER_RUNTIMES = ("onnx/", "openvino/", "coreml/")


def find_model(name: str, revision: str, weights: bool, settings: ModelSettings) -> HubModel:
    """Asks the Hub, and downloads nothing. Raises `ObstacleError`."""
    # Importing it takes a third of a second, and most runs need no model.
    from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url

    if "/" in name:
        _check_publisher(name, name, settings)
    token = _token(settings.token_variable)
    with _as_obstacle(name):
        about = HfApi(settings.hub, token).model_info(
            name, revision=revision, files_metadata=True, timeout=TIMEOUT_SECONDS
        )
    # A name without a publisher, or a model that has moved, leads somewhere else.
    _check_publisher(name, about.id, settings)
    if about.gated and not token:
        raise ObstacleError("model", f"{name} is gated, and no token is configured")
    if not re.fullmatch(r"[0-9a-f]{40}", commit := about.sha or ""):
        raise ObstacleError("model", f"the Hub names no commit for {name}")
    sizes = {
        file.rfilename: file.size
        for file in about.siblings or ()
        if _is_allowed_file(file.rfilename, weights)
    }
    if weights and not any(file.endswith(WEIGHTS) for file in sizes):
        raise ObstacleError("model", f"{name} has no weights as safetensors")
    with _as_obstacle(name):
        # Mirrors leave the sizes out of their listing.
        for file in (file for file, size in sizes.items() if size is None):
            url = hf_hub_url(about.id, file, revision=commit, endpoint=settings.hub)
            sizes[file] = get_hf_file_metadata(url, token=token, timeout=TIMEOUT_SECONDS).size
    if None in sizes.values():
        raise ObstacleError("model", f"the Hub does not say how large {name} is")
    size = sum(filter(None, sizes.values()))
    return HubModel(
        name, revision, about.id, commit, (*sizes,), size, settings.hub, settings.token_variable
    )


def within_limit(models: list[HubModel], settings: ModelSettings) -> tuple[HubModel, ...]:
    """Checks the models' total size, and limits each download, whatever the Hub has said."""
    if (size := sum(model.size for model in models) / GB) > settings.max_gb:
        names = " and ".join(model.name for model in models)
        cause = f"{names} would take {size:.3g} GB, and the limit is {settings.max_gb:g} GB"
        raise ObstacleError("model", cause)
    spare = int((settings.max_gb - size) * GB)
    return tuple(replace(one, most_bytes=one.size + spare // len(models)) for one in models)


def role_of(model: HubModel) -> str:
    """Names its layer's place under /opt, where the models look like huggingface_hub's cache."""
    return f"{HUB}/{'--'.join(('models', *model.name.split('/')))}"


def model_recipe(model: HubModel, cancellation: Cancellation, progress: Progress) -> Recipe:
    def make(layer: Path, _scratch: Path) -> None:
        left = model.most_bytes
        with progress.task(f"downloading the model {model.name}"):
            for file in model.files:
                place = layer / "snapshots" / model.commit / file
                place.parent.mkdir(parents=True, exist_ok=True)
                with place.open("wb") as saved, closing(_download(model, file)) as chunks:
                    for chunk in chunks:
                        cancellation.check()
                        if (left := left - len(chunk)) < 0:
                            cause = (
                                "is larger than the Hub says, and over the limit `models.max_gb`"
                            )
                            raise ObstacleError("model", f"{model.name} {cause}")
                        saved.write(chunk)
        (layer / "refs").mkdir()
        (layer / "refs" / model.revision).write_text(model.commit)

    inputs = [model.repository, model.revision, model.commit, model.files]
    return Recipe(f"model-{model.repository.replace('/', '--')}", inputs, make, model.size)


def _download(model: HubModel, file: str) -> Generator[bytes, None, None]:
    """Streams a file. `hf_hub_download` writes an answer of any size before it checks it."""
    from huggingface_hub import hf_hub_url

    url = hf_hub_url(model.repository, file, revision=model.commit, endpoint=model.hub)
    token = _token(model.token_variable)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with (
        _as_obstacle(model.name),
        requests.get(url, headers=headers, stream=True, timeout=DOWNLOAD_SECONDS) as answer,
    ):
        answer.raise_for_status()
        yield from answer.iter_content(2**20)


def _is_allowed_file(path: str, weights: bool) -> bool:
    if not PLAIN_PATH.fullmatch(path) or path.startswith(OTHER_RUNTIMES):
        return False
    return weights if path.endswith(WEIGHTS) else bool(DATA.fullmatch(path.rpartition("/")[2]))


def _check_publisher(name: str, repository: str, settings: ModelSettings) -> None:
    publisher = repository.partition("/")[0]
    if publisher.lower() not in map(str.lower, settings.publishers):
        raise ObstacleError("model", f"{name} is from {publisher}, which is no allowed publisher")


def _token(variable: str | None) -> str | bool:
    """False keeps huggingface_hub from sending the token of whoever is logged in."""
    return (variable and os.environ.get(variable)) or False


@contextmanager
def _as_obstacle(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise ObstacleError("model", f"{name} is gated") from error
    except (errors.HfHubHTTPError, requests.HTTPError) as error:
        status = error.response.status_code
        if status in {401, 403, 404}:
            cause = f"the Hub has no public model {name} in that revision"
            raise ObstacleError("model", cause) from error
        raise ObstacleError("install", f"the Hub answered {status} for {name}") from error
    # Its transport errors have no base class that is the same in all of its releases.
    except Exception as error:
        cause = f"the Hub cannot be reached for {name} ({type(error).__name__})"
        raise ObstacleError("install", cause) from error
