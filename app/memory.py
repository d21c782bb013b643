"""Keeps the server small."""

import ctypes
import platform

from d3pm.corruptions.products import RECENT, TABLES

M_ARENA_MAX = -8


def limit() -> None:
    # A comparison needs far fewer of the library's tables than training does.
    TABLES.resize(224 << 20)
    RECENT.resize(32 << 20)
    if platform.libc_ver()[0] == "glibc":  # or each thread keeps what it has freed to itself
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
