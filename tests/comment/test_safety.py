"""Whatever a Finding's strings hold, GitHub's own parser must see them as text."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.comment.samples import finding, run
from torch_repro.comment.render import render
from torch_repro.model.finding import Verdict
from torch_repro.util.text import printable

PIECES = [
    *("@octocat", "@org/team", "#12", "GH-12", "a/b#3", "deadbeef1", ":tada:", "me@example.com"),
    *("https://example.com", "www.example.com", "[a](//b)", "![a](b)", "[^1]", "[a]: b", "&#64;a"),
    *("<img src=x>", "</details>", "<!--", "-->", "<!-- torch-repro", "$x$", "*a*", "~~a~~"),
    *("`", "``", "```", "~~~", "`" * 300, "|", "\\", "\\|", "(", ")", "'", ".", ":", "!", "_"),
    *("\n", "\n\n", "\r", " ", "    ", "# ", "- ", "1.", "> ", "---", "a"),
    *("\x1b[31m", "\x1b]0;x\x07", "\x00", "\x9b", "\u202e", "\u2028", "\x0c"),
]
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join)


def filled(verdict, text, count=1):
    """A Finding with `text` in every string."""
    texts = [f"{text}{index or ''}" for index in range(count)]
    obstacles = [{"kind": kind, "subject": text} for kind in ("limit", "package")]
    runs = []
    for index, item in enumerate(texts):
        strings = dict.fromkeys(("summary", "traceback", "stdout", "stderr"), item)
        runs += [
            run(f"x2.{index}.0", reworded=True, **strings),
            run(f"o2.{index}.1", **strings),
            run(f"?2.{index}.2", **strings),
            *(run(f"!2.{index}.{3 + n}", obstacle=o, **strings) for n, o in enumerate(obstacles)),
        ]
    return finding(
        verdict,
        runs=runs,
        obstacle=obstacles[0],
        workarounds=[{"title": item, "url": item} for item in texts],
        options={"error": text},
        **dict.fromkeys(("script", "script_url", "reported", "reported_torch", "source"), text),
        **dict.fromkeys(("repairs", "packages", "untested", "notes"), texts),
        **dict.fromkeys(("files", "env"), dict.fromkeys(texts, text)),
    )


class Page(HTMLParser):
    """The elements of a rendered comment, and its text outside code."""

    def __init__(self, comment):
        super().__init__()
        self.tags, self.live_text, self.in_code = [], "", False
        # Unsafe, so that HTML which slipped through shows as elements.
        options = cmarkgfm.Options.CMARK_OPT_UNSAFE | cmarkgfm.Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(comment, options))

    def handle_starttag(self, tag, attrs):
        self.in_code = tag == "code"
        if not self.in_code:
            self.tags.append(tag)

    def handle_endtag(self, tag):
        self.in_code = False

    def handle_comment(self, data):
        self.tags.append("!--")

    def handle_data(self, data):
        self.live_text += " " if self.in_code else data


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sampled_from(Verdict.__args__), hostile)
@example("changed", " ".join(PIECES[:20]))
@example("inconclusive", "\n".join(PIECES[20:]))
def test_text_stays_text(verdict, text):
    text += "x"
    comment = render(filled(verdict, text))
    page = Page(comment)
    assert page.tags == Page(render(filled(verdict, "x"))).tags
    assert not re.search(r"[@#$<>&\[\]`]|GH-\d|:\w+:|\bdeadbeef1\b", page.live_text)
    assert "<!-- torch-repro" not in comment
    assert comment == printable(comment)


@pytest.mark.parametrize("text", ["@ " * 200, "`|😀\n" * 3_500], ids=len)
def test_the_comment_always_fits(text):
    comment = render(filled("changed", text, count=10))
    assert len(comment) <= 65_536
    assert Page(comment).tags.count("details") == comment.count("\n</details>")


def test_a_long_traceback_keeps_both_ends():
    traceback = "first line\n" + "  frame\n" * 50_000 + "Error: last line"
    comment = render(finding("reproduced", runs=[run("x2.4.0", traceback=traceback)]))
    assert re.search(r"first line\n.*characters cut.*\nError: last line\n```", comment, re.DOTALL)
