"""Runs scripts on a build under limits. It observes, and never judges."""

from typing import Literal

SandboxName = Literal["auto", "docker", "bubblewrap"]
