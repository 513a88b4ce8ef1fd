from torch_repro.comment.suite import _command
from torch_repro.features.projects.grouping import pytest_script
from torch_repro.model.finding import Finding


def test_the_command_to_rerun_has_only_the_users_arguments():
    finding = Finding(verdict="reproduced", script=pytest_script(["tests", "-k", "a or b"]))
    assert _command(finding) == "python -m pytest tests -k 'a or b'"
