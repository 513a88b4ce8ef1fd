"""Times the Action's three jobs, from an opened issue to its comment, in each given checkout.

    python -m benchmarks.action REPORT CHECKOUT...

Each job installs the bot anew, as on a hosted runner. GitHub is the tests' imitation, and the time
that GitHub takes to start a job is not in it. A first round fills the store.
"""

import argparse
import json
import os
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import medians
from tests.github.server import TOKEN, FakeGitHub


def answer(checkout: Path, report: Path) -> None:
    github = FakeGitHub()
    github.issue["body"] = report.read_text()
    with TemporaryDirectory() as scratch:
        Path(scratch, "event.json").write_text(json.dumps(github.event("opened")))
        Path(scratch, "config.yml").write_text("store: {remember_attempts: false}\n")
        env = os.environ | {
            "TORCH_REPRO_MIRROR_ONLY": "1",
            "PIP_NO_CACHE_DIR": "1",
            "PYTHONDONTWRITEBYTECODE": "",
            "GITHUB_API_URL": github.url,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_EVENT_NAME": "issues",
            "GITHUB_EVENT_PATH": f"{scratch}/event.json",
            "RUNNER_TEMP": scratch,
            "INPUT_CONFIG": f"{scratch}/config.yml",
            "INPUT_DRY_RUN": "false",
            "INPUT_SANDBOX": "docker",
        }
        for job in ("plan", "run", "publish"):
            subprocess.run(["rm", "-rf", f"{scratch}/torch-repro-venv"], check=True)
            for step in ("install", job):
                command = ["bash", str(checkout / "bot/action.sh"), step]
                own = env | {"INPUT_STEP": job}
                subprocess.run(command, env=own, cwd=scratch, check=True, capture_output=True)
    github.close()
    assert github.posted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("checkouts", type=Path, nargs="+")
    given = parser.parse_args()
    works = (partial(answer, checkout.resolve(), given.report) for checkout in given.checkouts)
    for checkout, seconds in zip(given.checkouts, medians(*works, times=1), strict=True):
        print(f"{checkout}: {seconds:.0f} s")


if __name__ == "__main__":
    main()
