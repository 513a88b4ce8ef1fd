"""What a caller cannot do, and the errors that tell it what to do instead."""

import json
import os
from pathlib import Path

import pytest
import yaml

from tests.github.server import TOKEN, FakeGitHub
from tests.mcp.client import case, serving
from tests.support.machine import torch_repro
from torch_repro.mcp.access import default_folders

CASE = case("import torch\ntorch.ones(1)")
REPORT = (
    "It crashes.\n\n```python\nimport torch\nimport flash_attn\nflash_attn.run(torch.ones(1))\n```"
)
OUTSIDE = "outside the server's folders"


@pytest.fixture(scope="module")
def github():
    fake = FakeGitHub()
    fake.issue["body"] = REPORT
    yield fake
    fake.close()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("top")
    folder = top / "work"
    for name in ("private.md", "work-too/a.md", "work/.env", "work/.git/config", "more/b.md"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(REPORT)
    for place in (top, folder):
        (place / "issues.jsonl").write_text(json.dumps({"number": 3, "body": REPORT}))
    (folder / "link.md").symlink_to(top / "private.md")
    (folder / "issues.jsonl#4").symlink_to(top / "private.md")
    (folder / "up").symlink_to(top)
    os.mkfifo(folder / "pipe")
    return folder


@pytest.fixture(scope="module")
def agent(folder, github):
    flags = ("--folder", ".", "--folder", "../more")
    with serving(folder, *flags, GITHUB_API_URL=github.url, GITHUB_TOKEN=TOKEN) as agent:
        yield agent


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("../private.md", OUTSIDE),
        ("{top}/private.md", OUTSIDE),
        ("../absent.md", OUTSIDE),
        ("../work-too/a.md", OUTSIDE),
        ("../issues.jsonl#3", OUTSIDE),
        ("../issues.jsonl, line 1", OUTSIDE),
        ("up/issues.jsonl#3", "also the name of a file"),
        ("link.md", OUTSIDE),
        ("issues.jsonl#4", OUTSIDE),
        (".env", "is hidden"),
        (".git/config", "is hidden"),
        ("file://{top}/private.md", "is not fetched"),
        ("{github}/fix.diff", "is not fetched"),
        ("pipe", "there is no file"),
        ("-", "there is no file"),
    ],
)
def test_no_other_file_or_address_is_read(agent, folder, github, path, said):
    path, before = path.format(top=folder.parent, github=github.url), len(github.requests)
    assert said in agent.refusal("extract", source=path)
    assert said in agent.refusal("start", source=path)
    assert said in agent.refusal("start", case=CASE, options={"patch": path})
    assert len(github.requests) == before


@pytest.mark.parametrize("source", ["issues.jsonl#3", "../more/b.md", "acme/widgets#7"])
def test_what_it_may_read_comes_with_what_is_missing(agent, source):
    read = agent.call("extract", source=source)
    assert "flash_attn.run" in yaml.safe_load(read["case"])["bugs"][0]["scripts"][0]["code"]
    assert read["obstacle"] == {"kind": "package", "subject": {"untrusted": "flash_attn"}}
    assert read["missing"][0].startswith("Replace that package's part")


@pytest.mark.parametrize(
    "own", [{"folder": ".."}, {"folder": "/etc"}, {"good": "../old.txt"}, {"bad": ".env"}]
)
def test_a_project_and_its_sides_lie_in_the_servers_folders(agent, own):
    given = {"folder": ".", "command": ["python", "a.py"], "good": "2.1", "bad": "2.2"}
    assert "the server's folders" in agent.refusal("start_project", **given | own)


