"""A script that gives up rights (resource limits, Landlock, seccomp), then execs a command."""

import ctypes
import errno
import json
import os
import stat
import struct
import sys
from contextlib import suppress

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_SYSTEM_FACTS = ("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat")

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO = 0x7FFF0000, 0x50000
_DENY = _ERRNO | errno.EPERM
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_FIRST_UNKNOWN_CALL = 453

# System call numbers, on x86-64 and on ARM64.
_Calls = dict[str, tuple[int, int | None]]
# fmt: off
_DENIED: _Calls = {
    "connect": (42, 203), "io_uring_setup": (425, 425), "ptrace": (101, 117),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190),
    "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192), "msgget": (68, 186),
    "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187), "mq_unlink": (241, 181),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "truncate": (76, 45),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "setpriority": (141, 140), "unshare": (272, 97), "openat2": (437, 437),
}
# These succeed and do nothing, because copying or unpacking a file ends with them.
_IGNORED: _Calls = {
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
}
_SIGNALLING: _Calls = {
    "tkill": (200, 130), "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240),
    "pidfd_send_signal": (424, 424),
}
_INSPECTED: _Calls = {
    "socket": (41, 198), "socketpair": (53, 199), "open": (2, None), "openat": (257, 56),
    "kill": (62, 129), "tgkill": (234, 131), "prlimit64": (302, 261), "ioctl": (16, 29),
    "fcntl": (72, 25),
}
# fmt: on


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


_libc = ctypes.CDLL(None, use_errno=True) if os.name == "posix" else None


def read_landlock_abi() -> int:
    """The version of Landlock that this system offers; 0 for none."""
    with suppress(OSError):
        if sys.platform == "linux":
            return _call("syscall", _CREATE_RULESET, None, 0, 1)
    return 0


def _apply_landlock(readable: list[str], writable: list[str], abi: int) -> None:
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)) - 1
    signals_and_abstract_sockets = 3 if abi >= 6 else 0
    attributes = struct.pack("QQQ", handled, 0, signals_and_abstract_sockets)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for paths, rights in (
        ([*readable, *_SYSTEM_FACTS], _EXECUTE | _READ_FILE | _READ_DIR),
        ([*writable, *_DEVICES], handled & ~_MAKE_DEVICES),
    ):
        for path in paths:
            with suppress(FileNotFoundError, PermissionError):
                _grant(ruleset, path, rights)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, getattr(os, "O_PATH", 0))
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
    _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def _encode(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value & 0xFFFFFFFF)


def _match(argument: int, values: list[int], verdict: int, mask: int = -1) -> list[bytes]:
    """Filter steps that give the verdict if the argument has one of the values."""
    steps = [_encode(_LOAD, 16 + 8 * argument), _encode(_AND, mask)]
    for value in values:
        steps += [_encode(_IF_EQUAL, value, 0, 1), _encode(_RETURN, verdict)]
    return steps


def _build_rules(abi: int) -> dict[str, list[bytes]]:
    allow, deny = _encode(_RETURN, _ALLOW), _encode(_RETURN, _DENY)
    # Unix streams only: a datagram socket could send without `connect`.
    # ZeroMQ aborts if listing the network interfaces fails with any other error than this.
    unsupported = _ERRNO | errno.EOPNOTSUPP
    unix_stream = [*_match(1, [2, 3], unsupported, mask=0xF), *_match(0, [1], _ALLOW)]
    unix_stream.append(_encode(_RETURN, unsupported))
    set_file_flags, set_file_attributes = 0x40086602, 0x401C5820
    rules = {name: [deny] for name in _DENIED}
    rules |= {name: [_encode(_RETURN, _ERRNO)] for name in _IGNORED}
    rules |= {"socket": unix_stream, "socketpair": unix_stream}
    rules["prlimit64"] = [*_match(0, [0], _ALLOW), deny]
    rules["ioctl"] = [*_match(1, [set_file_flags, set_file_attributes], _DENY), allow]
    if abi < 3:  # Opening to read can truncate.
        for name, flags in (("open", 1), ("openat", 2)):
            modes = [os.O_TRUNC, os.O_TRUNC | 3]
            rules[name] = [*_match(flags, modes, _DENY, mask=os.O_TRUNC | 3), allow]
    if abi < 6:  # Signals are not scoped.
        own = [*_match(0, [0, os.getpid(), -os.getpid()], _ALLOW), deny]
        set_owner = [8, 15]
        rules |= {name: [deny] for name in _SIGNALLING} | {"kill": own, "tgkill": own}
        rules["fcntl"] = [*_match(1, set_owner, _DENY), allow]
    return rules


def _apply_seccomp(abi: int) -> None:
    if os.uname().machine not in _ARCHITECTURES:
        sys.exit(f"there is no system call filter for {os.uname().machine}")
    column, architecture = _ARCHITECTURES[os.uname().machine]
    unknown = _encode(_RETURN, _ERRNO | errno.ENOSYS)
    steps = [_encode(_LOAD, 4), _encode(_IF_EQUAL, architecture, 1), unknown]
    steps += [_encode(_LOAD, 0), _encode(_IF_AT_LEAST, _FIRST_UNKNOWN_CALL, 0, 1), unknown]
    numbers = _DENIED | _IGNORED | _SIGNALLING | _INSPECTED
    for name, rule in _build_rules(abi).items():
        if (number := numbers[name][column]) is not None:
            steps += [_encode(_IF_EQUAL, number, 0, len(rule)), *rule]
    steps.append(_encode(_RETURN, _ALLOW))
    program = ctypes.create_string_buffer(b"".join(steps))
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(program)))


def _set_limits(memory: int, file_size: int) -> None:
    import resource

    limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_FSIZE: file_size}
    for kind, most in {**limits, resource.RLIMIT_CORE: 0}.items():
        # Refused where a lower limit is already set, and by macOS for memory.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, most))


def main(plan_file: str, *command: str, newest_abi: int = sys.maxsize) -> None:
    with open(plan_file, encoding="utf-8") as file:  # noqa: PTH123 (pathlib slows the start)
        plan = json.load(file)
    _set_limits(plan["memory"], plan["file_size"])
    if plan["landlock"]:
        abi = min(read_landlock_abi(), newest_abi)
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _apply_landlock(plan["readable"], plan["writable"], abi)
        _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # Drop all capabilities.
        _apply_seccomp(abi)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
