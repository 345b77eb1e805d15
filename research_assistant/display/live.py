"""Notebook output that is redrawn as work goes on, such as a question's steps."""

import html
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from research_assistant.display.escaping import make_printable, one_line
from research_assistant.events import Event, Listener, Report
from research_assistant.results import Step

_ROWS = 12


def is_in_notebook() -> bool:
    """Whether this runs in a Jupyter kernel. IPython is not imported to tell, as that is slow."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def wrap_in_box(html: str, colour: str = "rgba(128,128,128,0.4)") -> str:
    """Put the HTML in a box with a bar at its side. MathJax leaves the box alone."""
    style = f"border-left:3px solid {colour};padding:2px 12px;line-height:1.7"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{html}</div>'


class Panel:
    """A piece of a cell's output that can be redrawn. It appears when it is first drawn."""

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
        """Empty the panel, as one output cannot be taken out of a cell without the others."""
        if self._handle is not None:
            self.draw("", "")


@contextmanager
def show_live_steps(listener: Listener) -> Iterator[Listener]:
    """Wrap `listener` so that, in a notebook, the steps are also shown until the block ends."""
    if not is_in_notebook():
        yield listener
        return
    view = _LiveSteps(listener)
    try:
        # The first drawing must be on the caller's thread, or it may land in another cell.
        view.draw()
        yield view
    finally:
        view.close()


@dataclass
class _Call:
    """A tool call in the list, with its step once it has ended."""

    start: Event
    step: Step | None = None

    def describe(self) -> tuple[str, str, str, str]:
        brief = one_line(" ".join(map(str, self.start.args.values())))
        if self.step is None:
            return "▸", self.start.tool, brief, "running…"
        sign, outcome = ("✗", "failed, ") if self.step.failed else ("✓", "")
        return sign, self.start.tool, brief, f"{outcome}{self.step.seconds:.1f} s"


class _LiveSteps:
    """A listener that draws the tool calls in a panel, and passes every report on."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._lock = threading.Lock()
        self._panel = Panel()
        self._calls: list[_Call] = []
        self._closed = False

    def __call__(self, report: Report) -> None:
        self._listener(report)
        if isinstance(report, Event) and report.kind in ("tool_start", "tool_end"):
            with self._lock:
                # A tool may still report after its question was interrupted.
                if not self._closed:
                    self._record(report)
                    self.draw()

    def draw(self) -> None:
        rows = [call.describe() for call in self._calls[-_ROWS:]]
        lines = [
            "{} <b>{}</b> <code>{}</code> <small>{}</small>".format(*map(html.escape, row))
            for row in rows
        ]
        texts = [" ".join(row) for row in rows]
        if earlier := len(self._calls) - len(rows):
            lines.insert(0, f"<small>{earlier} earlier</small>")
        if all(call.step for call in self._calls):
            lines.append("<em>Thinking…</em>")
            texts.append("Thinking…")
        self._panel.draw(
            wrap_in_box(make_printable("<br>".join(lines))), make_printable("\n".join(texts))
        )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._panel.clear()

    def _record(self, event: Event) -> None:
        if event.step is None:
            self._calls.append(_Call(event))
        elif running := [call for call in self._calls if call.step is None]:
            # Calls run in parallel, and a step's tool or arguments may have been corrected since
            # its call started, so the most similar call is taken.
            closest = max(
                running, key=lambda c: (c.start.args == event.args, c.start.tool == event.tool)
            )
            closest.step = event.step
