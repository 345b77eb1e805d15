"""Makes this process lack what Python lacks on Windows. Paths and `sys.platform` stay Unix's."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

UNIX_ONLY = {
    os: "O_CLOEXEC O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_PATH WNOHANG chown fchmod fchown fork fwalk "
    "getegid geteuid getgid getloadavg getpgid getuid killpg mkfifo nice pathconf pread "
    "register_at_fork sched_getaffinity setsid statvfs sysconf uname",
    signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 alarm pthread_kill setitimer",
    socket: "AF_UNIX",
}


def simulate():
    # These choose their own Unix or Windows code by `sys.platform`, so they get a Unix.
    import asyncio  # noqa: F401
    import concurrent.futures.thread  # noqa: F401
    import sysconfig

    import filelock

    subprocess.os = sys.modules[filelock.FileLock.__module__].os = SimpleNamespace(**vars(os))
    sysconfig.get_platform()
    for module, names in UNIX_ONLY.items():
        for name in names.split():
            vars(module).pop(name, None)
    sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
    os.supports_dir_fd.clear()
    os.supports_fd.clear()
    unix_open = os.open

    def open_files_only(path, flags, mode=0o777, *, dir_fd=None):
        if dir_fd is not None or Path(os.fsdecode(path)).is_dir():
            raise PermissionError(13, "Permission denied", path)
        return unix_open(path, flags, mode)

    os.open = open_files_only
