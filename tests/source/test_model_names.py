import pytest

from torch_repro.source.model_names import named_models


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('AutoModel.from_pretrained("acme/net")', [("acme/net", "main", True)]),
        ('n = "net"\nAutoTokenizer.from_pretrained(n, revision="v2")', [("net", "v2", False)]),
        (
            'AutoConfig.from_pretrained("a/b")\npipeline("fill-mask", model="a/b")',
            [("a/b", "main", True)],
        ),
        (
            'for name in ("a/b", "a/c"):\n    SentenceTransformer(name)',
            [("a/b", "main", True), ("a/c", "main", True)],
        ),
        ('def load(name="a/b"):\n    Net.from_pretrained(name)', [("a/b", "main", True)]),
        ('net.save_pretrained("out")\nNet.from_pretrained("out")', []),
        ('Net.from_pretrained("../a")\nNet.from_pretrained("https://a.example/b")', []),
        ('Net.from_pretrained("a/b", revision="../x")', [("a/b", "main", True)]),
        ('pipeline("fill-mask")\nprint("a/b")', []),
    ],
)
def test_only_names_that_are_loaded_count(script, expected):
    assert [(one.name, one.revision, one.weights) for one in named_models([script])] == expected
