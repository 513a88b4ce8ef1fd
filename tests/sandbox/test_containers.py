from docker.models.containers import _create_container_args

from torch_repro.sandbox.backend import Environment
from torch_repro.sandbox.containers import environment_options


def request_for(environment):
    arguments = {"image": "any", "version": "1.41", **environment_options(environment)}
    return _create_container_args(arguments)


def test_gpus_come_by_device_request():
    request = request_for(Environment({}, {}, "12", ("GPU-1", "GPU-2")))
    (devices,) = request["host_config"]["DeviceRequests"]
    assert (devices["DeviceIDs"], devices["Capabilities"]) == (["GPU-1", "GPU-2"], [["gpu"]])


def test_a_cpu_run_gets_none_whatever_the_image_asks_for():
    request = request_for(Environment({}, {}))
    assert not request["host_config"].get("DeviceRequests")
    assert request["environment"]["NVIDIA_VISIBLE_DEVICES"] == "void"
