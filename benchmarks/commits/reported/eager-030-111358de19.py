import zipfile

import torch

torch.save(torch.ones(1), "/tmp/größe.pt")
folder = zipfile.ZipFile("/tmp/größe.pt").namelist()[0].partition("/")[0]
assert folder != "archive", "the archive is no longer named after the file"
