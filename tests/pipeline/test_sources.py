"""Files as people have them."""

import json
from datetime import date

import nbformat
import pytest
from nbformat import v4

from tests.reading.reports import best, fence, reading
from torch_repro.errors import BadInputError
from torch_repro.github.markers import RESULT, mark
from torch_repro.pipeline.sources import load_report, report_in
from torch_repro.reading.read import read

BODY = fence("import torch\ntorch.ones(2).view(3)") + "\nIt raises."
FROM_GH = {
    "number": 7,
    "title": "view fails",
    "body": BODY,
    "createdAt": "2024-03-05T10:00:00Z",
    "url": "https://github.com/acme/widgets/issues/7",
    "comments": [{"author": {"login": "kim"}, "body": "Same here.", "createdAt": "2024-03-06"}],
}


def notebook(*cells):
    made = v4.new_notebook(cells=list(cells), metadata={"language_info": {"name": "python"}})
    return read(report_in(nbformat.writes(made), "bug.ipynb"), gpu=False)


def test_a_notebook_gives_its_cells_up_to_the_one_that_failed():
    error = v4.new_output("error", ename="RuntimeError", evalue="no such shape", traceback=[])
    found = notebook(
        v4.new_code_cell("%pip install torch\nimport torch\nx = torch.ones(2)"),
        v4.new_code_cell("x.view(3)", outputs=[error]),
        v4.new_code_cell("x.view(2)"),
    )
    assert found.script.split() == ["import", "torch", "x", "=", "torch.ones(2)", "x.view(3)"]
    assert [error.message for error in found.claim.errors] == ["no such shape"]


def test_a_notebook_prints_the_values_that_it_showed():
    shown = v4.new_output("execute_result", data={"text/plain": "tensor(3.)"})
    found = notebook(
        v4.new_markdown_cell("The result is wrong."),
        v4.new_code_cell("import torch\ntorch.ones(2).sum()", outputs=[shown]),
    )
    assert "print(repr((torch.ones(2).sum())))" in found.script
    assert found.claim.outputs == ("tensor(3.)",)


@pytest.mark.parametrize("source", ["issue.json", "-"])
@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: [one], lambda one: [[one], []]])
def test_the_json_of_gh_keeps_its_date_and_replies(source, wrap):
    report = report_in(json.dumps(wrap(FROM_GH)), source)
    assert (report.body, report.created) == (BODY, date(2024, 3, 5))
    assert [reply.body for reply in report.replies] == ["Same here."]


def test_one_issue_is_picked_from_pages_of_them(tmp_path):
    path = tmp_path / "pages.json"
    path.write_text(json.dumps([FROM_GH | {"number": 6, "body": "Other"}]) + json.dumps([FROM_GH]))
    assert load_report(f"{path}#7").body == BODY
    with pytest.raises(BadInputError, match="holds 2 issues"):
        load_report(str(path))


def test_the_bots_own_comment_is_no_reply():
    own = {"author": {"login": "github-actions"}, "body": mark(f"**Reproduced:** {BODY}", RESULT)}
    assert report_in(json.dumps(FROM_GH | {"comments": [own]}), "issue.json").replies == ()


@pytest.mark.parametrize(
    ("text", "source", "cause"),
    [
        ('{"cells": 3', "bug.ipynb", "not a Jupyter notebook"),
        ("[]", "issues.json", "holds 0 issues"),
        ('{"message": "Not Found"}', "-", "body"),
    ],
)
def test_what_cannot_be_read_is_named(text, source, cause):
    with pytest.raises(BadInputError, match=cause):
        report_in(text, source)


@pytest.mark.parametrize("text", ["a\u200bb\u00a0c", "x" * 20_000])
def test_valid_python_runs_as_written(text):
    code = f'import torch\nprint(len("{text}"), torch.ones(1))\n'
    found = best(fence(code))
    assert (found.script, found.repairs) == (code, ())


def test_a_gist_that_was_not_read_is_noted():
    assert reading("It fails: https://gist.github.com/kim/" + "a1" * 16).unread_gists
