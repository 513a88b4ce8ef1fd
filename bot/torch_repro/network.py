"""The switch for closed networks."""

import os


def mirror_only() -> bool:
    """Whether PyPI, or its mirror, is the only service that may be contacted."""
    return os.environ.get("TORCH_REPRO_MIRROR_ONLY", "").lower() not in {"", "0", "false", "no"}
