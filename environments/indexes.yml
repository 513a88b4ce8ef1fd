# Where torch builds are listed. `{variant}` is `cpu` or a CUDA variant such as `cu126`.
releases: https://download.pytorch.org/whl/{variant}
nightlies: https://download.pytorch.org/whl/nightly/{variant}
# Serves all dependencies, and the releases that the first index does not.
pypi: https://pypi.org/simple
