"""One report at a time: the bot against the baseline. Prints a Markdown table."""

import argparse
import math
import os
import shutil
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.baseline import Baseline
from benchmarks.measuring import BOT, PYTHON, bot, gigabytes, medians, row, seconds
from torch_repro.builds.installer import host_variables
from torch_repro.builds.listing import Listing, list_all
from torch_repro.cli.display import Lines
from torch_repro.config import Config, StoreSettings
from torch_repro.driver.executor import Executor
from torch_repro.driver.fork_session import Forker
from torch_repro.driver.provisioner import Needs
from torch_repro.finding import Finding
from torch_repro.pipeline.context import make_provisioner
from torch_repro.reading.model import Reading
from torch_repro.reading.read import read
from torch_repro.report import Report
from torch_repro.sandbox.choosing import choose_backend
from torch_repro.sandbox.model import Spec
from torch_repro.versions import is_nightly, line_of

REPORTS = Path(__file__).parent / "reports"
PARTS = ("eager", "dynamo", "inductor", "warm")
CONFIG = Config(store=StoreSettings(remember_attempts=False))
FLOOD = "import torch\nwhile True:\n    print(torch.__name__ * 100_000)\n"


def reading_of(name: str) -> Reading:
    return read(Report(body=(REPORTS / f"{name}.md").read_text()), gpu=False)


def cold(kind: str, releases: list[str], baseline: Baseline, home: Path) -> None:
    reading, result = reading_of(kind), home.with_suffix(".json")
    script, error = reading.candidates[0].script, reading.claim.errors[0].message
    flags = ("--python", PYTHON, "--sandbox", "docker", "--json", result)
    ours = seconds(lambda: bot(home, "run", REPORTS / f"{kind}.md", *flags))
    ranges = []
    reported = str(reading.reporter.torch)
    theirs = seconds(lambda: ranges.append(baseline.bisect(releases, reported, script, error)))

    finding = Finding.model_validate_json(result.read_bytes())
    failing = [run.torch for run in finding.runs if run.outcome == "same_failure"]
    if ranges != [(failing[0], failing[-1])]:
        raise RuntimeError(f"{kind}: the bot fails on {failing}, and the baseline on {ranges}")
    row(f"Empty store, {kind}", f"{ours:.0f} s", f"{theirs:.0f} s", f"{theirs / ours:.1f}x faster")
    ours, theirs = gigabytes(home), gigabytes(baseline.folder)
    row(f"Disk, {kind}", f"{ours:.1f} GB", f"{theirs:.1f} GB", f"{ours / theirs:.0%}")
    boundaries = bool(finding.introduced) + bool(finding.gone)
    most = boundaries * (math.ceil(math.log2(len(releases))) + 2)
    measure = f"Builds probed, {kind} ({failing[0]} to {failing[-1]} fail)"
    row(measure, str(len(finding.runs)), str(len(baseline.probed)), f"{most} allowed")


def warm_inductor(latest: str, baseline: Baseline, home: Path) -> None:
    script = reading_of("inductor-new").candidates[0].script
    run = partial(
        bot, home, "run", REPORTS / "inductor-new.md", "--versions", latest, "--no-bisect"
    )
    theirs, plain, whole = medians(
        lambda: baseline.run(latest, script),
        lambda: run(*_flags(home, workarounds=False)),
        lambda: run(*_flags(home, workarounds=True)),
        times=2,
    )
    for measure, ours in (("a new Inductor report", plain), ("the same with workarounds", whole)):
        row(
            f"Warm store, {measure}",
            f"{ours:.1f} s",
            f"{theirs:.1f} s",
            f"{theirs / ours:.1f}x faster",
        )


