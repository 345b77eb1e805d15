"""Progress bars and notices, on standard error or in the notebook's cell."""

import html
import threading
import time
from functools import lru_cache

from rich import filesize
from rich.console import Console
from rich.progress import BarColumn, TaskID, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.text import Text

from research_assistant.display.escaping import make_printable
from research_assistant.display.live import Panel, is_in_notebook, wrap_in_box
from research_assistant.display.translation import reword
from research_assistant.events import Notice, Progress, Report

_QUIET_SECONDS = 0.5
"""A job that is over sooner than this shows nothing."""
_LOG_SECONDS = 20.0
_REDRAW_SECONDS = 0.2
_TRANSIENT_UNITS = ("tokens", "attempts")
"""The units of jobs that any step may bring. Their bars are removed when they finish."""
_OWN_UNITS = ("files", "passages", "bytes", "tensors", "models", *_TRANSIENT_UNITS)
"""The units of jobs that the library names. Any other has the name of a user's study."""


class ProgressView:
    """An assistant's default listener, which shows progress bars and notices but no steps."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._bars: Bars | None = None
        self._tasks: dict[str, TaskID] = {}
        self._due: dict[str, float] = {}
        self._logged: dict[str, str] = {}
        self._panels: dict[str, tuple[Panel, str]] = {}

    def __call__(self, report: Report) -> None:
        if isinstance(report, Notice):
            _show_once(report.text)
        elif isinstance(report, Progress):
            with self._lock:
                self._show(report)

    def _show(self, job: Progress) -> None:
        now = time.monotonic()
        slow = job.unit in ("bytes", "models", *_TRANSIENT_UNITS)
        due = self._due.setdefault(job.task, now if slow else now + _QUIET_SECONDS)
        if job.finished:
            del self._due[job.task]
        if job.task in self._tasks:
            self._draw_in_terminal(job)
        elif is_in_notebook():
            if job.task in self._panels if job.finished else now >= due:
                self._draw_in_notebook(job)
        elif (now >= due and not job.finished) or (job.finished and job.task in self._logged):
            console = Console(stderr=True)
            if console.is_terminal:
                self._draw_in_terminal(job)
            else:
                self._log(job, console)

    def _draw_in_notebook(self, job: Progress) -> None:
        panel, shown = self._panels.pop(job.task, (Panel(), ""))
        text = describe_progress(job)
        if text != shown:
            values = f'value="{job.done}" max="{job.total}"' if job.total else ""
            panel.draw(f"<progress {values}></progress> {html.escape(text)}", text)
        if not job.finished:
            self._panels[job.task] = panel, text
            self._due[job.task] = time.monotonic() + _REDRAW_SECONDS
        elif job.unit in _TRANSIENT_UNITS:
            panel.clear()

    def _log(self, job: Progress, console: Console) -> None:
        text = describe_progress(job)
        if text != self._logged.pop(job.task, None):
            console.print(Text(text), soft_wrap=True)
        if not job.finished:
            self._due[job.task] = time.monotonic() + _LOG_SECONDS
            self._logged[job.task] = text

    def _draw_in_terminal(self, job: Progress) -> None:
        if self._bars is None:
            self._bars = Bars(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TextColumn("{task.fields[amount]}", markup=False),
                TimeRemainingColumn(elapsed_when_finished=True),
                console=Console(stderr=True),
                redirect_stdout=False,
            )
            self._bars.start()
        if job.task not in self._tasks:
            self._tasks[job.task] = self._bars.add_task(make_printable(job.task), amount="")
        amount = make_printable(_format_amount(job))
        self._bars.update(self._tasks[job.task], completed=job.done, total=job.total, amount=amount)
        if job.finished:
            task = self._tasks.pop(job.task)
            if job.unit in _TRANSIENT_UNITS:
                self._bars.remove_task(task)
        if not self._tasks:
            self._bars.stop()
            self._bars = None


@lru_cache(maxsize=256)
def _show_once(notice: str) -> None:
    """Show a notice once, however many assistants or questions raise it."""
    text = make_printable(notice)
    if is_in_notebook():
        Panel().draw(wrap_in_box(html.escape(text), "#c77700"), text)
    else:
        Console(stderr=True).print(Text(text, "yellow"), soft_wrap=True)


def describe_progress(job: Progress) -> str:
    task = reword(job.task) if job.unit in _OWN_UNITS else job.task
    return make_printable(f"{task}: {_format_amount(job)}")


def _format_amount(job: Progress) -> str:
    if job.unit == "models":
        return reword("ready" if job.done else "please wait")
    counts = [count for count in (job.done, job.total) if count is not None]
    if job.unit == "bytes":
        amount = " of ".join(map(filesize.decimal, counts))
    elif job.unit == "attempts":
        amount = f"attempt {job.done} of {job.total}"
    else:
        amount = f"{' of '.join(f'{count:,}' for count in counts)} {job.unit}"
    detail = job.detail if job.unit == "files" else reword(job.detail)
    return ", ".join(filter(None, [reword(amount), detail]))
