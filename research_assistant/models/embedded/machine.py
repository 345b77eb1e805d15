"""The cores, memory and GPU that there are for the embedded model."""

import math
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from research_assistant.errors import import_extra

GIB = 2**30
_CGROUP = Path("/sys/fs/cgroup")
_AMD_DEVICE = Path("/dev/kfd")
_WHEELS = "https://xorbitsai.github.io/xllamacpp/whl"


@dataclass(frozen=True)
class Machine:
    """The cores and memory that the server may use."""

    cores: int
    memory_bytes: int

    @property
    def model_bytes(self) -> int:
        """The memory for weights and slots. The rest is for cached prompts and other programs."""
        return self.memory_bytes // 2

    @property
    def prompt_cache_mib(self) -> int:
        """The memory for cached prompts that other requests have pushed out of a slot."""
        return min(self.memory_bytes // 8, 2 * GIB) // 2**20

    def count_slots(self, weights_bytes: int, slot_bytes: int) -> int:
        """How many requests to serve at once. Each has a context of its own, of `slot_bytes`."""
        fitting = (self.model_bytes - weights_bytes) // max(slot_bytes, 1)
        return max(1, min(self.cores // 4, fitting, 4))


def measure_machine() -> Machine:
    """The cores and memory that this process may use, inside a container too."""
    psutil = import_extra("psutil", "local")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Beyond a few threads, those that share a physical core only wait for each other.
    cores = min(allowed or 1, max(psutil.cpu_count(logical=False) or allowed or 1, 4))
    if len(quota := _read_limit("cpu.max")) == 2:
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    return Machine(cores, min([psutil.virtual_memory().total, *_read_limit("memory.max")]))


def _read_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # No such control group, or "max".
        return []


def explain_idle_gpu() -> str | None:
    """Say how to use this machine's GPU, if it has one that the installed llama.cpp cannot use."""
    devices = import_extra("xllamacpp", "local").get_device_info()
    if any(device["type"].name.endswith("GPU") for device in devices):
        return None
    if card := _find_nvidia_card():
        build = "cu128"
    elif _AMD_DEVICE.exists():
        card, build = "AMD GPU", "rocm-7.2.4"
    else:
        return None
    return (
        f"The {card} is idle: the embedded model runs on the CPU. To use it, run: pip install "
        f"xllamacpp --force-reinstall --index-url {_WHEELS}/{build} "
        "(or end that in /vulkan, if this build does not suit the card or its driver)."
    )


def _find_nvidia_card() -> str:
    if program := shutil.which("nvidia-smi"):
        command = [program, "--query-gpu=name", "--format=csv,noheader"]
        with suppress(OSError, subprocess.SubprocessError):
            listed = subprocess.run(command, capture_output=True, check=True, timeout=20).stdout
            return listed.decode(errors="replace").partition("\n")[0].strip()
    return ""
