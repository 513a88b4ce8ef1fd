"""Stand-ins for two GPUs: device nodes, a driver, `nvidia-smi`, and a torch that needs them."""

import os
import subprocess

from tests.support.index import TINY_TORCH
from torch_repro.sandbox import nvidia

# As a real driver does, it works only where it can open the devices.
DRIVER = """
#include <fcntl.h>
#include <glob.h>
int cuInit(int flags) {
    glob_t found;
    if (glob("/dev/nvidia[0-9]", 0, 0, &found)) return 100;
    return open("/dev/nvidiactl", O_RDWR) < 0 || open(found.gl_pathv[0], O_RDWR) < 0 ? 304 : 0;
}
int cuMemAlloc_v2(int **place) { static int memory; *place = &memory; return 0; }
int cuLaunchKernel(void *f, int a, int b, int c, int d, int e, int g, int shared, void *stream,
                   int ***arguments) { **arguments[0] = 42; return 0; }
int cuMemcpyDtoH_v2(int *to, int *from) { *to = *from; return 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuModuleLoadData() { return 0; }
int cuModuleGetFunction() { return 0; }
"""
SMI = """#!/bin/sh
case $1 in
    -q) printf 'Minor Number : %s\\nBus Id : 00000000:3%s:00.0\\n' "${3#GPU-}" "${3#GPU-}";;
    *) printf 'GPU-%s, Tesla T4, 580.1, 7.5\\n' 4 7;;
esac
"""
CUDA_TORCH = (
    TINY_TORCH
    + """
import ctypes, os, sys, types
cuda = sys.modules["torch.cuda"] = types.ModuleType("torch.cuda")
cuda.is_on, cuda.is_initialized, cuda.error = False, lambda: cuda.is_on, None
Tensor.__add__ = lambda self, number: Tensor(one + number for one in self)

def ones(size, device="cpu"):
    if device != "cpu":
        in_docker = os.environ.get("NVIDIA_VISIBLE_DEVICES")
        if in_docker == "void" or (not in_docker and ctypes.CDLL("libcuda.so.1").cuInit(0)):
            raise RuntimeError("No CUDA GPUs are available")
        cuda.is_on = True
    return Tensor([1] * size)

def synchronize():
    if cuda.error: raise RuntimeError(cuda.error)
cuda.synchronize = synchronize

def bad_kernel():
    os.write(2, b"Indexing.cu:1: Assertion `index < size` failed.\\n")
    cuda.error = "CUDA error: device-side assert triggered"
    if os.environ.get("CUDA_LAUNCH_BLOCKING"): synchronize()
"""
)


def install_stand_ins(folder, monkeypatch):
    """Gives the folder of the device nodes, each of which is /dev/null."""
    for name in ("dev", "lib", "bin", "sys/module/nvidia", "sys/bus/pci/devices"):
        (folder / name).mkdir(parents=True)
    for name in ("nvidiactl", "nvidia-uvm", "nvidia4", "nvidia7"):
        (folder / "dev" / name).symlink_to("/dev/null")
    for bus in ("0000:34:00.0", "0000:37:00.0"):
        (folder / "sys/devices/pci" / bus).mkdir(parents=True)
        (folder / "sys/bus/pci/devices" / bus).symlink_to(f"../../../devices/pci/{bus}")
    (folder / "sys/module/nvidia/initstate").write_text("live")
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "lib/libcuda.so.580.1"]
    subprocess.run(compiler, input=DRIVER, text=True, check=True)
    (folder / "lib/libcuda.so.1").symlink_to("libcuda.so.580.1")
    (folder / "lib/private.txt").touch()
    for name, text in {"nvidia-smi": SMI, "nvidia-modprobe": "#!/bin/sh"}.items():
        (folder / "bin" / name).write_text(text)
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder / "lib"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(nvidia, "DEV", folder / "dev")
    monkeypatch.setattr(nvidia, "SYS", folder / "sys")
    return folder / "dev"