def warm_eager(latest: str, listing: Listing, baseline: Baseline, home: Path) -> None:
    os.environ["TORCH_REPRO_HOME"] = str(home)
    spec, needs = Spec(script=reading_of("eager").candidates[0].script), Needs(python=PYTHON)
    docker, bubblewrap = (
        make_provisioner(CONFIG, choose_backend(name, CONFIG.images, Lines()), listing, Lines())
        for name in ("docker", "bubblewrap")
    )
    command = ("run", REPORTS / "eager.md", "--versions", latest, "--no-bisect")
    with docker.installer.compose(docker.wanted(latest, needs)) as layers:
        env = host_variables(layers["python"], layers["torch"], home.parent)
        unboxed: list[str | Path] = [layers["python"] / "bin/python", "-B", "-c", spec.script]
    bare, slim, *ours = medians(
        lambda: baseline.run(latest, spec.script),
        lambda: subprocess.run(unboxed, env=env, capture_output=True),
        lambda: Executor(docker).attempt(latest, needs, spec),
        lambda: Executor(bubblewrap).attempt(latest, needs, spec),
        lambda: bot(home, *command, *_flags(home, workarounds=False)),
    )
    for how, one in zip(("Docker", "bubblewrap", "the whole command"), ours, strict=True):
        row(
            f"Warm store, one eager run, {how}",
            f"{one:.2f} s",
            f"{bare:.2f} s",
            f"{one / bare:.2f}x the time",
        )
    for how, one in zip(("Docker", "bubblewrap"), ours, strict=False):
        measure = f"The same in {how}, against the slim build without a sandbox"
        row(measure, f"{one:.2f} s", f"{slim:.2f} s", f"{one / slim:.2f}x the time")
    with closing(Forker(docker, latest, needs, ("torch",), warm=False)) as forker:
        (forked,) = medians(lambda: forker.run(spec))
    row("A further attempt", f"{forked:.2f} s", f"{bare:.2f} s", f"{bare / forked:.0f}x faster")


def own_process(latest: str, baseline: Baseline, home: Path) -> None:
    helping, importing = medians(
        lambda: subprocess.run([*BOT, "--help"], capture_output=True, check=True),
        lambda: baseline.run(latest, "import torch"),
    )
    row("`--help`", f"{helping:.2f} s", f"{importing:.2f} s", f"{helping / importing:.0%}")
    flood = home.with_suffix(".py")
    flood.write_text(FLOOD)
    peak = bot(
        home, "run", flood, "--versions", latest, "--no-bisect", *_flags(home, workarounds=True)
    )
    row("Memory, while a script prints without end", f"{peak:.0f} MB", "", "")


def _flags(home: Path, *, workarounds: bool) -> tuple[str | Path, ...]:
    config = home.with_suffix(".yml")
    config.write_text(
        f"store: {{remember_attempts: false}}\nworkarounds: {{enabled: {workarounds}}}"
    )
    return "--python", PYTHON, "--sandbox", "docker", "--config", config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, on a disk with 60 GB free")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir()
    # Both sides then install the same wheels.
    os.environ["TORCH_REPRO_MIRROR_ONLY"] = "1"
    listing = list_all(CONFIG.indexes)
    releases = [
        version
        for version in listing.builds
        if not is_nightly(version) and line_of(version) >= line_of(CONFIG.floor)
    ]
    # Built once for a machine, and not for each store.
    choose_backend("docker", CONFIG.images, Lines())

    print("| Measure | The bot | Baseline | Result |\n|---|---|---|---|")
    for part in arguments.only:
        home, baseline = folder / part, Baseline(folder / "baseline", CONFIG.indexes.pypi)
        if part == "warm":
            bot(home, "builds", "install", releases[-1], "--python", PYTHON, "--sandbox", "docker")
            warm_eager(releases[-1], listing, baseline, home)
            own_process(releases[-1], baseline, home)
            warm_inductor(releases[-1], baseline, home)
        else:
            cold(part, releases, baseline, home)
        shutil.rmtree(home)
        shutil.rmtree(baseline.folder)
        # Or the next clock would also time the disk's clearing up.
        os.sync()


if __name__ == "__main__":
    main()
