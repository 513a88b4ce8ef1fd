import pytest

from torch_repro.source.compile_calls import compile_calls, with_setting


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.compile(f)(x)  # é", "torch.compile(f, backend='eager')(x)  # é"),
        ("@torch.compile\ndef f(): ...", "@torch.compile(backend='eager')\ndef f(): ..."),
        ("torch.compile(f, mode='max-autotune')", "torch.compile(f, backend='eager')"),
        ("net.compile(dynamic=True)", "net.compile(dynamic=True, backend='eager')"),
        ("torch._dynamo.optimize('inductor')(f)", "torch._dynamo.optimize(backend='eager')(f)"),
        (
            "from torch import compile as c\nc(f, backend=mine)",
            "from torch import compile as c\nc(f, backend='eager')",
        ),
        (
            "torch.compile(torch.compile(f))",
            "torch.compile(torch.compile(f, backend='eager'), backend='eager')",
        ),
        ("g = torch.compile(\n  f,\n)\ng()", "g = (torch.compile(f, backend='eager')\n\n)\ng()"),
    ],
)
def test_the_backend_is_changed_in_place(before, after):
    assert with_setting(before, "backend", "eager") == after


@pytest.mark.parametrize(
    "script", ["re.compile('a')", "model.compile(optimizer='sgd')", "compile(a, b, c)", "def ("]
)
def test_other_things_named_compile(script):
    assert compile_calls(script) == []


@pytest.mark.parametrize("script", ["torch.compile(f, **kw)", "partial(torch.compile, mode=m)"])
def test_arguments_that_are_decided_elsewhere_are_left_alone(script):
    assert [call.opaque for call in compile_calls(script)] == [True]
    assert with_setting(script, "backend", "eager") == script


def test_fullgraph_under_its_old_name_and_where_it_is_off_already():
    script = "torch._dynamo.optimize('eager', nopython=True)\ntorch.compile(f)"
    assert with_setting(script, "fullgraph", False) == script.replace("True", "False")
