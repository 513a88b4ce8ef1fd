import re

import pytest

from tests.comment.samples import BY_VERDICT, finding
from torch_repro.comment.render import render
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import DATA


def test_an_override_replaces_one_file_and_is_safe_without_filters(tmp_path):
    (tmp_path / "notes.md.j2").write_text("\n**Ours:** {{ finding.notes[0] }}\n")
    comment = render(finding("reproduced", "x2.4.0", notes=["ask @team"]), tmp_path)
    assert comment.startswith("**Reproduced:**")
    assert "**Ours:** ask `@team`" in comment


@pytest.mark.parametrize(
    "mistake",
    [
        "{% if %}",
        "{{ finding.verdikt }}",
        "{{ 1 / 0 }}",
        "{{ finding | no_such_filter }}",
        '{% include "missing.md.j2" %}',
        "{{ finding.__class__.__mro__ }}",
        "{{ finding.parse_file('notes.md.j2') }}",
    ],
)
def test_a_broken_override_is_named_with_its_line(tmp_path, mistake):
    (tmp_path / "notes.md.j2").write_text(f"fine\n{mistake}\n")
    with pytest.raises(BadInputError, match=r"notes\.md\.j2, line 2: "):
        render(BY_VERDICT["fixed"], tmp_path)


def test_an_override_that_cannot_fit_is_refused(tmp_path):
    (tmp_path / "comment.md.j2").write_text("x" * 70_000)
    with pytest.raises(BadInputError, match="more than 58,000 characters"):
        render(BY_VERDICT["fixed"], tmp_path)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="does not exist"):
        render(BY_VERDICT["fixed"], tmp_path / "typo")


def test_no_template_starts_a_value_with_a_space_as_values_are_stripped():
    texts = (path.read_text() for path in (DATA / "templates").glob("*.j2"))
    assert not [one for text in texts for one in re.findall(r'\{\{(?:[^}]* else)? " \w.*', text)]
