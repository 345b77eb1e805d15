"""Measuring and wrapping the text of a figure. Lengths are in points."""

import re
from collections.abc import Iterator

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from research_assistant.display.plot import load_fonts

_SLACK = 1.05
"""How much wider a text may be drawn than it is measured, as hinting rounds each letter."""
_BREAKS = re.compile(r"\(n = [\d,]+\)|[!-~\u00a1-\u2e7f]+|.")


def wrap(text: str, width: float, size: float) -> Iterator[str]:
    """Lines no wider than `width`. Chinese, and a word too long for a line, break anywhere."""
    if measure(text, size) <= width:
        yield text
        return
    line = ""
    for word in _BREAKS.findall(text):
        for piece in word if measure(word, size) > width else [word]:
            if line and measure((line + piece).rstrip(), size) > width:
                yield line.rstrip()
                line = ""
            line = (line + piece).lstrip()
    yield line


def measure(text: str, size: float) -> float:
    font = FontProperties(family=choose_fonts(text), size=size)
    return _SLACK * float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def choose_fonts(text: str) -> list[str]:
    return ["DejaVu Sans"] if text.isascii() else load_fonts()