def test_a_brief_case_leaves_out_what_no_script_can_use(agent, folder):
    log = "\n".join(f"step {number} of the training went well" for number in range(30))
    versions = "[pip3] einops==0.7.0\n[pip3] numpy==1.26.4\n[pip3] nvidia-cublas-cu12==12.6.4.1"
    (folder / "long.md").write_text(f"It is odd:\n\n```\n{log}\n```\n\n```\n{versions}\n```")
    whole = agent.call("extract", source="long.md", explain=True)
    brief = agent.call("extract", source="long.md", characters=200)
    assert ("nvidia-cublas" in whole["case"], "nvidia-cublas" in brief["case"]) == (True, False)
    assert [*yaml.safe_load(brief["case"])["versions"]["packages"]] == ["einops", "numpy"]
    assert (log in whole["report"]["untrusted"], "cut …" in str(brief["report"])) == (True, True)


def test_a_brief_case_and_an_explained_one_read_the_same(agent):
    brief = agent.call("extract", report=REPORT)["case"]
    explained = agent.call("extract", report=REPORT, explain=True)["case"]
    assert ("#" in brief, "# The script never ends." in explained) == (False, True)
    assert agent.call("extract", case=explained)["case"] == brief


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"sandbox": "none"}, "sandbox: unknown key"),
        ({"config": {"sandbox": "none"}}, "config: unknown key"),
        ({"options": {"sandbox": "none"}}, "options.sandbox: unknown key; the keys here are"),
        ({"options": {"with_python": ["python3"]}}, "options.with_python: unknown key"),
        ({"options": {"package": "flash-attn"}}, "not among the allowed packages"),
        ({"options": {"packages": {"flash_attn": "flash-attn"}}}, "unknown key"),
        ({"case": case("pass", versions={"packages": {"einops": "1\nother"}})}, "not a version"),
        ({"case": CASE.replace("- code", "- optional_packages: [x]\n    code")}, "must be one of"),
        ({"options": {"fetch_models": True}}, "fetches no models"),
        ({"options": {"device": "cuda"}}, "runs on the CPU"),
        ({"options": {"env": {"GITHUB_TOKEN": None}}}, "should be a valid string"),
        ({"options": {"env": {"LD_PRELOAD": "x.so"}}}, "keeps this variable for itself"),
        ({"post": True}, "post: unknown key"),
        ({"options": {"version": ["2.4"]}}, "did you mean versions?"),
        ({"options": {"versions": ["newest"]}}, "a build such as 2.4"),
        ({"options": {"python": 3.1}}, 'a text such as "3.12"'),
        ({"bisect": False}, "it belongs inside `options`"),
        ({"source": "issues.jsonl#3"}, "exactly one of"),
        ({"case": None}, "exactly one of"),
        (
            {"case": "bugs:\n- script: []"},
            "line 2: bugs.0.script: unknown key; did you mean scripts?",
        ),
        ({"diff": "", "options": {"patch": "issues.jsonl"}}, "not as both"),
    ],
)
def test_a_run_that_is_refused(agent, arguments, said):
    assert said in agent.refusal("start", **{"case": CASE} | arguments)


def test_other_mistakes(agent):
    assert "not among the allowed" in agent.refusal("extract", report=REPORT, package="flash-attn")
    assert "no run 'run-0'" in agent.refusal("cancel", run="run-0")
    assert "less than or equal to 50" in agent.refusal("result", run="run-1", wait=600)
    assert "the tools are extract, start" in agent.refusal("post", run="run-1")


def test_a_run_on_an_issue_installs_no_other_package_and_posts_nothing(agent, github):
    answer = agent.finish(["comment"], source="acme/widgets#7")
    assert (answer["verdict"], answer["obstacle"]["kind"]) == ("cannot_run", "package")
    assert github.writes == []


@pytest.mark.parametrize(("here", "is_shared"), [("/", False), ("/h/me", False), ("/h/me/a", True)])
def test_the_home_folder_is_never_shared_by_default(here, is_shared):
    assert default_folders(Path(here), Path("/h/me")) == (Path(here),) * is_shared


def test_a_folder_that_is_not_there(tmp_path):
    done = torch_repro("mcp", "--folder", tmp_path / "absent", stdin="")
    assert (done.returncode, "is not a folder" in done.stderr) == (2, True)
