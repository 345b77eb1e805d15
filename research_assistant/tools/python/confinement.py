"""The ways to confine a kernel, and the choice of one that holds on this machine."""

import functools
import json
import os
import sys
from pathlib import Path
from typing import Protocol

from research_assistant.errors import ToolError
from research_assistant.tools.python import restrict
from research_assistant.tools.python.access import Access
from research_assistant.tools.python.bubblewrap import Bubblewrap
from research_assistant.tools.python.probe import find_fault
from research_assistant.tools.python.process import restricted


class Confinement(Protocol):
    """Something that holds a process to an `Access`."""

    @property
    def name(self) -> str: ...

    @property
    def enforces(self) -> str:
        """What it does and does not prevent here, in a sentence."""

    def wrap(self, command: list[str], access: Access) -> list[str]:
        """The command line that runs `command` confined, and within the limits."""


class Unconfined:
    """What `sandbox="none"` chooses."""

    name = "none"
    enforces = "Only the limits: code can read, write and connect wherever you can."

    def wrap(self, command: list[str], access: Access) -> list[str]:
        return restricted(command, access)


class Landlock:
    """Linux's unprivileged file rules, with a seccomp filter for what they leave open."""

    name = "Landlock"
    enforces = (
        "Code reads only the workspace's visible files and Python's and the system's libraries, "
        "writes only its output and temporary folders, and cannot use the network or signal "
        "other programs, but can learn the existence, size and dates of any path that it names."
    )

    def wrap(self, command: list[str], access: Access) -> list[str]:
        if not restrict.landlock_abi():
            raise ToolError("it needs Linux 5.13 or later with Landlock enabled")
        return restricted(command, access, landlock=True, seccomp=True)


class Seatbelt:
    """macOS's `sandbox-exec`, with a profile that denies by default."""

    name = "sandbox-exec"
    enforces = (
        "Code reads only the workspace's visible files and Python's and the system's libraries, "
        "writes only its output and temporary folders and has no network, but this way is "
        "untested beyond its probe, and macOS may ignore the memory limit."
    )

    def wrap(self, command: list[str], access: Access) -> list[str]:
        view = access.workspace
        rules = [
            Path(__file__).with_name("seatbelt.sb").read_text(encoding="utf-8"),
            _rule("allow file-read*", [view.root] if view.root else []),
            _rule("deny file-read-data", view.hidden),
            _rule("allow file-read*", list(access.runtime)),
            _rule("allow file-read* file-write*", access.writable),
            _rule("allow network-bind network-inbound", [str(access.scratch)]),
        ]
        profile = access.scratch / "profile.sb"
        profile.write_text("\n".join(rules), encoding="utf-8")
        return ["/usr/bin/sandbox-exec", "-f", str(profile), *restricted(command, access)]


def _rule(action: str, paths: list[str]) -> str:
    filters = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)
    return f"({action} {filters})" if paths else ""


def candidates() -> list[Confinement]:
    """This system's ways, best first."""
    ways: dict[str, list[Confinement]] = {
        "linux": [Bubblewrap(), Landlock()],
        "darwin": [Seatbelt()],
    }
    return ways.get(sys.platform, [])


def check_platform() -> None:
    """Raise `ToolError` on Windows, which cannot limit a kernel or end all that it started."""
    if not hasattr(os, "killpg"):
        raise ToolError(
            'Python cannot be run on Windows, even with sandbox="none". The user can run the '
            "assistant in WSL, or pass the URL of a PandoraBox server as `sandbox`."
        )


@functools.cache
def find_confinement() -> Confinement:
    """The first way that passes the probe. Once one has, no other is tried in this process."""
    check_platform()
    faults = []
    for confinement in candidates():
        fault = find_fault(confinement.wrap)
        if fault is None:
            return confinement
        faults.append(f"{confinement.name}: {fault}")
    raise ToolError(
        f"Python cannot be confined here ({'; '.join(faults) or 'no way is known'}), so no code "
        "is run. On Linux, install bubblewrap or enable Landlock. To run code unconfined, with "
        'access to your files and network, pass sandbox="none".'
    )
