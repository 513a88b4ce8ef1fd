import pytest
from hypothesis import given, settings

from tests.comment.samples import finding
from tests.comment.test_safety import Page, hostile
from torch_repro.comment.render import render
from torch_repro.model.finding import CompilerStageName

ENTRY = {
    "title": "Use `reshape`",
    "url": "https://github.com/a/b/tree/1f/repros/view",
    "verified": True,
    "torch": "2.4.0",
    "origin": "catalogue",
    "script": "x.reshape(6)\n",
    "entry": "view",
    "cause": "limit",
    "explanation": "A view never copies.",
    "source": "https://pytorch.org/docs",
}


def test_an_entry_has_its_link_its_build_its_explanation_and_its_snippet():
    comment = render(finding("reproduced", "x2.4.0", workarounds=[ENTRY]))
    assert (
        "\n- [Use `reshape`](https://github.com/a/b/tree/1f/repros/view) (verified on 2.4.0, with"
        " the example below). This is a usage limit, not a bug. A view never copies."
        " [Source](https://pytorch.org/docs).\n"
    ) in comment
    assert "```python\nx.reshape(6)\n```" in comment


@pytest.mark.parametrize("name", CompilerStageName.__args__)
def test_the_layer_is_one_line_that_names_the_build(name):
    comment = render(finding("reproduced", "x2.4.0", layer={"name": name, "torch": "2.4.0"}))
    (line,) = (part for part in comment.split("\n\n") if part.startswith("**Layer:**"))
    assert "On 2.4.0" in line
    assert "\n" not in line


def filled(text, count=1):
    strings = dict.fromkeys(("title", "url", "script", "entry", "explanation"), text)
    workarounds = [
        ENTRY | strings | {"origin": origin, "source": f"{text}y"}
        for origin in ("catalogue", "reply")
    ]
    return render(finding("reproduced", "x2.4.0", workarounds=workarounds * count))


@settings(max_examples=40)
@given(hostile)
def test_entries_and_replies_stay_text(text):
    page = Page(filled(text + "x"))
    assert page.tags == Page(filled("x")).tags
    assert not set("@#<>[]`") & set(page.live_text)


def test_long_snippets_fit():
    assert len(filled("word\n" * 5_000, count=4)) <= 65_536
