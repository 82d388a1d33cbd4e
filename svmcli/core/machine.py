"""What this machine, or its container, allows."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

# Read when numpy loads. The threads are svmcli's own, so that --jobs bounds them all.
ONE_THREAD_EACH = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup_numbers("cpu.max")
    return min(cores, max(quota[0] // quota[1], 1)) if len(quota) == 2 else cores


@cache
def available_memory() -> int:
    """The least of the machine's memory, its container's limit and `ulimit -v`, in bytes."""
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += _cgroup_numbers("memory.max") + _cgroup_numbers("memory/memory.limit_in_bytes")
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def keep_freed_memory() -> None:
    """Ask glibc to reuse freed blocks of up to 32 MB. It would hand them back, and fault each page in again."""
    import ctypes

    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_MMAP_THRESHOLD, 32 << 20)
        set_option(_TRIM_THRESHOLD, 64 << 20)


def size_in_words(size: float) -> str:
    return f"{size / 2**30:.1f} GB" if size >= 2**30 else f"{size / 2**20:.0f} MB"


def _cgroup_numbers(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):  # no container, or "max"
        return []
