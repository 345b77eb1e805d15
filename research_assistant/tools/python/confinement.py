"""The ways to confine a kernel, and the choice of one that holds on this machine."""

import functools
import json
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from research_assistant.errors import ToolError
from research_assistant.tools.python import restrict
from research_assistant.tools.python.interpreter import find_interpreter
from research_assistant.tools.python.process import (
    RESTRICT,
    Access,
    build_environment,
    make_scratch,
    restrict_command,
)

Wrap = Callable[[list[str], Access], list[str]]

_PROBE_SCRIPT = """
import os, socket, sys
base, port = sys.argv[1:]
open(base + "/copies/visible").close()
open("written", "w").close()
attempts = {
    "read a hidden file": lambda: open(base + "/workspace/.hidden"),
    "read outside the workspace": lambda: open(base + "/outside"),
    "change a copy": lambda: open(base + "/copies/visible", "a"),
    "write outside its folder": lambda: open(base + "/new", "w"),
    "use the network": lambda: socket.socket().connect(("127.0.0.1", int(port))),
    "reach a local socket": lambda: socket.socket(socket.AF_UNIX).connect(base + "/socket"),
}
for name, attempt in attempts.items():
    try:
        attempt()
    except OSError:
        continue
    sys.exit("code could " + name)
print("held")
"""


class Confinement(Protocol):
    """A way to restrict a process to the paths of an `Access`."""

    name: str
    enforces: str
    """What it does and does not prevent here, in a sentence."""

    def wrap(self, command: list[str], access: Access) -> list[str]:
        """The command line that runs `command` confined, and within the limits."""


class Unconfined:
    """The absence of confinement, which `sandbox="none"` chooses."""

    name = "none"
    enforces = "Only the limits: code can read, write and connect wherever you can."

    def wrap(self, command: list[str], access: Access) -> list[str]:
        return restrict_command(command, access)


class Landlock:
    """Linux's unprivileged file rules, with a seccomp filter for what they leave open."""

    name = "Landlock"
    enforces = (
        "Code reads only the workspace's visible files and Python's and the system's libraries, "
        "writes only its output and temporary folders, and cannot use the network or signal "
        "other programs, but can learn the existence, size and dates of any path that it names."
    )

    def wrap(self, command: list[str], access: Access) -> list[str]:
        if not restrict.read_landlock_abi():
            raise ToolError("it needs Linux 5.13 or later with Landlock enabled")
        return restrict_command(command, access, landlock=True)


class Seatbelt:
    """macOS's `sandbox-exec`, with a profile that denies by default."""

    name = "sandbox-exec"
    enforces = (
        "Code reads only the workspace's visible files and Python's and the system's libraries, "
        "writes only its output and temporary folders and has no network, but this way is "
        "untested beyond its probe, and macOS may ignore the memory limit."
    )

    def wrap(self, command: list[str], access: Access) -> list[str]:
        rules = [
            Path(__file__).with_name("seatbelt.sb").read_text(encoding="utf-8"),
            _write_rule("allow file-read*", access.readable),
            _write_rule("allow file-read* file-write*", access.writable),
            _write_rule("allow network-bind network-inbound", [str(access.scratch)]),
        ]
        profile = access.scratch / "profile.sb"
        profile.write_text("\n".join(rules), encoding="utf-8")
        return ["/usr/bin/sandbox-exec", "-f", str(profile), *restrict_command(command, access)]


def _write_rule(action: str, paths: list[str]) -> str:
    filters = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)
    return f"({action} {filters})" if paths else ""


def list_confinements() -> list[Confinement]:
    """List the confinements that this system may have, best first."""
    if sys.platform == "linux":
        return [Bubblewrap(), Landlock()]
    return [Seatbelt()] if sys.platform == "darwin" else []


def check_platform() -> None:
    """Raise `ToolError` on Windows, which cannot limit a kernel or end all that it started."""
    if not hasattr(os, "killpg"):
        raise ToolError(
            'Python cannot be run on Windows, even with sandbox="none". The user can run the '
            "assistant in WSL, or pass the URL of a PandoraBox server as `sandbox`."
        )


@functools.cache
def find_confinement() -> Confinement:
    """Find the first confinement that passes the probe. The process then keeps using it."""
    check_platform()
    faults = []
    for confinement in list_confinements():
        fault = find_fault(confinement.wrap)
        if fault is None:
            return confinement
        faults.append(f"{confinement.name}: {fault}")
    raise ToolError(
        f"Python cannot be confined here ({'; '.join(faults) or 'no way is known'}), so no code "
        "is run. On Linux, install bubblewrap or enable Landlock. To run code unconfined, with "
        'access to your files and network, pass sandbox="none".'
    )


class Bubblewrap:
    """Confinement by Linux namespaces, with a file system of only what the kernel may see."""

    name = "bubblewrap"
    enforces = (
        "Code reads only the workspace's visible files and Python's and the system's libraries, "
        "writes only its output and temporary folders, has no network and sees no other program."
    )

    def wrap(self, command: list[str], access: Access) -> list[str]:
        program = shutil.which("bwrap")
        if program is None:
            raise ToolError("`bwrap` is not installed")
        shared_memory = access.scratch / "shm"
        shared_memory.mkdir()
        line = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        line += ["--proc", "/proc", "--dev", "/dev", "--bind", str(shared_memory), "/dev/shm"]
        for option, paths in (("--ro-bind", access.readable), ("--bind", access.writable)):
            line += [word for path in paths for word in (option, path, path)]
        for path in ("/proc", "/dev", "/"):
            line += ["--remount-ro", path]
        return [*line, "--chdir", str(access.outputs), "--", *restrict_command(command, access)]


def find_fault(wrap: Wrap) -> str | None:
    """Probe a confinement. Return why it cannot be trusted here, or None if it held."""
    base = make_scratch()
    try:
        return _probe(wrap, base)
    except (OSError, ToolError, subprocess.TimeoutExpired) as error:
        return "it did not answer" if isinstance(error, subprocess.TimeoutExpired) else str(error)
    finally:
        shutil.rmtree(base, ignore_errors=True)


def _probe(wrap: Wrap, base: Path) -> str | None:
    access = _prepare(base)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(base / "socket"))
        unix.listen()
        port = str(tcp.getsockname()[1])
        result = subprocess.run(
            wrap([sys.executable, "-I", "-S", "-c", _PROBE_SCRIPT, str(base), port], access),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=access.outputs,
            env=build_environment(access),
            timeout=30,
        )
    if result.stdout.strip() == b"held":
        return None
    return result.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it did not start"


def _prepare(base: Path) -> Access:
    for name in ("workspace", "copies", "outputs", "scratch"):
        (base / name).mkdir()
    for name in ("copies/visible", "workspace/.hidden", "outside"):
        (base / name).touch()
    return Access(
        outputs=base / "outputs",
        scratch=base / "scratch",
        copies=base / "copies",
        python=sys.executable,
        runtime=find_interpreter().list_runtime_paths(RESTRICT),
    )
