"""A matplotlib back end for the kernel, which shows each figure once unless it was saved."""

import base64
import io
import os
from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data
from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg


class _Window(FigureManagerBase):
    """A figure manager with no window, which keeps shown figures until the cell ends."""

    def show(self) -> None:
        """Do nothing: every open figure is shown when the cell ends."""

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        # Shown figures are kept, so that `savefig` after `show` does not save a blank page.
        _shown.extend(each.canvas for each in Gcf.get_all_fig_managers())
        Gcf.destroy_all()


class FigureCanvas(FigureCanvasAgg):
    """A canvas that notes whether its figure was saved. matplotlib finds it by this name."""

    manager_class: Any = _Window
    saved = False

    def draw_idle(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: there is no screen to refresh."""

    def print_figure(self, filename: Any, *args: Any, **kwargs: Any) -> Any:
        if _shown and _is_blank(self) and not _is_blank(_shown[-1]):
            return _shown[-1].print_figure(filename, *args, **kwargs)
        result = super().print_figure(filename, *args, **kwargs)
        if isinstance(filename, str | os.PathLike):
            self.saved = not Path(filename).resolve().is_relative_to(_SCRATCH)
        return result


_SCRATCH = Path(__file__).parent.parent
_shown: list[Any] = []


def _is_blank(canvas: Any) -> bool:
    return len(canvas.figure.get_children()) == 1  # A blank figure has only its background.


def _publish() -> None:
    _Window.pyplot_show()
    canvases = [each for each in _shown if not _is_blank(each)]
    _shown[:] = canvases[-1:]
    for canvas in canvases:
        if not getattr(canvas, "saved", False):
            canvas.saved, png = True, io.BytesIO()
            canvas.figure.savefig(png, format="png", bbox_inches="tight")
            publish_display_data({"image/png": base64.b64encode(png.getvalue()).decode()})


if shell := get_ipython():
    shell.events.register("post_execute", _publish)
