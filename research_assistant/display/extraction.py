"""An extraction as HTML: a table whose cells unfold to their evidence."""

from collections import Counter
from pathlib import Path
from typing import Any

from research_assistant.display.html_templates import render
from research_assistant.display.places import link_to, locate, parts_of, picture_of
from research_assistant.results import Origin
from research_assistant.studies.extraction.extract import Extraction
from research_assistant.studies.extraction.table import Cell
from research_assistant.studies.rows import plain

_ROWS = 50
_PICTURES = 40


def extraction_html(extraction: Extraction, *, links: bool = True) -> str:
    cells = [cell for row in extraction.rows for cell in row.cells.values()]
    origin, left = Origin(workspace=str(extraction.workspace)), iter(range(_PICTURES))

    def link(file: str, page: int | None = None) -> str:
        return link_to(path, page, Path.cwd()) if links and (path := locate(file, origin)) else ""

    def picture(file: str, cell: Cell) -> str:
        if not (cell.page and cell.quote) or next(left, None) is None:
            return ""
        return picture_of(locate(file, origin), cell.page, parts_of(cell.quote))

    return render(
        "extraction",
        extraction=extraction,
        rows=extraction.rows[:_ROWS],
        statuses=Counter(row.status for row in extraction.rows).most_common(),
        filled=sum(cell.value is not None for cell in cells),
        supported=sum(bool(cell.supported) for cell in cells),
        shown=_shown,
        link=link,
        picture=picture,
    )


def _shown(value: Any) -> str:
    value = plain(value)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
