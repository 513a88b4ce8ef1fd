"""An issue of the usual shape, and the triggers that it can give."""

import json

from torch_repro.github.events import parse_event

BODY = """\
Viewing a tensor fails.

```python
import torch
torch.ones(5).view(2, 3)
```

```
RuntimeError: shape '[2, 3]' is invalid for input of size 5
```

PyTorch version: 2.4.0
"""


def issue_event(github, action="opened", sender="reporter", **extra):
    return parse_event("issues", json.dumps(github.event(action, sender, **extra)).encode())


def command(github, body="/repro", sender="reporter"):
    event = github.event("created", sender, comment=github.add_comment(sender, body))
    return parse_event("issue_comment", json.dumps(event).encode())


def dispatch(github, sender="maintainer"):
    event = github.event(None, sender, issue=None, inputs={"issue": "7"})
    return parse_event("workflow_dispatch", json.dumps(event).encode())
