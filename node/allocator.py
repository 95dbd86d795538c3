"""Makes glibc's allocator give large blocks back to the system.

Left alone, it raises its threshold for that to the largest block yet freed, and keeps all smaller ones in
the arena of the thread that used them. Each commit of the search index starts new threads, so every arena
comes to hold a writer's buffers: 130 MB on two cores.
"""

import contextlib
import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 2**20


def return_large_blocks() -> None:
    if sys.platform == "linux":
        # musl has no mallopt, and no need of it.
        with contextlib.suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
            # In the proportion that glibc keeps itself. The stock 128 KiB would cost many system calls.
            mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)
