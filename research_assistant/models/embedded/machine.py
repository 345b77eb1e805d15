"""How much of this computer the embedded server may use."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from research_assistant.errors import import_extra

_GIB = 2**30
_CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Machine:
    cores: int
    memory_bytes: int

    @property
    def slots(self) -> int:
        """Requests served at once. Each needs its own context, of up to a few gigabytes."""
        return max(1, min(self.cores // 4, self.memory_bytes // (12 * _GIB), 4))

    @property
    def prompt_cache_mib(self) -> int:
        """Room for the prompts that other requests have pushed out of a slot."""
        return min(self.memory_bytes // 8, 2 * _GIB) // 2**20


def this_machine() -> Machine:
    """The cores and memory that this process may use, inside a container too."""
    psutil = import_extra("psutil", "local")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Beyond a few threads, those that share a physical core only wait for each other.
    cores = min(allowed or 1, max(psutil.cpu_count(logical=False) or allowed or 1, 4))
    if len(quota := _limit("cpu.max")) == 2:
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    return Machine(cores, min([psutil.virtual_memory().total, *_limit("memory.max")]))


def _limit(name: str) -> list[int]:
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # No such control group, or "max".
        return []
