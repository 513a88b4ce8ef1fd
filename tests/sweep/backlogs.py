"""Reports on the tiny torch of the loopback index."""

import json
import re

ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"


def body(code):
    return f"```python\nimport torch\n{code}\n```\n\n```\n{ERROR}\n```\n\ntorch 2.3.0\n"


def issue(number, code, **more):
    return {"number": number, "title": f"Report {number}", "body": body(code), **more}


def write(path, issues):
    path.write_text("".join(f"{json.dumps(one)}\n" for one in issues))
    return path


def attempts_in(log):
    """The attempts that a log shows as made, as key and description."""
    return re.findall(r"^  (\S+): running (.*): done in", log, re.MULTILINE)
