"""Notes which functions of torch's C++ a script runs, by a breakpoint that each hits once."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import subprocess

from . import EVERYDAY_CALLS, OWN_CALLS
from .swap_building import LIBRARIES, TORCH, symbols_by_file
from .swap_loading import start_of

TRAPS = """
#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
static long *at, count; static char *old, *hit;
static void trap(int number, siginfo_t *about, void *context) {
  long place = --((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], low = 0, high = count;
  while (high - low > 1) *(at[(low + high) / 2] > place ? &high : &low) = (low + high) / 2;
  *(char *)place = old[low], hit[low] = 1;
}
void arm(long *places, long size, char *bytes, char *hits) {
  at = places, count = size, old = bytes, hit = hits;
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = trap, .sa_flags = SA_SIGINFO}, 0);
  for (long k = 0; k < count; k++) {
    if (!k || at[k] / 4096 != at[k - 1] / 4096) mprotect((void *)(at[k] & -4096), 4096, 7);
    old[k] = *(char *)at[k], *(char *)at[k] = 0xCC;
  }
}
"""
LIBRARY = "/tmp/traps.so"
OF_TORCH = re.compile(r"_Z.*?(?:2at|3c10|5torch)")
# What this runs says nothing of any one script.
ANY_SCRIPT = """
import torch
x = torch.tensor([1.0, 2.0], requires_grad=True) * torch.randn(2) + torch.ones(2)[0]
x.sum().backward(), str(x), (x - x.double()).abs().max().item(), torch.equal(x, x)
"""


def run_in_a_child() -> dict[str, list[str]] | None:
    """The child gets None, and goes on with the script. So a crash loses nothing."""
    functions = {
        start + offset: (name, file)
        for library in (f"{TORCH}/lib/lib{one}.so" for one in LIBRARIES)
        for start in [start_of(library)]
        for file, symbols in symbols_by_file(library)
        for name, kind, offset in symbols
        if kind in "tTW" and OF_TORCH.match(name)
    }
    places, size = sorted(functions), len(functions)
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", LIBRARY], input=TRAPS.encode())
    hits, usual = mmap.mmap(-1, size), mmap.mmap(-1, size)
    if os.fork() == 0:
        kept.extend(
            ((ctypes.c_long * size)(*places), ctypes.c_long(size), (ctypes.c_char * size)())
        )
        kept.append((ctypes.c_char * size).from_buffer(hits))
        ctypes.CDLL(LIBRARY).arm(*kept)
        exec(ANY_SCRIPT, {})
        usual[:], hits[:] = hits[:], bytes(size)
        return None
    os.wait()
    found = {}
    for key, marks in ((EVERYDAY_CALLS, usual), (OWN_CALLS, hits)):
        ran = [functions[place] for place, mark in zip(places, marks[:]) if mark]
        names = "\n".join(name for name, _ in ran)
        plain = subprocess.check_output(["c++filt", "-p"], input=names, text=True)
        # A kernel is compiled from a copy, such as `A.cpp.AVX2.cpp`.
        files = {file.partition(".")[0] + ".cpp" for _, file in ran}
        found[key] = sorted(files | {*re.findall(r"\w{4,}", plain)})
    return found


# The handler reads these for as long as the process lives.
kept: list[object] = []
