"""Runs a program as if the kernel lacked some system calls.

python old_kernel.py ENOSYS landlock_create_ruleset,unshare PROGRAM [ARGUMENT ...]
"""

import ctypes
import errno
import os
import platform
import struct
import sys

NUMBERS = {
    "landlock_create_ruleset": 444,
    "mount_setattr": 442,
    "mount": {"x86_64": 165, "aarch64": 40}[platform.machine()],
    "chroot": {"x86_64": 161, "aarch64": 51}[platform.machine()],
    "unshare": {"x86_64": 272, "aarch64": 97}[platform.machine()],
}
LOAD_CALL_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL_WITH_ERRNO, ALLOW = 0x00050000, 0x7FFF0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2


def instruction(code, value, skip_if_not=0):
    return struct.pack("HBBI", code, 0, skip_if_not, value)


def fail_calls(names, error):
    program = [instruction(LOAD_CALL_NUMBER, 0)]
    for name in names:
        program.append(instruction(JUMP_IF_EQUAL, NUMBERS[name], skip_if_not=1))
        program.append(instruction(RETURN, FAIL_WITH_ERRNO | error))
    program.append(instruction(RETURN, ALLOW))
    code = ctypes.create_string_buffer(b"".join(program))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, struct.pack("HP", len(program), ctypes.addressof(code))) == 0


if __name__ == "__main__":
    error, calls, *command = sys.argv[1:]
    fail_calls(calls.split(","), getattr(errno, error))
    os.execvp(command[0], command)
