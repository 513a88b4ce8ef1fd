from pathlib import Path

import torch

source, copy = Path("/tmp/weights"), Path("/tmp/copy")
source.write_text("1 2 3")
torch.hub.download_url_to_file(source.as_uri(), str(copy), progress=False)
assert copy.stat().st_mode == source.stat().st_mode, "only the owner can read the download"
