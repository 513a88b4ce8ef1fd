"""Finds out what the machine has, and what to do about what it lacks.

It installs no torch. Only to try a GPU does it make an image and copy a Python into the store.
"""

import platform
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Literal

from docker import DockerClient

from torch_repro.app.context import make_provisioner, open_store
from torch_repro.builds.gpus import Gpu, driver_advice, find_gpus
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import (
    COUNTED_SINCE,
    Listing,
    list_all,
    python_preference,
    usable_pythons,
)
from torch_repro.builds.store import GB, Store
from torch_repro.builds.tools import Tools
from torch_repro.model.attempt import Spec
from torch_repro.model.axis import is_nightly, line_heads, line_of
from torch_repro.model.config import Config
from torch_repro.runner.environments import environment_of, harness_recipe
from torch_repro.sandbox import containers
from torch_repro.sandbox.backend import HARNESS_PACKAGE, UnavailableError
from torch_repro.sandbox.bubblewrap import BubblewrapBackend, can_cap_memory
from torch_repro.sandbox.choosing import backend_for_gpus, choose_backend
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError, ReproError
from torch_repro.util.host import mirror_only, require_linux
from torch_repro.util.progress import Messages

# One slim build while it is unpacked, and the seven or so of a bisection.
LEAST_ROOM, AMPLE_ROOM = 3 * GB, 12 * GB
KERNEL = Spec(script=f"from {HARNESS_PACKAGE} import kernel\nkernel.run()")


@dataclass(frozen=True)
class Check:
    subject: str
    # Without what is `missing` nothing runs. What is `limited` narrows what can be tried.
    state: Literal["ok", "limited", "missing"]
    found: str
    advice: str = ""


def check_machine(config: Config) -> Iterator[Check]:
    require_linux()
    yield from _sandboxes(config)
    yield from _gpus(config)
    if compiler := shutil.which("cc"):
        yield Check("compiler", "ok", compiler)
    else:
        yield Check("compiler", "missing", "no cc", "Install g++: slim builds need it.")
    if platform.machine() == "x86_64" and all(map(shutil.which, ("g++", "nm", "git"))):
        yield Check("C++ patches", "ok", "g++, binutils and git are there")
    else:
        advice = "They need x86-64 and git, and g++ with binutils in the sandbox."
        yield Check("C++ patches", "limited", f"not all is there on {platform.machine()}", advice)
    listing = store = None
    try:
        listing = list_all(config.indexes)
        yield _indexes(listing)
    except ReproError as error:
        yield Check("indexes", "missing", error.cause, error.advice)
    try:
        store = open_store(config)
        yield _disk(store)
        yield from _damage(store)
    except ReproError as error:
        yield Check("disk", "missing", error.cause, error.advice)
    if listing and store:
        yield _interpreters(config, store, listing)
    else:
        yield Check("interpreters", "limited", "not checked", "They need the indexes and the disk.")


def _sandboxes(config: Config) -> list[Check]:
    docker, bubblewrap = list(_docker(config)), _bubblewrap()
    works = {
        "docker": all(check.state == "ok" for check in docker),
        "bubblewrap": bubblewrap.state == "ok",
    }
    if works.get(config.sandbox, any(works.values())):
        may_be_used = works["bubblewrap"] and config.sandbox != "docker"
        return [*docker, bubblewrap, *([_memory_cap(config)] if may_be_used else [])]
    unasked = {"docker": [bubblewrap], "bubblewrap": docker}.get(config.sandbox, [])
    return [
        one if one.state == "ok" or one in unasked else replace(one, state="missing")
        for one in (*docker, bubblewrap)
    ]


def _docker(config: Config) -> Iterator[Check]:
    try:
        client, version = containers.connect()
    except UnavailableError as error:
        advice = "Install and start Docker, and join the group `docker`."
        yield Check("engine", "limited", str(error), advice)
        yield Check("image", "limited", "not checked", "It needs the engine.")
        return
    yield Check("engine", "ok", f"Docker {version}")
    for line, configured in containers.base_images(config.images).items():
        base, has_base, tag = containers.image_state(client, configured, line)
        if tag:
            yield Check("image", "ok", f"{tag}, on {base}")
            yield from _engine_sees_store(config, client, tag) if line == "cpu" else ()
        elif has_base or not mirror_only():
            verb = "built on" if has_base else "pulled from"
            yield Check("image", "ok", f"not there yet; the first run has it {verb} {base}")
        else:
            found = f"no {base}, and mirror-only mode pulls none"
            advice = f"Load it, or make a base: {containers.MAKE_LOCAL_BASE}"
            yield Check("image", "limited", found, advice)


def _engine_sees_store(config: Config, client: DockerClient, image: str) -> Iterator[Check]:
    try:
        containers.check_store_is_visible(client, image, open_store(config).home)
    except UnavailableError as error:
        yield Check("engine", "limited", error.cause, error.advice)
    except ReproError:
        # The check of the disk names it.
        return


def _bubblewrap() -> Check:
    try:
        BubblewrapBackend()
    except UnavailableError as error:
        advice = "For runs without Docker, install bubblewrap 0.8+ and allow user namespaces."
        return Check("bubblewrap", "limited", str(error), advice)
    return Check("bubblewrap", "ok", "it can make a sandbox")


