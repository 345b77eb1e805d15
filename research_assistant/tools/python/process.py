"""A process with resource limits and a clean environment, which ends when this one does."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from research_assistant.tools.python.fonts import find_font

MEMORY_BYTES = 4 * 2**30
FILE_BYTES = 2**30

RESTRICT = Path(__file__).with_name("restrict.py")
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_LONGEST_TEMPORARY_PATH = 60


@dataclass(frozen=True, kw_only=True)
class Access:
    """The paths that a confined process may read and write."""

    python: str
    outputs: Path
    scratch: Path
    """A private folder for sockets, settings and temporary files."""
    copies: Path
    """The folder of the copies of the user's files."""
    runtime: tuple[str, ...]
    """Python's own files, and the system's libraries and fonts."""

    @property
    def readable(self) -> list[str]:
        return [*self.runtime, str(self.copies)]

    @property
    def writable(self) -> list[str]:
        return [str(self.outputs), str(self.scratch)]


def make_scratch() -> Path:
    """A private folder whose path is short enough for sockets, which allow about 100 bytes."""
    usual = Path(tempfile.gettempdir()).resolve()
    parent = usual if len(bytes(usual)) <= _LONGEST_TEMPORARY_PATH else Path("/tmp")
    return Path(tempfile.mkdtemp(prefix="ra-kernel-", dir=parent)).resolve()


def restrict_command(command: list[str], access: Access, *, landlock: bool = False) -> list[str]:
    """The command line that applies the limits, and Linux's rules if asked, then runs `command`."""
    plan = {
        "memory": MEMORY_BYTES,
        "file_size": FILE_BYTES,
        "landlock": landlock,
        "readable": access.readable,
        "writable": access.writable,
    }
    path = access.scratch / "restrictions.json"
    path.write_text(json.dumps(plan), encoding="utf-8")
    return [access.python, "-I", "-S", str(RESTRICT), str(path), *command]


def build_environment(access: Access) -> dict[str, str]:
    """All of a kernel's environment variables."""
    # Each numerical thread reserves memory that counts against the limit.
    threads = str(min(4, os.cpu_count() or 1))
    scratch, font = access.scratch, find_font()
    return {
        "PATH": f"{Path(access.python).parent}:/usr/local/bin:/usr/bin:/bin",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "MPLCONFIGDIR": str(scratch),
        "MPLBACKEND": "module://_kernel.figures",
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "OMP_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": threads,
        **({"FONT_PATH": str(font.path), "FONT_FAMILY": font.family} if font else {}),
        **{name: os.environ[name] for name in ("TZ", "LD_LIBRARY_PATH") if name in os.environ},
    }


class SupervisedProcess:
    """A command run by `supervisor.py`, which removes its private folders and links at the end."""

    def __init__(self, command: list[str], access: Access) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        supervisor = [sys.executable, "-I", "-S", str(_SUPERVISOR)]
        folders = access.scratch, access.outputs, access.copies
        self._process = subprocess.Popen(
            [*supervisor, str(os.getpid()), *map(str, folders), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._log,
            bufsize=0,
            cwd=access.outputs,
            env=build_environment(access),
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def read_last_error(self) -> str:
        """The last line of its error output."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
        text = self._log.read().decode(errors="replace").strip()
        return text.rpartition("\n")[2] or "it ended without a message"

    def interrupt(self) -> None:
        self._send(b"i")

    def close(self) -> None:
        self._send(b"q")
        if self._process.stdin:
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(60)
        self._log.close()

    def _send(self, order: bytes) -> None:
        with suppress(OSError, ValueError):
            if self._process.stdin:
                self._process.stdin.write(order)
