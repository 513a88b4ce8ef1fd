import ast

import pytest

from torch_repro.source.devices import gpus_needed


@pytest.mark.parametrize(
    ("code", "processes", "needed"),
    [
        ("x.cuda()", None, 1),
        ("x.to('cuda:0')", None, 1),
        ("x.to('cuda:3')", None, 4),
        ("x.cuda(1)", None, 2),
        ("torch.ones(5, device=1)", None, 2),
        ("torch.cuda.set_device(2)", None, 3),
        ("if torch.cuda.device_count() > 1:\n    x.to('cuda:1')", None, 1),
        ("def unused():\n    x.to('cuda:1')", None, 1),
        ("assert torch.cuda.device_count() >= 2", None, 2),
        ("assert ok and torch.cuda.device_count() > 3, 'four'", None, 4),
        ("if torch.cuda.device_count() < 2:\n    print('no')\n    sys.exit(0)", None, 2),
        ("def f():\n    if torch.cuda.device_count() <= 1:\n        return", None, 2),
        ("if torch.cuda.device_count() < 2:\n    devices = ['cuda:0']", None, 1),
        ("dist.init_process_group('nccl')", 4, 4),
        ("dist.init_process_group('gloo')", 4, 1),
    ],
)
def test_gpus_needed(code, processes, needed):
    assert gpus_needed(ast.parse(code), processes) == needed
