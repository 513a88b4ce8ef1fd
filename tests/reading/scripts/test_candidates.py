import pytest

from tests.reading.reports import SCRIPT, best, fence, reading
from torch_repro.model.report import Attachment, Reply, Report
from torch_repro.reading.read import read
from torch_repro.reading.text.posts import gist_ids

OTHER = "import torch\ntorch.zeros(3).view(2)\n"


def scripts(*arguments, **options):
    return [candidate.script for candidate in reading(*arguments, **options).candidates]


def test_control_comes_after_the_real_script():
    body = f"This works:\n{fence(SCRIPT)}But this fails:\n{fence(OTHER)}"
    candidates = reading(body).candidates
    assert [(c.script, c.role.said_to_fail) for c in candidates] == [(OTHER, True), (SCRIPT, False)]


def test_parts_are_joined():
    parts = ["import torch\nx = torch.ones(2)", "x.add_(1)", "x.view(3)"]
    body = f"First\n{fence(parts[0])}then\n{fence(parts[1])}and this fails:\n{fence(parts[2])}"
    assert best(body).script == "\n\n".join(parts) + "\n"


def test_independent_snippet_borrows_only_imports():
    first = "import torch\nfrom torch.linalg import det\ndet(torch.eye(2))"
    body = f"{fence(first)}This fails:\n{fence('det(torch.ones(2))')}"
    assert "import torch\nfrom torch.linalg import det\n\ndet(torch.ones(2))\n" in scripts(body)


@pytest.mark.parametrize("label", ["In `lib.py`:\n", ""])
def test_files_that_import_each_other(label):
    library = "import torch\ndef make():\n    return torch.ones(1)\n"
    body = label + fence(library) + "and\n" + fence("from lib import make\nmake()")
    (candidate,) = reading(body, "It fails").candidates
    assert (candidate.files, candidate.obstacle) == ({"lib.py": library}, None)


def test_reply_with_a_better_repro_brings_its_error():
    reply = f"A smaller repro:\n{fence(OTHER)}RuntimeError: shape is invalid"
    result = reading(fence("torch.save(model, path)"), "Saving fails", [reply])
    assert (result.candidates[0].script, result.candidates[0].url) == (OTHER, "reply-0")
    assert result.claim.errors[0].message == "shape is invalid"


def test_workaround_never_stands_in_for_the_repro():
    workaround = [f"As a workaround:\n{fence(OTHER)}"]
    assert scripts(fence(SCRIPT), "It fails", workaround)[0] == SCRIPT
    blocked = reading(fence(f"import apex\n{SCRIPT}apex.go()"), "It fails", workaround)
    assert [candidate.obstacle.subject for candidate in blocked.candidates] == ["apex"]


def test_a_script_that_can_run_is_kept_beside_one_for_other_hardware():
    body = fence("import torch\ntorch.ones(1, device='mps')") + "On the CPU:\n" + fence(OTHER)
    first, second = reading(body, "Wrong values").candidates
    assert (first.obstacle, second.obstacle.kind) == (None, "hardware")


def test_gist_gives_the_script_and_the_log():
    files = {"bug.py": OTHER, "log.txt": "RuntimeError: shape is invalid"}
    attachments = [Attachment(name=name, text=text, url="gist") for name, text in files.items()]
    result = read(Report(body="See the gist.", attachments=attachments), gpu=False)
    assert (result.candidates[0].script, result.candidates[0].url) == (OTHER, "gist")
    assert result.claim.errors[0].kind == "RuntimeError"


def test_gist_ids_come_from_github_only():
    one, two = "a1" * 16, "b2" * 16
    body = f"(https://gist.github.com/ann/{one}) https://evil.test/gist.github.com/{'c' * 32}"
    reply = Reply(body=f"https://gist.githubusercontent.com/ann/{two}/raw/x.py {body}")
    assert gist_ids(Report(body=body, replies=(reply,))) == (one, two)


@pytest.mark.parametrize("wrap", [fence, str])
def test_given_code_and_error_replace_those_found(wrap):
    body = fence(SCRIPT) + "KeyError: 1"
    result = reading(body, code=wrap("torch.zeros(3).view(2)"), error="is invalid")
    assert [candidate.script for candidate in result.candidates] == [OTHER]
    assert [(error.kind, error.message) for error in result.claim.errors] == [(None, "is invalid")]


def test_python_file_is_taken_whole():
    code = '"""\n```\nnot code\n```\n"""\n' + OTHER
    assert read(Report(body=code, is_script=True), gpu=False).candidates[0].script == code
