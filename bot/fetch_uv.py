"""Fetches the uv that the lock file pins. It needs only Python 3.6, and no pip.

Usage: fetch_uv.py INDEX LOCK_FILE TARGET
"""

import hashlib
import html
import io
import platform
import re
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

SECONDS = 60


def fetch_uv(index: str, lock: str, target: Path) -> None:
    ((version, hashes),) = re.findall(r"^uv==(\S+)((?:.*\\\n)+.*)", lock, re.MULTILINE)
    with urlopen(index.rstrip("/") + "/uv/", timeout=SECONDS) as page:
        links = re.findall(r'href="([^"#]+)', page.read().decode())
        addresses = [urljoin(page.geturl(), html.unescape(link)) for link in links]
    wheel_name = rf"/uv-{re.escape(version)}-py3-none-manylinux[^/]*_{platform.machine()}\."
    wheels = [address for address in addresses if re.search(wheel_name, address)]
    if not wheels:
        raise ValueError(f"the index has no uv {version} for {platform.machine()}")
    with urlopen(wheels[0], timeout=SECONDS) as answer:
        wheel = answer.read()
    if hashlib.sha256(wheel).hexdigest() not in hashes:
        raise ValueError("the wheel's hash is not in the lock file")
    target.write_bytes(zipfile.ZipFile(io.BytesIO(wheel)).read(f"uv-{version}.data/scripts/uv"))
    target.chmod(0o755)


if __name__ == "__main__":
    try:
        fetch_uv(sys.argv[1], Path(sys.argv[2]).read_text(), Path(sys.argv[3]))
    except (OSError, ValueError) as error:
        print(f"::error::torch-repro could not fetch uv, with which it gets a Python: {error}")
        sys.exit(1)
