"""A piece of a notebook cell's output that can be redrawn."""

import sys
from typing import Any


def in_notebook() -> bool:
    """IPython is not imported to find out, because that is slow."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Panel:
    """Appears in the running cell when it is first drawn."""

    def __init__(self) -> None:
        self._handle: Any = None

    def draw(self, html: str, text: str) -> None:
        from IPython.display import display

        bundle = {"text/html": html, "text/plain": text}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