def _memory_cap(config: Config) -> Check:
    if can_cap_memory(config.limits):
        return Check("memory", "ok", "in bubblewrap, a cgroup enforces the cap")
    found = "in bubblewrap the cap is only soft, because this user cannot make a cgroup"
    advice = "A script can exceed it for a moment before it is stopped. Docker's cap is hard."
    return Check("memory", "limited", found, advice)


def _damage(store: Store) -> Iterator[Check]:
    for name, fault in store.damaged().items():
        advice = "It is made again when it is next needed. `builds prune` removes it."
        yield Check("layer", "limited", f"{name} is damaged: {fault}", advice)


def _gpus(config: Config) -> Iterator[Check]:
    gpus = find_gpus()
    if not gpus:
        advice = (
            "CUDA scripts are moved to the CPU. To run them as written, use a machine with one."
        )
        yield Check("GPU", "limited", "none found", advice)
        found = "nvidia-smi fails" if shutil.which("nvidia-smi") else "no nvidia-smi"
        yield Check("driver", "limited", found, "With a GPU, install NVIDIA's driver.")
        return
    names = ", ".join(f"{gpu.name} (capability {gpu.capability or 'unknown'})" for gpu in gpus)
    try:
        yield _kernel(config, gpus, names)
    except ReproError as error:
        yield Check("GPU", "limited", f"{names}; no kernel was tried: {error.cause}", error.advice)
    advice = driver_advice(gpus[0])
    yield Check("driver", "limited" if advice else "ok", str(gpus[0].driver), advice)


def _kernel(config: Config, gpus: Sequence[Gpu], names: str) -> Check:
    progress = Messages()
    backend = choose_backend(config.sandbox, config.images, progress, open_store(config).home)
    backend = backend_for_gpus(backend, config.sandbox, progress)
    provisioner = make_provisioner(config, backend, Listing({}, ()), progress, gpus)
    python = provisioner.interpreters.recipe(f"3.{sys.version_info.minor}")
    if python is None:
        raise ReproError("no Python was found to try it with")
    try:
        with ExitStack() as held:
            recipes = {"python": python, "harness": harness_recipe()}
            layers = {
                role: held.enter_context(provisioner.store.use(one))
                for role, one in recipes.items()
            }
            environment = environment_of(layers, gpus=(gpus[0].uuid,))
            seen = held.enter_context(provisioner.start(environment)).run(KERNEL)
        fault = "" if seen.ran_through else (seen.stderr.strip() or "it stops").split("\n")[-1]
    except ObstacleError as error:
        fault = error.subject
    if fault:
        return Check("GPU", "limited", f"{names}; in {backend.name}, {fault}", backend.gpu_advice)
    return Check("GPU", "ok", f"{names}; a kernel runs in {backend.name}")


def _indexes(listing: Listing) -> Check:
    nightlies = sum(map(is_nightly, listing.builds))
    newest = "".join(f" up to {head}" for head in line_heads(listing.builds)[-1:])
    found = f"{len(listing.builds) - nightlies} releases{newest}, {nightlies} nightlies"
    gaps = dict.fromkeys((*listing.faults, *listing.untested))
    if not gaps:
        return Check("indexes", "ok", found)
    advice = "Let the bot reach PyTorch's indexes, or name mirrors under `indexes` in the config."
    if mirror_only():
        advice = "Unset TORCH_REPRO_MIRROR_ONLY where PyTorch's indexes can be reached."
    return Check("indexes", "limited", "; ".join((found, *gaps)), advice)


def _disk(store: Store) -> Check:
    used, free = sum(layer.size for layer in store.layers()), shutil.disk_usage(store.home).free
    cap = store.max_bytes
    found = f"{store.home}: {used / GB:.1f} of at most {cap / GB:.1f} GB, {free / GB:.1f} GB free"
    if min(cap, used + free) >= AMPLE_ROOM:
        return Check("disk", "ok", found)
    advice = (
        f"A bisection fits in {AMPLE_ROOM // GB} GB. Free some room, move TORCH_REPRO_HOME, "
        "or raise `store.max_gb`."
    )
    return Check("disk", "limited" if used + free >= LEAST_ROOM else "missing", found, advice)


def _interpreters(config: Config, store: Store, listing: Listing) -> Check:
    interpreters = Interpreters(store, Tools(Cancellation()), Messages(), config.interpreters)
    heads = [head for head in line_heads(listing.builds) if line_of(head) >= COUNTED_SINCE]
    needs = {head: usable_pythons(listing.builds[head], compiles=True) for head in heads}
    preferred = python_preference(listing.builds.values(), None)
    wanted = [python for python in preferred if any(python in some for some in needs.values())]
    installed = [python for python in wanted if interpreters.installed(python)]
    found = f"installed: {', '.join(installed) or 'none'}"
    if downloadable := [python for python in wanted if interpreters.can_download(python)]:
        found += f"; uv can download {', '.join(downloadable)}"
    lacking = [head for head in heads if not needs[head] & {*installed, *downloadable}]
    if not lacking:
        return Check("interpreters", "ok", found)
    python = next((one for one in wanted if one in needs[lacking[-1]]), "3")
    advice = f"Install Python {python} with its headers, or name its prefix under `interpreters`."
    found += f"; none for torch {', '.join(lacking)}"
    return Check(
        "interpreters", "limited" if installed or downloadable else "missing", found, advice
    )
