"""What this machine, or its container, allows."""

from __future__ import annotations

import mmap
import os
import resource
import sys
from functools import cache
from pathlib import Path

from svmcli.core.errors import SvmcliError

# Read when numpy loads. The threads are svmcli's own, so that --jobs bounds them all.
ONE_THREAD_EACH = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# `ulimit -v` counts addresses that are only reserved. These were measured with /proc/self/status.
LEAST_ADDRESSES = 300 << 20  # Python, numpy and pyarrow
LIBRARY_ADDRESSES = 400 << 20  # with pandas and scipy too
THREAD_ADDRESSES = 72 << 20  # a stack, and a buffer in numpy's BLAS and in scipy's
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from malloc.h


@cache
def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_numbers("cpu.max")
    return min(cores, max(quota[0] // quota[1], 1)) if len(quota) == 2 else cores


@cache
def available_memory() -> int:
    """What work may use, in bytes: the least of the machine's memory, its container's limit and `ulimit -v`."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += _cgroup_numbers("memory.max") + _cgroup_numbers("memory/memory.limit_in_bytes")
    if cap := address_cap():
        limits.append(max(cap - LIBRARY_ADDRESSES, THREAD_ADDRESSES))
    return min(limit for limit in limits if limit > 0)


def memory_budget(asked: int | None) -> int:
    """Bytes for Gram matrices, caches and blocks. A quarter leaves room for the data and for `make -j`."""
    most = available_memory() // 2 if address_cap() else available_memory()
    return min(asked, most) if asked else available_memory() // 4


def most_threads() -> int:
    """How many threads `ulimit -v` has room for, in a quarter of what it leaves."""
    return max(available_memory() // 4 // THREAD_ADDRESSES, 1) if address_cap() else sys.maxsize


def address_cap() -> int | None:
    """`ulimit -v`, in bytes."""
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if cap == resource.RLIM_INFINITY else cap


def require_room(size: int) -> None:
    """Raise MemoryError before a C library asks for `size` bytes, since it would crash if refused."""
    if address_cap():
        try:
            mmap.mmap(-1, max(size, 1)).close()
        except OSError:
            raise MemoryError from None


def prepare_process() -> None:
    """Set the allocators up for a command. This must come before its threads and its libraries."""
    import ctypes

    # Ask glibc to reuse freed blocks of up to 32 MB. It would hand them back, and fault each page in again.
    options = {_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}
    if cap := address_cap():
        if cap < LEAST_ADDRESSES:
            raise SvmcliError(
                f"`ulimit -v` allows {size_in_words(cap)}, and svmcli needs {size_in_words(LEAST_ADDRESSES)} to start.",
                hint="Raise the limit. It counts reserved addresses, most of which are never used.",
            )
        # Each thread's own heap would reserve 64 MB, and pyarrow's own allocator a gigabyte.
        options[_ARENA_MAX] = 1
        os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, value in options.items():
            set_option(option, value)
    if cap:
        import numpy as np

        # BLAS takes its buffer at the first product, and ends the process if the data has left no room by then.
        np.dot(np.ones((256, 256)), np.ones((256, 256)))


def size_in_words(size: float) -> str:
    return f"{size / 2**30:.1f} GB" if size >= 2**30 else f"{size / 2**20:.0f} MB"


def _cgroup_numbers(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):  # no container, or "max"
        return []
