import torch
from torch.nn.functional import interpolate

torch.manual_seed(0)
for rows, new_rows in [(399, 437), (403, 377)]:
    image = torch.randint(256, (1, 3, rows, 8), dtype=torch.uint8)
    for corners in (False, True):
        options = {"size": (new_rows, 8), "mode": "bilinear", "align_corners": corners}
        gap = (interpolate(image, **options) - interpolate(image.float(), **options)).abs().max()
        assert gap < 2, (rows, corners, gap)
