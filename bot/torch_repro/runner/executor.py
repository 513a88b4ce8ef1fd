"""Makes the attempts of one report."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace

from torch_repro.builds.gpus import cuda_version
from torch_repro.builds.installer import BuildRequest
from torch_repro.checks.behaviour import STILL_COMPILING, observe
from torch_repro.checks.obstacles import NATIVE_BF16, missing_package
from torch_repro.model.attempt import CALLED_EXIT_CODE, CALLED_MARKER, Attempt, Observation, Spec
from torch_repro.model.axis import line_of, resolve_name
from torch_repro.model.finding import Obstacle, ObstacleKind
from torch_repro.runner.environments import VARIABLES, commit_in, harness_recipe, versions_in
from torch_repro.runner.health import (
    KERNEL,
    hides_skipped_bfloat16,
    import_check,
    import_fault,
    kernel_fault,
    origin_check,
    origin_fault,
)
from torch_repro.runner.parents import Parents, is_forkable
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.runner.stalls import Stalls
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Progress

NOT_INDUCTOR = re.compile(r"""backend\s*=(?!\s*["']inductor)|export|_inductor""")
# Before that, importing Inductor starts its pool of workers.
FIRST_WITH_QUIET_INDUCTOR = (2, 8)
LONGEST_STREAMING = 7 * 24 * 3600


class Executor:
    def __init__(
        self, provisioner: Provisioner, reused: Collection[str] = (), parents: Parents | None = None
    ) -> None:
        """`reused`: builds that other reports run on too, whose bytecode is worth making.

        Without `parents`, each attempt is a new process.
        """
        self.provisioner = provisioner
        # Warming the toolchain costs as much as it saves in five runs. That pays only on the
        # latest release, which every report runs on, and only once a script is seen to need it.
        self._latest = resolve_name("stable", list(provisioner.builds))
        self._reused = reused
        self._imports_dynamo = self._needs_inductor = self._compiles_cpp = False
        self._faults: dict[object, str] = {}
        self._parents = None if provisioner.gpus else parents
        self._receive: Callable[[bytes], object] | None = None
        # Its copies work on the same report.
        self._report, self._stalls, self._always_warms = object(), Stalls(), False

    @property
    def progress(self) -> Progress:
        return self.provisioner.progress

    @property
    def cancellation(self) -> Cancellation:
        return self.provisioner.cancellation

    @contextmanager
    def stopped_by(self, cancellation: Cancellation) -> Iterator["Executor"]:
        """For work that can be cancelled on its own, and also ends when all work does."""
        with self.provisioner.stopped_by(cancellation) as provisioner:
            executor = copy(self)
            executor.provisioner = provisioner
            yield executor

    def warming(self) -> "Executor":
        """For many attempts that compile C++ on one build."""
        executor = copy(self)
        executor._always_warms = True
        return executor

    def streaming(self, receive: Callable[[bytes], object]) -> "Executor":
        """Its attempts send data while they run, and may take any time unless they stall."""
        executor, limits = copy(self), self.provisioner.limits.but(seconds=LONGEST_STREAMING)
        executor.provisioner = replace(self.provisioner, limits=limits, attempt_cache=None)
        executor._receive, executor._stalls = receive, Stalls()
        return executor

    def close(self) -> None:
        if self._parents:
            self._parents.close(self._report)

    def warms(self, version: str) -> bool:
        return self._always_warms or (self._compiles_cpp and version == self._latest)

    def attempt(self, version: str, needs: Needs, spec: Spec, repeat: int = 0) -> Attempt:
        """Makes it again with each allowed package that torch turns out to import."""
        added: dict[str, None] = {}
        while True:
            more = replace(needs, packages={**added, **needs.packages})
            attempt = self._with_retries(version, more, spec, repeat)
            missing = needs.on_demand.get(_missing_module(attempt))
            if missing is None or missing in more.packages:
                return attempt.but(added_packages=tuple(added))
            added[missing] = None

    def _with_retries(self, version: str, needs: Needs, spec: Spec, repeat: int) -> Attempt:
        python = None
        self._imports_dynamo |= needs.compiles
        # A script that configures Inductor may do so before Inductor reads that on import.
        self._needs_inductor |= needs.compiles and not NOT_INDUCTOR.search(spec.script)
        try:
            wanted = self.provisioner.wanted(version, needs)
            python, warm = wanted.python, self.warms(version) and not spec.is_timed
            if self.provisioner.gpus:
                self._check(wanted, KERNEL, kernel_fault, "sandbox")
            if source := wanted.additions.source:
                self._check(wanted, origin_check(source), origin_fault, "library")
            attempt = self._attempt(wanted, spec, repeat, warm=warm)
            seen = attempt.observation
            if seen and not wanted.full and called_standin(seen):
                wanted = replace(wanted, full=True)
                attempt = self._attempt(wanted, spec, repeat, warm=warm)
            elif seen and not warm and _ran_out_while_compiling(seen, spec):
                # With precompiled headers, each kernel takes a third of the time.
                attempt = self._attempt(wanted, spec, repeat, warm=True)
            if (
                wanted.packages
                and attempt.observation
                and (check := import_check(attempt.observation))
            ):
                self._check(wanted, check, import_fault, "package")
            if gpus := self.provisioner.gpus:
                if hides_skipped_bfloat16(spec, attempt, gpus):
                    raise ObstacleError("hardware", NATIVE_BF16)
                if attempt.observation and _may_have_harmed_the_gpu(attempt.observation):
                    self._faults.pop(_check_key(wanted, KERNEL), None)
                cuda = cuda_version(self.provisioner.served(wanted).build)
                hardware = {"gpu": gpus[0].name, "cuda_variant": f"cu{cuda.major}{cuda.minor}"}
                is_unused = attempt.observation and attempt.observation.used_gpu is False
                attempt = attempt if is_unused else attempt.but(**hardware)
        except ObstacleError as error:
            return prevented_by(error, python)
        return attempt

    def _check(
        self,
        wanted: BuildRequest,
        check: Spec,
        fault_in: Callable[[Observation], str | None],
        kind: ObstacleKind,
    ) -> None:
        key = _check_key(wanted, check)
        if (fault := self._faults.get(key)) is None:
            checked = self._attempt(wanted, check, 0, warm=False).observation
            fault = self._faults[key] = (checked and fault_in(checked)) or ""
        if fault:
            raise ObstacleError(kind, fault)

    def _attempt(self, wanted: BuildRequest, spec: Spec, repeat: int, *, warm: bool) -> Attempt:
        provisioner, attempt_cache = self.provisioner, self.provisioner.attempt_cache
        if spec.is_timed or spec is KERNEL:
            attempt_cache = None
        wanted = provisioner.served(wanted)
        inputs = [
            provisioner.torch_recipe(wanted).name,
            [wanted.interpreter.name, wanted.full, wanted.packages, wanted.report_date],
            [harness_recipe().name, VARIABLES, provisioner.limits.model_dump()],
            [provisioner.sandbox_identity(provisioner.cuda_line(wanted)), provisioner.gpus],
            [spec.model_dump(exclude_defaults=True), repeat, wanted.additions, bool(self._parents)],
        ]
        attempt = attempt_cache.recall(inputs) if attempt_cache else None
        if attempt is None:
            shortened = self._stalls.shortened(spec)
            attempt = self._made(wanted, shortened, warm=warm)
            seen = attempt.observation
            assert seen
            if seen.limit == "time" and shortened != spec and not self._stalls.is_known(spec, seen):
                attempt = self._made(wanted, spec, warm=warm)
            if attempt_cache and provisioner.served(wanted) == wanted:
                attempt_cache.remember(inputs, attempt)
        if attempt.observation:
            self._imports_dynamo |= attempt.observation.imported_dynamo
            self._compiles_cpp |= attempt.observation.compiled_cpp
            self._stalls.note(spec, attempt.observation)
        return attempt

    def _made(self, wanted: BuildRequest, spec: Spec, *, warm: bool) -> Attempt:
        provisioner, parents, version = self.provisioner, self._parents, wanted.build.version
        is_reused = version == self._latest or version in self._reused
        pays = is_reused or spec.is_timed or bool(wanted.additions.project)
        if parents and not (provisioner.is_stored(wanted) or provisioner.has_room_for(wanted)):
            # They keep their builds from being evicted.
            parents.close()
        with ExitStack() as held:
            environment = provisioner.environment(
                wanted, held, warm=warm, bytecode=self._imports_dynamo and pays, cold=spec.is_timed
            )
            about = {"commit": commit_in(environment), "libraries": versions_in(environment)}
            # A project's command may do anything before it imports torch.
            if parents and is_forkable(spec) and (spec.tests or not wanted.additions.project):
                parent = replace(environment, imports=self._parents_imports(version))
                seen = parents.run(provisioner, parent, held, self._report, spec)
            else:
                sandbox = held.enter_context(provisioner.start(environment))
                streams = spec.tests and self._receive
                seen = sandbox.stream(spec, streams) if streams else sandbox.run(spec)
        if seen is None:
            return self._made(wanted, spec.but(may_fork=False), warm=warm)
        return Attempt(python=wanted.python, observation=seen).but(**about)

    def _parents_imports(self, version: str) -> tuple[str, ...]:
        is_quiet = line_of(version) >= FIRST_WITH_QUIET_INDUCTOR
        imports = {
            "torch": True,
            "torch._dynamo": self._imports_dynamo,
            "torch._inductor.compile_fx": self._needs_inductor and is_quiet,
        }
        return (*filter(imports.get, imports),)


def _check_key(wanted: BuildRequest, check: Spec) -> object:
    return wanted.build, wanted.python, wanted.additions.source, check.script


def _may_have_harmed_the_gpu(seen: Observation) -> bool:
    """A new process clears most errors, but not all. So the next attempt checks the GPU first."""
    errors = observe(seen, "").errors
    return bool(seen.limit or seen.signal) or any(error.is_asynchronous for error in errors)


def prevented_by(error: ObstacleError, python: str | None) -> Attempt:
    return Attempt(python=python, obstacle=Obstacle(kind=error.kind, subject=error.subject))


def called_standin(seen: Observation) -> bool:
    return seen.exit_code == CALLED_EXIT_CODE or CALLED_MARKER in seen.stderr + seen.stdout


def _missing_module(attempt: Attempt) -> str:
    seen = attempt.observation
    found = (missing_package(error, seen) for error in observe(seen, "").errors) if seen else ()
    return next(filter(None, found), "")


def _ran_out_while_compiling(seen: Observation, spec: Spec) -> bool:
    stopped = seen.limit == "time" and not (spec.seconds or spec.stall_seconds or spec.is_timed)
    return stopped and bool(STILL_COMPILING.search(seen.stderr))
