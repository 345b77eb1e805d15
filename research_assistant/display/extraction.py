"""An extraction as HTML: a table whose cells unfold to their evidence."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from research_assistant.display.html_templates import render
from research_assistant.display.places import link_to_file, locate, render_excerpt
from research_assistant.display.translation import translate
from research_assistant.results import Origin
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.table import Extraction
from research_assistant.studies.rows import to_plain

_ROWS = 50
_PICTURES = 40


def render_extraction(extraction: Extraction) -> str:
    cells = [cell for row in extraction.rows for cell in row.cells.values()]
    origin, picture_budget = Origin(workspace=str(extraction.workspace)), iter(range(_PICTURES))

    def make_link(file: str, page: int | None = None) -> str:
        path = locate(file, origin)
        return link_to_file(path, page, Path.cwd()) if path else ""

    def make_picture(file: str, cell: Cell) -> str:
        if not (cell.page and cell.quote) or next(picture_budget, None) is None:
            return ""
        phrases = [(part, part) for part in re.split(r"…|\.\.\.", cell.quote)]
        return render_excerpt(locate(file, origin), cell.page, phrases)

    return render(
        "extraction",
        extraction=extraction,
        rows=extraction.rows[:_ROWS],
        statuses=Counter(row.status for row in extraction.rows).most_common(),
        states=Counter(cell.state for cell in cells if cell.state and not cell.mark),
        format_value=format_value,
        make_link=make_link,
        make_picture=make_picture,
    )


def format_value(value: Any) -> str:
    """A cell's value as a person writes it."""
    value = to_plain(value)
    if isinstance(value, bool):
        return translate("Yes") if value else translate("No")
    if isinstance(value, dict):
        return "; ".join(f"{name}: {format_value(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(format_value, value)) or translate("none")
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return translate("not reported") if value is None else str(value)
