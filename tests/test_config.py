import pytest

from torch_repro.app.config import load_config
from torch_repro.model.config import Config
from torch_repro.util.errors import BadInputError


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "config.yml"
        path.write_bytes(text.encode(encoding))
        return load_config(path)

    return load


def test_the_file_is_optional(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config(None) == Config()
    (tmp_path / ".github").mkdir()
    (tmp_path / ".github/torch-repro.yml").write_text("sandbox: docker")
    assert load_config(None).sandbox == "docker"
    with pytest.raises(BadInputError, match=r"named\.yml: No such file"):
        load_config(tmp_path / "named.yml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_people_type_and_save_it(load, encoding):
    text = "python: 3.10\r\nfloor: 1.10\r\nstore:\r\n  max_gb: 7.5\r\nlimits:\r\n  # seconds: 5\r\n"
    config = load(text, encoding)
    assert (config.python, config.floor, config.store.max_gb) == ("3.10", "1.10", 7.5)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "jobs: 1\nlimits:\n  second: 5",
            r"line 3: limits\.second: unknown key; did you mean seconds",
        ),
        ("sandbox: none", "line 1: sandbox: .*'docker'.*not 'none'"),
        ("limits:\n  memory_mb: -1", r"line 2: limits\.memory_mb: .*greater than 0"),
        ("packages:\n  foo: git+https://example.org/foo", r"line 2: packages\.foo"),
        ("jobs: 1\njobs: 2", "line 2: jobs: the key is given twice"),
        ("templates: nowhere", "line 1: templates: no folder"),
        ("- a list", "the top level"),
        ("limits: [", r"(?s)not valid YAML.*line 1"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, text, complaint):
    with pytest.raises(BadInputError, match=complaint):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_either_spelling_is_read_in_any_encoding(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".github").mkdir()
    text = "github:\r\n  require_label: à vérifier\r\n"
    (tmp_path / ".github/torch-repro.yaml").write_bytes(text.encode(encoding))
    assert (load_config().github.require_label, load_config().file) == ("à vérifier", None)
    (tmp_path / ".github/torch-repro.yml").touch()
    with pytest.raises(BadInputError, match=r"both .*\.yml and .*\.yaml exist"):
        load_config()


def test_keywords_count_in_any_letter_case(tmp_path):
    text = "sandbox: Docker\ngithub:\n  allow: [AUTHOR]\n  labels: {Fixed: Done}\n"
    (tmp_path / "c.yml").write_text(text)
    config = load_config(tmp_path / "c.yml")
    assert (config.sandbox, config.github.allow) == ("docker", ("author",))
    assert config.github.labels == {"fixed": "Done"}
