"""The Action's steps through the command line, with the files that a runner provides."""

import json

from typer.testing import CliRunner

from tests.github.server import TOKEN
from torch_repro.cli.app import app


class Job:
    def __init__(self, root, config):
        self.root, self.config, self.folder = root, config, root / "handover"
        self.name = None

    def on(self, name, event):
        self.name = name
        (self.root / "event.json").write_text(json.dumps(event))
        for file in ("outputs", "summary"):
            (self.root / file).write_text("")

    def step(self, name, *flags, **environment):
        environment = {
            "GITHUB_EVENT_NAME": self.name,
            "GITHUB_EVENT_PATH": str(self.root / "event.json"),
            "GITHUB_OUTPUT": str(self.root / "outputs"),
            "GITHUB_STEP_SUMMARY": str(self.root / "summary"),
            "GITHUB_TOKEN": None if name == "run" else TOKEN,
            **environment,
        }
        places = ["--folder", str(self.folder), "--config", str(self.config)]
        return CliRunner().invoke(app, ["action", name, *places, *flags], env=environment)

    def all_steps(self, name, event):
        """The exit status of each step that the workflow would start."""
        self.on(name, event)
        statuses = [self.step("plan").exit_code]
        if self.outputs.get("run") == "true":
            statuses.append(self.step("run").exit_code)
        if self.outputs.get("run") != "false":
            statuses.append(self.step("publish").exit_code)
        return statuses

    def comment(self, github, body, sender="reporter"):
        event = github.event("created", sender, comment=github.add_comment(sender, body))
        return self.all_steps("issue_comment", event)

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in (self.root / "outputs").read_text().splitlines())
