"""Files as people have them."""

import json
from datetime import date

import nbformat
import pytest
from nbformat import v4

from tests.reading.reports import best, fence, reading
from torch_repro.github.markers import RESULT, mark
from torch_repro.github.sources import load_report, report_in
from torch_repro.reading.read import read
from torch_repro.util.errors import BadInputError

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


def test_a_notebook_runs_as_it_ran():
    error = v4.new_output("error", ename="RuntimeError", evalue="no such shape", traceback=[])
    cells = [
        (1, "from google.colab import drive\ndrive.mount('/content/drive')\nimport torch"),
        (2, "%%bash\necho set up\nls"),
        (3, "pip install torch"),
        (4, "%%writefile helper.py\nSIZE = 2"),
        (5, "%%writefile data/sizes.txt\nnot: Python!"),
        (None, "never_ran()"),
        (7, "x.view(3)"),
        (6, "%%time\nimport helper\nx = torch.ones(helper.SIZE)"),
    ]
    found = notebook(
        *(
            v4.new_code_cell(text, execution_count=at, outputs=[error] * (at == 7))
            for at, text in cells
        )
    )
    (repro,) = found.candidates
    lines = ["import torch", "import helper", "x = torch.ones(helper.SIZE)", "x.view(3)"]
    assert (list(filter(None, repro.script.split("\n"))), repro.obstacle) == (lines, None)
    assert repro.files == {"helper.py": "SIZE = 2\n", "data/sizes.txt": "not: Python!\n"}


CODE = 'import torch\ndef f():\n    """\n    Doc.\n    """\n    torch.ones(2).view(3)\nf()\n'
CLEAN = f"# “Größe” fails\n\n```python\n{CODE}```\n\n```\nRuntimeError: no such shape\n```\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace("```", "'" * 3).encode(),
        CLEAN.replace("```python", "```").replace("```", "'" * 3).encode(),
        b'{"lr": 0.1} is my config.\n\n' + CLEAN.encode(),
    ],
)
@pytest.mark.parametrize("name", ["report.MD", "report"])
def test_a_report_is_read_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    report = load_report(str(tmp_path / name))
    found = read(report, gpu=False)
    assert (found.script, found.claim.errors[0].message) == (CODE, "no such shape")
    assert "“Größe”" in report.body


def test_json_lines_are_read_however_they_were_saved(tmp_path):
    lines = (
        json.dumps(FROM_GH | {"number": n, "body": "é\u2028"}, ensure_ascii=False) for n in (1, 2)
    )
    (tmp_path / "a.jsonl").write_bytes("\r\r".join(lines).encode("utf-16"))
    assert load_report(f"{tmp_path}/a.jsonl#2").body == "é\u2028"
