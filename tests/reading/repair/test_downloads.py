import pytest

from tests.reading.reports import best, fence

ERROR = fence("RuntimeError: expected 3 channels, but got 1", "")


@pytest.mark.parametrize(
    ("imports", "written", "repaired"),
    [
        ("from torchvision.models import vgg11", 'vgg11(weights="DEFAULT")', "vgg11(weights=None)"),
        ("from torchvision import models", "models.vgg11(True)", "models.vgg11(None)"),
        (
            "import torchvision.models as m",
            "m.vgg11(weights=m.VGG11_Weights.DEFAULT, dropout=0)",
            "m.vgg11(weights=None, dropout=0)",
        ),
        (
            "from torchvision.models.detection import ssd300_vgg16",
            "ssd300_vgg16(pretrained=True)",
            "ssd300_vgg16(pretrained=False, weights_backbone=None)",
        ),
        (
            "import timm",
            'timm.create_model("vit", pretrained=True)',
            'timm.create_model("vit", pretrained=False)',
        ),
        (
            "from torchvision import datasets",
            'datasets.CIFAR10("data", download=True, transform=print)',
            "torchvision.datasets.FakeData(512, (3, 32, 32), 10, transform=print)",
        ),
    ],
)
def test_scenery_becomes_random_and_cannot_clear_the_report(imports, written, repaired):
    repro = best(fence(f"{imports}\nprint({written})") + ERROR)
    assert f"print({repaired})" in repro.script
    assert repro.role.differs
    assert not repro.obstacle
    assert len([one for one in repro.repairs if "random" in one]) == 1


PRETRAINED = 'from torchvision.models import vgg11\nnet = vgg11(weights="DEFAULT")\n'


@pytest.mark.parametrize(
    ("script", "rest"),
    [
        ("import torch\ntorch.bincount(torch.ones(1).long(), weights=torch.ones(2))", ERROR),
        (PRETRAINED, fence("RuntimeError: invalid hash value (expected 8a7, got 11b)", "")),
        (PRETRAINED + "assert net.features[0].bias.sum() > 1", fence("AssertionError", "")),
        (PRETRAINED + "print(net.features[0].bias)", "The result is wrong: it prints zeros."),
    ],
)
def test_weights_that_matter_stay(script, rest):
    repro = best(fence(script) + rest)
    assert (repro.script.strip(), repro.role.differs) == (script.strip(), False)
