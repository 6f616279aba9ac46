#!/usr/bin/python3
"""Starts the binary under a seccomp filter that fails pidfd_getfd with EPERM."""

import ctypes
import os
import struct
import sys

PIDFD_GETFD, FAIL_WITH_EPERM, ALLOW = 438, 0x50001, 0x7FFF0000
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SET_NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

steps = [
    (LOAD, 0, 0, 0),
    (JUMP_IF_EQUAL, 0, 1, PIDFD_GETFD),
    (RETURN, 0, 0, FAIL_WITH_EPERM),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv("KAPELL", sys.argv)
