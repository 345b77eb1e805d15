"""Every way of running a kernel that the tests cover."""

import functools
import sys
from contextlib import contextmanager
from unittest import mock

import pytest

from research_assistant.tools.python import confinement, tool


class OldestLandlock(confinement.Landlock):
    """Landlock as Linux 5.13 has it, so that seccomp must do the rest."""

    def wrap(self, command, access):
        python, *_, script, plan = super().wrap([], access)
        code = f"import runpy, sys; runpy.run_path({script!r})['main'](*sys.argv[1:], newest_abi=1)"
        return [python, "-I", "-S", "-c", code, plan, *command]


WAYS = {
    "bubblewrap": confinement.Bubblewrap(),
    "landlock": confinement.Landlock(),
    "oldest-landlock": OldestLandlock(),
}


@functools.cache
def fault(way):
    return confinement.find_fault(WAYS[way].wrap) if sys.platform == "linux" else "it needs Linux"


def require(way):
    if way != "none" and fault(way):
        if fault(way).startswith("code could"):
            pytest.fail(f"{way} does not hold: {fault(way)}")
        pytest.skip(f"{way} is unavailable: {fault(way)}")


@contextmanager
def python_tool(way, context):
    require(way)
    python = tool.PythonTool(context=context, sandbox="none" if way == "none" else "auto")
    with mock.patch.object(tool, "find_confinement", lambda: WAYS[way]):
        try:
            yield python
        finally:
            python.close()


def run(python, code):
    call = {"type": "tool_call", "id": "1", "name": python.name, "args": {"code": code}}
    return python.invoke(call).artifact
