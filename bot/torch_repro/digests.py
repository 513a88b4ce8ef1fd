"""The hash by which stored things are named and compared."""

import hashlib
import json


def digest(inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()
