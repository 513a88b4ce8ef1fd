"""Runs a tiny kernel through NVIDIA's driver alone, to check a sandbox without any torch."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

ANSWER = 42
# The driver compiles it for whatever GPU there is, which needs its other libraries too.
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry store(.param .u64 place) {
    .reg .b64 %address;
    .reg .b32 %value;
    ld.param.u64 %address, [place];
    cvta.to.global.u64 %address, %address;
    mov.u32 %value, 42;
    st.global.u32 [%address], %value;
    ret;
}
"""


def run() -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: Any) -> None:
        status = getattr(driver, name)(*arguments)
        if status:
            sys.exit(f"{name} fails with CUDA's error {status}")

    context, module, kernel, memory, answer = (
        c_void_p(),
        c_void_p(),
        c_void_p(),
        c_uint64(),
        c_int(),
    )
    size = c_size_t(ctypes.sizeof(answer))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(module), PTX)
    call("cuModuleGetFunction", byref(kernel), module, b"store")
    call("cuMemAlloc_v2", byref(memory), size)
    call(
        "cuLaunchKernel", kernel, *[1] * 6, 0, None, (c_void_p * 1)(ctypes.addressof(memory)), None
    )
    call("cuMemcpyDtoH_v2", byref(answer), memory, size)
    if answer.value != ANSWER:
        sys.exit("the kernel gives a wrong result")
