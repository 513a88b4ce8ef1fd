"""What no sandbox may allow. Every target is a file or a listener that the test sets up."""

import json
import os
import socket

import pytest

from torch_repro.util.errors import ObstacleError

pytestmark = pytest.mark.sandbox

ATTEMPTING = """\
import json, os
def works(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return False
    return True
"""


def answers(run, expression):
    seen = run(f"{ATTEMPTING}print(json.dumps({expression}))")
    assert seen.exit_code == 0, seen.stderr
    return json.loads(seen.stdout)


def test_no_token_and_no_host_file(start, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_TOKEN", "planted-token")
    planted = tmp_path / "planted.txt"
    planted.write_text("planted-token")
    run = start()
    assert "planted-token" not in str(answers(run, "dict(os.environ)"))
    assert answers(run, f"os.path.exists({str(planted)!r})") is False
    assert answers(run, f"os.path.exists({__file__!r})") is False


def test_no_network(start):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"works(__import__('socket').create_connection, {listener.getsockname()}, 2)"
        run = start()
        assert answers(run, connect) is False
    assert answers(run, "[name for _, name in __import__('socket').if_nameindex()]") == ["lo"]


def test_only_scratch_is_writable(start, tmp_path):
    layer = tmp_path / "layer"
    layer.mkdir()
    layer.chmod(0o777)
    folders = ["/opt/extras", "/opt/python", "/", "/usr/bin", "/etc", "/dev", "/tmp", "/dev/shm"]
    writes = f"[f for f in {folders} if works(open, f + '/written', 'w')]"
    assert answers(start({"extras": layer}), writes) == ["/tmp", "/dev/shm"]
    assert list(layer.iterdir()) == []


def test_no_privileges(start, tmp_path):
    layer = tmp_path / "layer"
    layer.mkdir()
    layer.chmod(0o755)
    (layer / "private").touch(mode=0o600)
    run = start({"extras": layer})
    status = answers(run, "open('/proc/self/status').read()")
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status
    assert answers(run, "os.getuid()") == 65534
    if os.geteuid() == 0:
        assert answers(run, "works(open, '/opt/extras/private')") is False


def test_the_supervisor_is_out_of_reach(start):
    run = start()
    assert answers(run, "works(open, '/proc/1/fd/1', 'w')") is False
    assert run("import os\nfor number in (2, 9, 15, 19): os.kill(1, number)").exit_code == 0
    assert run("print('torch-repro-reply:{}')").stdout == "torch-repro-reply:{}\n"


def test_a_report_cannot_steer_the_loader(start):
    env = {"LD_PRELOAD": "/tmp/x.so", "PYTHONPATH": "/tmp", "TORCH_LOGS": "dynamo"}
    script = "import os\nprint(os.environ.get('LD_PRELOAD'), os.environ['TORCH_LOGS'])"
    assert start()(script, env=env).stdout == "None dynamo\n"


def test_a_forged_record_is_refused(start):
    record = {"uncaught": {"chain": 5}, "caught": [], "prints": [], "graph_breaks": []}
    record |= {"imported_dynamo": False, "reached": None, "measured": None}
    script = f"open('/tmp/harness/records/0', 'w').write({json.dumps(record)!r})"
    with pytest.raises(ObstacleError, match="garbled"):
        start()(script)


EXCESSES = {
    "processes": "import os, time\nfor _ in range(8):\n    try: os.fork()\n"
    "    except OSError: pass\ntime.sleep(30)",
    "memory": "import time\nheld = [b'x' * 2**24 for _ in range(64)]\ntime.sleep(30)",
    "disk": "with open('big', 'wb') as file:\n    for _ in range(200): file.write(b'x' * 2**20)",
    "output": "while True: print('x' * 10000)",
    "time": "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\ntime.sleep(60)",
}


@pytest.mark.parametrize("limit", EXCESSES)
def test_each_limit_ends_in_a_clear_result(start, limit):
    seconds = 1 if limit == "time" else 20
    run = start(seconds=seconds, memory_mb=400, processes=40, disk_mb=32, output_mb=2)
    seen = run(EXCESSES[limit])
    assert seen.limit == limit
    assert len(seen.stdout) < 100_000
    if limit == "time":
        assert 'repro.py", line 3' in seen.stderr
    assert run("print('still usable')").stdout == "still usable\n"
