"""The types for what a sheet shows beyond its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from research_assistant.documents.notation.markdown_tables import Merge
from research_assistant.documents.notation.marks import PLAIN, Run, Shift, Style
from research_assistant.documents.notation.number_formats import is_meaningful
from research_assistant.documents.notation.symbol_fonts import is_symbolic


@dataclass(frozen=True)
class Look:
    """How a cell is shown."""

    number_format: str = "General"
    style: Style = PLAIN
    runs: Sequence[Run] = ()
    """Text to show in place of the value: text in several styles, or a formula with no result."""

    @property
    def is_meaningful(self) -> bool:
        """Whether the formatting changes what the value means."""
        return bool(self.runs) or self.style != PLAIN or is_meaningful(self.number_format)


@dataclass(frozen=True)
class Layout:
    """A sheet's merged cells, and the position and look of each cell with meaningful formatting."""

    looks: Iterable[tuple[int, int, Look]] = ()
    merges: Sequence[Merge] = ()
    hides: bool = False
    """Whether the sheet is hidden, or has hidden rows or columns."""
    note: str = ""


def make_font_style(name: str, shift: Shift, struck: bool) -> Style:
    """A font's style, which is `PLAIN` for any ordinary font."""
    return Style(shift, struck, font=name if is_symbolic(name) else "")
