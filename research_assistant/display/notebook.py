"""A piece of a notebook cell's output that can be redrawn."""

import sys
from typing import Any


def in_notebook() -> bool:
    """IPython is not imported to find out, because that is slow."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def aside(html: str, colour: str = "rgba(128,128,128,0.4)") -> str:
    """Set off by a bar, and kept from MathJax."""
    style = f"border-left:3px solid {colour};padding:2px 12px;line-height:1.7"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{html}</div>'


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

    def clear(self) -> None:
        """An output cannot be taken out of a cell without the others, so it is emptied."""
        if self._handle is not None:
            self.draw("", "")
