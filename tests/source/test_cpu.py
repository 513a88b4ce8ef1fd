import pytest

from tests.reading.reports import repaired
from torch_repro.source.devices import move_to_cpu


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f('é', device='cuda:1')  # on cuda", "f('é', device='cpu')  # on cuda"),
        ("x.cuda().sum().cuda(0)", "x.cpu().sum().cpu()"),
        ("x.cuda(\n    0\n)\ny = 1", "x.cpu(\n\n)\ny = 1"),
        ('d = f"cuda:{rank}"', 'd = "cpu"'),
        ('d = "cuda:%d" % rank', 'd = "cpu"'),
        ('torch.device("cuda", 1)', 'torch.device("cpu")'),
        ("model.to(rank)", 'model.to("cpu")'),
        ("torch.ones(1, device=0)", 'torch.ones(1, device="cpu")'),
        ("torch.cuda.synchronize()", "None"),
        ("torch.cuda.set_device(d := 'cuda')", "torch.device(d := 'cpu')"),
        ("torch.cuda.amp.autocast(dtype=t)", 'torch.autocast("cpu", dtype=t)'),
        ('init_process_group("nccl")', 'init_process_group("gloo")'),
        ("DDP(m, device_ids=[rank])", "DDP(m, device_ids=None)"),
        ("assert torch.cuda.is_available()", "assert True"),
        ('print(f"on {torch.cuda.get_device_name()}")', "print(f\"on {'cpu'}\")"),
        ("torch.cuda.FloatTensor(1)", "torch.FloatTensor(1)"),
        ('print("cuda is slow", f"{x} cuda")', 'print("cuda is slow", f"{x} cuda")'),
    ],
)
def test_moves(before, after):
    assert move_to_cpu(before) == after


@pytest.mark.parametrize(("gpu", "call"), [(False, "cpu"), (True, "cuda")])
def test_move_is_disclosed_and_only_without_a_gpu(gpu, call):
    candidate = repaired("import torch\ntorch.ones(1).cuda()", gpu=gpu)
    assert candidate.script == f"import torch\ntorch.ones(1).{call}()\n"
    assert candidate.devices.uses_cuda
    assert candidate.devices.moved_to_cpu == ("moved to the CPU" in candidate.repairs) == (not gpu)


def test_speed_on_cuda_needs_the_hardware():
    candidate = repaired("import torch\ntorch.ones(1).cuda()", title="Copying is slow")
    assert candidate.obstacle.kind == "hardware"
