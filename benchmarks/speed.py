"""One report at a time: the bot against the baseline. Prints a Markdown table."""

import argparse
import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from benchmarks.baseline import Baseline
from benchmarks.measuring import BOT, PYTHON, bot, gigabytes, medians, remove, row
from torch_repro.builds.listing import list_all
from torch_repro.cli.terminal import Lines
from torch_repro.model.axis import is_nightly, line_of
from torch_repro.model.config import Config
from torch_repro.model.finding import Finding
from torch_repro.model.reading import Reading
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.sandbox.choosing import choose_backend

REPORTS = Path(__file__).parent / "reports"
PARTS = ("eager", "dynamo", "inductor", "fix", "silent", "native", "warm")
FLOOD = "import torch\nwhile True:\n    print(torch.__name__ * 100_000)\n"
VERDICT, RANGE = "result: reproduces on", ("result: came in between", "result: went away between")


def reading_of(name: str) -> Reading:
    return read(Report(body=(REPORTS / f"{name}.md").read_text()), gpu=False)


def cold(kind: str, releases: list[str], baseline: Baseline, home: Path) -> None:
    reading, result = reading_of(kind), home.with_suffix(".json")
    claim, script = reading.claim, reading.candidates[0].script
    sign = claim.errors[0].message if claim.errors else claim.outputs[0].strip()
    ours = bot(
        home, "run", REPORTS / f"{kind}.md", *_flags(home, workarounds=True), "--json", result
    )
    os.sync()
    started = time.monotonic()
    found = baseline.bisect(releases, str(reading.reporter.torch), script, sign)
    theirs, first = time.monotonic() - started, (baseline.first_answer or 0) - started

    finding = Finding.model_validate_json(result.read_bytes())
    failing = [run.torch for run in finding.runs if run.outcome == "same_failure"]
    # Where no older build passes, the bot does not look for the first patch that fails.
    first_bad = finding.introduced.first_bad if finding.introduced else found[0]
    if found != (first_bad, failing[-1]) or not (finding.introduced or finding.gone):
        raise RuntimeError(f"{kind}: the bot fails on {failing}, and the baseline on {found}")
    builds = str(len(finding.runs)), str(len(baseline.probed))
    row(f"Builds, {kind}", *builds, f"{found[0]} to {found[1]} fail")
    _times(f"Empty store, {kind}, to the range", ours.until(RANGE), theirs)
    _times(f"Empty store, {kind}, to the first verdict", ours.until(VERDICT), first)
    used, by_hand = gigabytes(home), gigabytes(baseline.folder)
    row(f"Disk, {kind}", f"{used:.1f} GB", f"{by_hand:.1f} GB", f"{used / by_hand:.0%}")


def warm(latest: str, baseline: Baseline, home: Path) -> None:
    bot(home, "builds", "install", latest, "--python", PYTHON, "--sandbox", "docker")
    run = partial(bot, home, "run", "--versions", latest, "--no-bisect")
    eager, inductor = (reading_of(one).candidates[0].script for one in ("eager", "inductor-new"))
    bare, *ours = medians(
        lambda: baseline.run(latest, eager),
        lambda: run(REPORTS / "eager.md", *_flags(home, "docker")),
        lambda: run(REPORTS / "eager.md", *_flags(home, "bubblewrap")),
    )
    for sandbox, one in zip(("Docker", "bubblewrap"), ours, strict=True):
        _times(f"Warm store, one eager run, the whole command in {sandbox}", one, bare)
    verdicts: list[float] = []
    theirs, whole = medians(
        lambda: baseline.run(latest, inductor),
        lambda: verdicts.append(
            run(REPORTS / "inductor-new.md", *_flags(home, workarounds=True)).until(VERDICT)
        ),
        times=2,
    )
    to_verdict = statistics.median(verdicts[1:])
    _times("Warm store, a new Inductor report, to its verdict", to_verdict, theirs)
    _times("The same, to the end of its workarounds", whole, theirs)
    (helping,) = medians(lambda: subprocess.run([*BOT, "--help"], capture_output=True, check=True))
    _times("`--help`, against the eager run", helping, bare)
    flood = home.with_suffix(".py")
    flood.write_text(FLOOD)
    peak = run(flood, *_flags(home)).peak_megabytes
    row("Memory, while a script prints without end", f"{peak:.0f} MB", "", "")


def _times(measure: str, ours: float, theirs: float) -> None:
    ratio = f"{theirs / ours:.2f}x faster" if ours < theirs else f"{ours / theirs:.2f}x the time"
    row(measure, f"{ours:.1f} s", f"{theirs:.1f} s", ratio)


def _flags(
    home: Path, sandbox: str = "docker", *, workarounds: bool = False
) -> tuple[str | Path, ...]:
    config = home.with_suffix(".yml")
    config.write_text(f"workarounds: {{enabled: {workarounds}}}\ncommits: {{enabled: false}}\n")
    return "--python", PYTHON, "--sandbox", sandbox, "--config", config, "--fresh"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, on a disk with 50 GB free")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    folder, config = arguments.folder.resolve(), Config()
    folder.mkdir()
    # Both sides then install the same wheels.
    os.environ["TORCH_REPRO_MIRROR_ONLY"] = "1"
    releases = [
        version
        for version in list_all(config.indexes).builds
        if not is_nightly(version) and line_of(version) >= line_of(config.floor)
    ]
    # Built once for a machine, and not for each store.
    choose_backend("docker", config.images, Lines())

    print("| Measure | The bot | Baseline | Result |\n|---|---|---|---|")
    for part in arguments.only:
        home, baseline = folder / part, Baseline(folder / "baseline", config.indexes.pypi)
        if part == "warm":
            warm(releases[-1], baseline, home)
        else:
            cold(part, releases, baseline, home)
        remove(home, baseline.folder)


if __name__ == "__main__":
    main()
